//! Feeds rows of any form through the sweep, on the best back end.

use std::ops::Range;

use ndarray::{ArrayView2, s};

use super::Memory;
use super::float::Real;
use super::scores::{Csr, Scores};
use super::softmax::softmax;
use super::sweep::{Plan, Swept, cells_len};
use super::vector::{Portable, Vector, WIDTH};
use crate::{Error, Result};

/// The fewest rows for which a padded block beats sweeping them one by one.
const MIN_BLOCK: usize = 3;

/// A thread's working memory. It only grows, so a warm call allocates nothing.
#[derive(Default)]
pub struct Scratch<T> {
    /// A block of rows that could not be read in place.
    staged: Vec<T>,
    tile: Vec<T>,
    cells: Vec<T>,
    sparse: SparseScratch<T>,
    memory: Memory<T>,
}

/// A dense image of one sparse row.
///
/// Invariant: `row`, `cells` and `is_touched` are zero but at `support` and
/// `touched`. So clearing them, like filling them, costs time in the non-zeros.
#[derive(Default)]
struct SparseScratch<T> {
    row: Vec<T>,
    cells: Vec<T>,
    is_touched: Vec<bool>,
    support: Vec<u32>,
    touched: Vec<u32>,
}

/// What to do with each block of swept rows, given the number of its first.
pub(super) type Visitor<'a, T> = &'a mut dyn FnMut(usize, &[Swept<'_, T>], &mut Memory<T>);

/// Validates and sweeps `rows` of `scores`, and shows them to `visitor` in order.
pub(super) fn visit<T: Real>(
    plan: Plan<'_, T>,
    scores: Scores<'_, T>,
    rows: Range<usize>,
    visitor: Visitor<'_, T>,
) -> Result<()> {
    T::scratch().with_borrow_mut(|scratch| {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: AVX2 was just detected.
            return unsafe { visit_avx2(plan, scores, rows, scratch, visitor) };
        }
        visit_with::<T, Portable<T>>(plan, scores, rows, scratch, visitor)
    })
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn visit_avx2<T: Real>(
    plan: Plan<'_, T>,
    scores: Scores<'_, T>,
    rows: Range<usize>,
    scratch: &mut Scratch<T>,
    visitor: Visitor<'_, T>,
) -> Result<()> {
    visit_with::<T, T::Avx>(plan, scores, rows, scratch, visitor)
}

#[inline(always)]
pub(super) fn visit_with<T: Real, V: Vector<T>>(
    plan: Plan<'_, T>,
    scores: Scores<'_, T>,
    rows: Range<usize>,
    scratch: &mut Scratch<T>,
    visitor: Visitor<'_, T>,
) -> Result<()> {
    let Scratch { staged, tile, cells, sparse, memory } = scratch;
    let (view, logits) = match scores {
        Scores::Proba(view) => (view, false),
        Scores::Logits(view) => (view, true),
        Scores::Sparse(csr) => {
            for row in rows {
                visitor(row, &[sparse.sweep::<V>(plan, &csr, row)?], memory);
            }
            return Ok(());
        }
    };
    let (layout, width) = (plan.layout, view.ncols());
    let in_place = !logits && (view.strides()[1] == 1 || width == 1);

    // Runs stream through memory by themselves; other layouts fetch a block ahead.
    let fetch_ahead = rows.len() > WIDTH && 2 * layout.tiles.len() * WIDTH > width;
    let whole = if fetch_ahead { view.to_slice().unwrap_or_default() } else { &[] };

    let mut first = rows.start;
    while first < rows.end {
        let left = rows.end - first;
        let count = if left >= MIN_BLOCK && width >= WIDTH { left.min(WIDTH) } else { 1 };
        let mut block: [&[T]; WIDTH] = [&[]; WIDTH];
        // A short block repeats its last row.
        let lanes = block.iter_mut().zip((0..WIDTH).map(|lane| lane.min(count - 1)));
        if in_place {
            for (slot, offset) in lanes.take(if count == 1 { 1 } else { WIDTH }) {
                *slot = view.row(first + offset).to_slice().expect("the stride is 1");
            }
        } else {
            let staged = aligned(staged, count * width);
            stage(view.slice(s![first..first + count, ..]), staged);
            if logits {
                for (offset, row) in staged.chunks_exact_mut(width).enumerate() {
                    softmax(row, first + offset)?;
                }
            }
            for (slot, offset) in lanes {
                *slot = &staged[offset * width..][..width];
            }
        }

        let lanes = if count == 1 { 1 } else { WIDTH };
        let cells = aligned(cells, cells_len(layout, lanes));
        let tile = if count == 1 { &mut [] } else { aligned(tile, width * WIDTH) };
        let low = if count == 1 {
            plan.sweep_row::<V>(block[0], 0..layout.groups.len(), cells)
        } else {
            let next = whole.get((first + WIDTH) * width..rows.end * width).unwrap_or_default();
            let ahead = &next[..next.len().min(WIDTH * width)];
            plan.sweep_block::<V>(block, ahead, tile, cells)
        };
        let mut swept = [Swept { row: block[0], support: None, cells, lanes, tile }; WIDTH];
        for lane in 0..count {
            (swept[lane].row, swept[lane].cells) = (block[lane], &cells[lane..]);
            check(swept[lane], layout.root(), low, first + lane)?;
        }
        visitor(first, &swept[..count], memory);
        first += count;
    }
    Ok(())
}

/// Copies a few rows into row-major order, reading along the shorter stride.
#[inline(always)]
fn stage<T: Real>(rows: ArrayView2<'_, T>, staged: &mut [T]) {
    let width = rows.ncols();
    if rows.nrows() > 1 && rows.strides()[0].abs() < rows.strides()[1].abs() {
        for column in 0..width {
            for row in 0..rows.nrows() {
                staged[row * width + column] = rows[(row, column)];
            }
        }
    } else {
        for (row, staged) in rows.rows().into_iter().zip(staged.chunks_exact_mut(width)) {
            row.assign_to(staged);
        }
    }
}

/// `len` values of `buffer`, starting on a cache line.
#[inline(always)]
fn aligned<T: Real>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    let slack = 64 / size_of::<T>();
    if buffer.len() < len + slack {
        *buffer = vec![T::ZERO; len + slack];
    }
    let start = buffer.as_ptr().align_offset(64).min(slack);
    &mut buffer[start..start + len]
}

/// Reads the sweep's verdict on a row. `low` may speak for its whole block.
#[inline(always)]
fn check<T: Real>(swept: Swept<'_, T>, root: u32, low: T, row: usize) -> Result<()> {
    // Scaled weights sum to under 2, so this leaves room for any reward.
    let finite = swept.mass(root) * T::narrow(4.0) < T::INFINITY;
    if finite && low >= T::ZERO { Ok(()) } else { find_fault(swept.row, finite, row) }
}

#[cold]
fn find_fault<T: Real>(values: &[T], sum_is_finite: bool, row: usize) -> Result<()> {
    match values.iter().position(|value| !(T::ZERO..T::INFINITY).contains(value)) {
        Some(column) => Err(Error::BadProbability { row, column, value: values[column].into() }),
        None if sum_is_finite => Ok(()),
        None => Err(Error::Overflow { row }),
    }
}

impl<T: Real> SparseScratch<T> {
    /// Sweeps only the groups above a row's entries. Adding a zero is exact, so
    /// the result is the dense row's, bit for bit.
    #[inline(always)]
    fn sweep<V: Vector<T>>(
        &mut self,
        plan: Plan<'_, T>,
        csr: &Csr<'_, T>,
        number: usize,
    ) -> Result<Swept<'_, T>> {
        let Self { row, cells, is_touched, support, touched } = self;
        for column in support.drain(..) {
            row[column as usize] = T::ZERO;
        }
        for group in touched.drain(..).map(|group| group as usize) {
            cells[2 * group..][..2].fill(T::ZERO);
            is_touched[group] = false;
        }

        let layout = plan.layout;
        row.resize(row.len().max(csr.width), T::ZERO);
        cells.resize(cells.len().max(cells_len(layout, 1)), T::ZERO);
        is_touched.resize(cells.len() / 2, false);

        let read = csr.read_row(number, |column, &value| {
            row[column] = row[column] + value;
            support.push(column as u32);
            let mut group = layout.column_parent[column];
            while !std::mem::replace(&mut is_touched[group as usize], true) {
                touched.push(group);
                group = layout.group_parent[group as usize];
            }
        });
        read.ok_or(Error::BadSparseRow { row: number })?;
        support.sort_unstable();
        support.dedup();
        touched.sort_unstable();

        let row = &row[..csr.width];
        let low = plan.sweep_row::<V>(row, touched.iter().map(|&group| group as usize), cells);
        let swept = Swept { row, support: Some(support), cells, lanes: 1, tile: &[] };
        check(swept, layout.root(), low, number)?;
        Ok(swept)
    }
}
