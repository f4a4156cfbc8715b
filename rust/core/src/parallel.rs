//! Spreads the rows of a large batch over threads.
//!
//! Threads live for one call. With no pool there is no state to go stale in a
//! forked child and none for callers to contend on. The price, about 50 µs to
//! start a thread, is paid only by batches that take far longer.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;

/// The least work that earns a thread, in nanoseconds.
const THREAD_NANOS: usize = 300_000;
/// The least work that a thread takes at a time. Shares start larger, which suits
/// prefetching, and shrink to this so that threads end together.
const CHUNK_NANOS: usize = 100_000;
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
pub(crate) fn for_rows<O: Split, E: Send>(
    rows: usize,
    row_nanos: usize,
    threads: Option<NonZeroUsize>,
    out: O,
    work: impl Fn(Range<usize>, O) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let useful = (rows.saturating_mul(row_nanos) / THREAD_NANOS).min(rows.div_ceil(CHUNK_ROWS));
    if useful < 2 {
        return work(0..rows, out);
    }
    let allowed = threads.or_else(|| thread::available_parallelism().ok());
    let threads = allowed.map_or(1, NonZeroUsize::get).min(useful);
    if threads == 1 {
        return work(0..rows, out);
    }

    let chunk = CHUNK_NANOS.div_ceil(row_nanos).next_multiple_of(CHUNK_ROWS);
    let rest = Mutex::new((0..rows, out));
    let lock = || rest.lock().expect("splitting the output does not panic");
    let drain = || loop {
        let (range, part) = {
            let (left, out) = &mut *lock();
            let share = (left.len() / (2 * threads)).next_multiple_of(CHUNK_ROWS);
            let len = left.len().min(share.max(chunk));
            left.start += len;
            (left.start - len..left.start, out.split_rows(len))
        };
        if range.is_empty() {
            return None;
        }
        if let Err(error) = work(range.clone(), part) {
            lock().0 = rows..rows;
            return Some((range.start, error));
        }
    };
    thread::scope(|scope| {
        // Where the system refuses a thread, the others do its share.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, drain).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let own = drain();
        let errors = helpers.into_iter().filter_map(|helper| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        let first = errors.chain(own).min_by_key(|&(start, _)| start);
        first.map_or(Ok(()), |(_, error)| Err(error))
    })
}
