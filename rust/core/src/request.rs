//! What a caller asks for.

use std::num::NonZeroUsize;

/// How to rank the classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Algorithm K-H: the K picks with the lowest expected loss.
    #[default]
    Kh,
    /// The K classes that would each be best as the only pick.
    HOnly,
    /// The K most probable classes.
    KOnly,
}

/// The picks that a call should make, from a decoder or from a model.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The most picks for a row. Slots that no class is left for stay unused.
    pub k: usize,
    /// How to rank the classes.
    pub method: Method,
    /// A row's picks end before the first whose reward is below this.
    pub min_reward: f64,
    /// The most threads to use, or `None` for all the cores allowed. A small
    /// batch stays on the calling thread.
    pub threads: Option<NonZeroUsize>,
}

impl Request {
    /// The best `k` picks by K-H. Set the other fields afterwards.
    pub fn new(k: usize) -> Self {
        Self { k, method: Method::Kh, min_reward: 0.0, threads: None }
    }

    /// This request, for no more than `k` picks.
    pub(crate) fn at_most(self, k: usize) -> Self {
        Self { k: self.k.min(k), ..self }
    }
}

/// A [`Request`] for as many picks as the output has room for.
#[derive(Clone, Copy, Debug, Default)]
#[doc(hidden)]
pub struct Options {
    pub method: Method,
    pub min_reward: f64,
    pub threads: Option<NonZeroUsize>,
}

impl From<Options> for Request {
    fn from(Options { method, min_reward, threads }: Options) -> Self {
        Self { k: usize::MAX, method, min_reward, threads }
    }
}
