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

/// Returns a test for each of millions of tiny steps, which holds until the call is interrupted.
#[cfg(feature = "serving")]
pub(crate) fn until_interrupted() -> impl Fn() -> bool {
    use std::cell::{Cell, RefCell};

    let (poll, left) = (RefCell::new(Poll::default()), Cell::new(u16::MAX));
    move || {
        let renews = left.get() == 1 && poll.borrow_mut().check().is_ok();
        left.set(if renews { u16::MAX } else { left.get().saturating_sub(1) });
        left.get() > 0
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
