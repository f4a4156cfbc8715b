//! Spreads the rows of a large batch over threads.
//!
//! Threads live for one call. With no pool there is no state to go stale in a
//! forked child and none for callers to contend on. The price, about 50 µs to
//! start a thread, is paid only by batches that take far longer.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::Error;
use crate::interrupt::{self, Poll};

/// The least work that earns a thread, in nanoseconds.
const THREAD_NANOS: usize = 300_000;
/// The least work that a thread takes at a time. Shares start larger, which suits
/// prefetching, and shrink to this so that threads end together.
const CHUNK_NANOS: usize = 100_000;
/// The most that it takes, so that an interrupt is heard soon even if a cost is far too low.
const MOST_NANOS: usize = 2_000_000;
/// Chunks are multiples of the kernel's block of rows.
const CHUNK_ROWS: usize = 8;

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
    let drain = |poll: &mut Poll| loop {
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
        if let Err(error) = work(range.clone(), part).and_then(|()| Ok(poll.check()?)) {
            lock().0 = rows..rows;
            return Some((range.start, error));
        }
    };
    let (stop, (alive, ended)) = (Arc::new(AtomicBool::new(false)), mpsc::channel::<()>());
    thread::scope(|scope| {
        let (stop, drain) = (&stop, &drain);
        let spawn = |alive| {
            let help = move || {
                let _alive: mpsc::Sender<()> = alive;
                interrupt::follow(stop);
                drain(&mut Poll::start())
            };
            // Where the system refuses a thread, the others do its share.
            thread::Builder::new().spawn_scoped(scope, help).ok()
        };
        let helpers: Vec<_> = std::iter::repeat_n(alive, threads - 1).filter_map(spawn).collect();
        let mut poll = Poll::start();
        let own = drain(&mut poll);
        while ended.recv_timeout(interrupt::INTERVAL) == Err(RecvTimeoutError::Timeout) {
            stop.store(poll.check().is_err(), Ordering::Relaxed);
        }
        let errors = helpers.into_iter().filter_map(|helper| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        let first = errors.chain(own).min_by_key(|&(start, _)| start);
        first.map_or(Ok(()), |(_, error)| Err(error))
    })
}
