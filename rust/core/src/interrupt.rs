//! Lets whoever embeds this crate end a long call, as Python does on Ctrl-C.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::{Error, Result};

pub(crate) const INTERVAL: Duration = Duration::from_millis(50);

/// Whether to give up a long call, which asks now and then on the thread that made it. Once it
/// has said so it must keep saying so, and the caller must discard whatever that call returns.
#[doc(hidden)]
pub static IS_INTERRUPTED: OnceLock<fn() -> bool> = OnceLock::new();

thread_local!(static LEADER: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() });

/// Has this thread, which helps with one call, stop when `flag` is set.
pub(crate) fn follow(flag: &Arc<AtomicBool>) {
    LEADER.with(|leader| _ = leader.set(flag.clone()));
}

/// Returns `work`, for millions of tiny steps, which it skips once the call is interrupted.
#[cfg(feature = "serving")]
pub(crate) fn until_interrupted<T: ?Sized>(mut work: impl FnMut(&T)) -> impl FnMut(&T) {
    let (mut poll, mut steps, mut stopped) = (Poll::default(), 0_u16, false);
    move |item| {
        if !stopped {
            work(item);
            steps = steps.wrapping_add(1);
            stopped = steps == 0 && poll.check().is_err();
        }
    }
}

/// Asks whether to stop, no more often than is worth its cost.
#[derive(Default)]
pub(crate) struct Poll(Option<Instant>);

impl Poll {
    pub(crate) fn start() -> Self {
        Self(Some(Instant::now()))
    }

    pub(crate) fn check(&mut self) -> Result<()> {
        if self.0.get_or_insert_with(Instant::now).elapsed() >= INTERVAL {
            let told = LEADER.with(|leader| leader.get().map(|flag| flag.load(Ordering::Relaxed)));
            if told.unwrap_or_else(|| IS_INTERRUPTED.get().is_some_and(|ask| ask())) {
                return Err(Error::Interrupted);
            }
            *self = Self::start();
        }
        Ok(())
    }
}
