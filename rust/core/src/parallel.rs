//! Spreads the rows of a large batch over threads, and lets the caller interrupt it.
//!
//! Threads live for one call. With no pool there is no state to go stale in a
//! forked child and none for callers to contend on. The price, about 50 µs to
//! start a thread, is paid only by batches that take far longer.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use crate::Error;

/// The least work that earns a thread, in nanoseconds.
const THREAD_NANOS: usize = 300_000;
/// The least work that a thread takes at a time. Shares start larger, which suits
/// prefetching, and shrink to this so that threads end together.
const CHUNK_NANOS: usize = 100_000;
/// The most that it takes, so that an interrupt is heard soon even if a cost is far too low.
const MOST_NANOS: usize = 2_000_000;
/// Chunks are multiples of the kernel's block of rows.
const CHUNK_ROWS: usize = 8;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Whether to give up a long call with [`Error::Interrupted`]. The calling thread asks now and
/// then, between chunks of rows, where it holds none of its buffers.
#[doc(hidden)]
pub static IS_INTERRUPTED: OnceLock<fn() -> bool> = OnceLock::new();

/// Asks [`IS_INTERRUPTED`], no more often than is worth its cost.
pub(crate) struct Poll(Instant);

impl Poll {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn check(&mut self) -> Result<(), Error> {
        if self.0.elapsed() > POLL_INTERVAL {
            if IS_INTERRUPTED.get().is_some_and(|ask| ask()) {
                return Err(Error::Interrupted);
            }
            *self = Self::start();
        }
        Ok(())
    }
}

/// Output that can be handed out a few rows at a time.
pub(crate) trait Split: Send {
    /// Removes the first `rows` rows and returns them.
    fn split_rows(&mut self, rows: usize) -> Self;
}

/// Calls `work` on ranges that partition `0..rows`, each with its part of `out`.
///
/// `row_nanos` is a rough cost of one row. Of several errors, the one from the
/// earliest rows is returned, so it does not depend on the thread count.
#[inline]
pub(crate) fn for_rows<O: Split, E: Send + From<Error>>(
    rows: usize,
    row_nanos: usize,
    threads: Option<NonZeroUsize>,
    out: O,
    work: impl Fn(Range<usize>, O) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let nanos = |range: Range<usize>| range.len().saturating_mul(row_nanos);
    for_uneven_rows(rows, nanos, CHUNK_ROWS, threads, out, work)
}

/// [`for_rows`], given a rough cost of any range, and what chunks are multiples of.
#[inline]
pub(crate) fn for_uneven_rows<O: Split, E: Send + From<Error>>(
    rows: usize,
    nanos: impl Fn(Range<usize>) -> usize + Sync,
    step: usize,
    threads: Option<NonZeroUsize>,
    out: O,
    work: impl Fn(Range<usize>, O) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let total = if rows <= step { 0 } else { nanos(0..rows) };
    let useful = (total / THREAD_NANOS).min(rows.div_ceil(step));
    if useful < 2 {
        return work(0..rows, out);
    }
    let allowed = threads.or_else(|| thread::available_parallelism().ok());
    let threads = allowed.map_or(1, NonZeroUsize::get).min(useful);

    let rows_in = |nanos: usize| nanos.div_ceil(total.div_ceil(rows));
    let rest = Mutex::new((0..rows, out));
    let lock = || rest.lock().expect("splitting the output does not panic");
    let drain = |mut poll: Option<Poll>| loop {
        let (range, part) = {
            let (left, out) = &mut *lock();
            let share = if threads == 1 { rows } else { left.len() / (2 * threads) };
            let share = share.clamp(rows_in(CHUNK_NANOS), rows_in(MOST_NANOS));
            let mut len = share.next_multiple_of(step).min(left.len());
            while len > step && nanos(left.start..left.start + len) > 2 * MOST_NANOS {
                len = (len / 2).next_multiple_of(step);
            }
            left.start += len;
            (left.start - len..left.start, out.split_rows(len))
        };
        if range.is_empty() {
            return None;
        }
        // An interrupt goes before any other error, since its cause is waiting to be taken.
        let outcome =
            work(range.clone(), part).map_err(|error| (range.end, error)).and_then(|()| {
                poll.as_mut().map_or(Ok(()), Poll::check).map_err(|error| (0, error.into()))
            });
        if outcome.is_err() {
            lock().0 = rows..rows;
            return outcome.err();
        }
    };
    thread::scope(|scope| {
        // Where the system refuses a thread, the others do its share.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, || drain(None)).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let own = drain(Some(Poll::start()));
        let errors = helpers.into_iter().filter_map(|helper| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        let first = errors.chain(own).min_by_key(|&(end, _)| end);
        first.map_or(Ok(()), |(_, error)| Err(error))
    })
}
