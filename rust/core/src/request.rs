//! What a caller asks for.

use std::num::NonZeroUsize;

use crate::{Error, Result};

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

/// What the true class can be. The other classes get probability 0 and are never picked, and
/// the rest are divided by their sum.
///
/// A row whose scope has no probability gets no picks, and an expected loss of NaN.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope<'a> {
    /// The nodes that it is at or under, or `None` for anywhere.
    pub within: Option<&'a [u32]>,
    /// The columns that it is not.
    pub exclude: &'a [u32],
}

impl Scope<'_> {
    #[inline]
    pub(crate) fn is_all(&self) -> bool {
        self.within.is_none() && self.exclude.is_empty()
    }

    pub(crate) fn check(&self, nodes: usize, columns: usize) -> Result<()> {
        let past = |list: &[u32], end| list.iter().map(|&at| at as usize).find(|&at| at >= end);
        match (past(self.within.unwrap_or_default(), nodes), past(self.exclude, columns)) {
            (Some(node), _) => Err(Error::UnknownNode { node }),
            (_, Some(column)) => Err(Error::UnknownColumn { column }),
            _ => Ok(()),
        }
    }
}

/// The picks that a call should make, from a decoder or from a model.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The most picks for a row. Slots that no class is left for stay unused.
    pub k: usize,
    /// How to rank the classes.
    pub method: Method,
    /// A row's picks end before the first whose reward is below this.
    pub min_reward: f64,
    /// The classes that every row of the call is limited to.
    pub scope: Scope<'a>,
    /// The most threads to use, or `None` for all the cores allowed. A small
    /// batch stays on the calling thread.
    pub threads: Option<NonZeroUsize>,
}

impl Request<'_> {
    /// The best `k` picks by K-H. Set the other fields afterwards.
    pub fn new(k: usize) -> Self {
        Self { k, method: Method::Kh, min_reward: 0.0, scope: Scope::default(), threads: None }
    }

    /// This request, for no more than `k` picks.
    pub(crate) fn at_most(self, k: usize) -> Self {
        Self { k: self.k.min(k), ..self }
    }
}
