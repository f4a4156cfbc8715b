//! Feeds rows of any form through the pass, a block at a time.

use std::ops::Range;

use ndarray::{ArrayView2, s};

use super::flatten::WeightedTree;
use super::propagate::{Propagated, cells_len, propagate_block, propagate_row};
use crate::scores::softmax;
use crate::simd::{CACHE_LINE, Real, Simd, WIDTH, dispatch};
use crate::{Csr, Error, Result, Scores};

/// The fewest rows for which a padded block beats taking them one by one.
const MIN_BLOCK: usize = 3;

/// Room for a block. It only grows, so a warm call allocates nothing.
#[derive(Default)]
pub struct Buffers<T> {
    /// A block of rows that could not be read in place.
    staged: Vec<T>,
    tile: Vec<T>,
    cells: Vec<T>,
    sparse: SparseRow<T>,
}

/// A dense image of one sparse row.
///
/// Invariant: `row`, `cells` and `is_touched` are zero but at `support` and
/// `touched`. So clearing them, like filling them, costs time in the non-zeros.
#[derive(Default)]
struct SparseRow<T> {
    row: Vec<T>,
    cells: Vec<T>,
    is_touched: Vec<bool>,
    support: Vec<u32>,
    touched: Vec<u32>,
}

/// What to do with each block of rows, given the number of its first.
pub type Visitor<'a, T> = &'a mut dyn FnMut(usize, &[Propagated<'_, T>]);

/// Validates and propagates `rows` of `scores`, and shows them to `visitor` in order.
pub fn visit<T: Real>(
    tree: WeightedTree<'_, T>,
    scores: Scores<'_, T>,
    rows: Range<usize>,
    buffers: &mut Buffers<T>,
    visitor: Visitor<'_, T>,
) -> Result<()> {
    dispatch!(simd => visit_with(simd, tree, scores, rows, buffers, visitor))
}

#[inline(always)]
fn visit_with<T: Real, S: Simd>(
    simd: S,
    tree: WeightedTree<'_, T>,
    scores: Scores<'_, T>,
    rows: Range<usize>,
    Buffers { staged, tile, cells, sparse }: &mut Buffers<T>,
    visitor: Visitor<'_, T>,
) -> Result<()> {
    let (view, logits) = match scores {
        Scores::Proba(view) => (view, false),
        Scores::Logits(view) => (view, true),
        Scores::Sparse(csr) => {
            for row in rows {
                visitor(row, &[sparse.propagate(simd, tree, &csr, row)?]);
            }
            return Ok(());
        }
    };
    let width = view.ncols();
    let in_place = !logits && (view.strides()[1] == 1 || width == 1);

    // Runs stream through memory by themselves; other trees fetch a block ahead.
    let fetch_ahead = rows.len() > WIDTH && 2 * tree.tiles().len() * WIDTH > width;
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
                    softmax(simd, row, first + offset)?;
                }
            }
            for (slot, offset) in lanes {
                *slot = &staged[offset * width..][..width];
            }
        }

        let lanes = if count == 1 { 1 } else { WIDTH };
        let cells = aligned(cells, cells_len(&tree, lanes));
        let tile = if count == 1 { &mut [] } else { aligned(tile, width * WIDTH) };
        let low = if count == 1 {
            propagate_row(simd, tree, block[0], 0..tree.len(), cells)
        } else {
            let next = whole.get((first + WIDTH) * width..rows.end * width).unwrap_or_default();
            let ahead = &next[..next.len().min(WIDTH * width)];
            propagate_block(simd, tree, block, ahead, tile, cells)
        };
        let mut scored = [Propagated { row: block[0], support: None, cells, lanes, tile }; WIDTH];
        for lane in 0..count {
            (scored[lane].row, scored[lane].cells) = (block[lane], &cells[lane..]);
            check(scored[lane], tree.root(), low, first + lane)?;
        }
        visitor(first, &scored[..count]);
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
    let slack = CACHE_LINE / size_of::<T>();
    if buffer.len() < len + slack {
        *buffer = vec![T::ZERO; len + slack];
    }
    let start = buffer.as_ptr().align_offset(CACHE_LINE).min(slack);
    &mut buffer[start..start + len]
}

/// Reads the pass's verdict on a row. `low` may speak for its whole block.
#[inline(always)]
fn check<T: Real>(scored: Propagated<'_, T>, root: u32, low: T, row: usize) -> Result<()> {
    // Scaled weights sum to under 2, so this leaves room for any reward.
    let finite = scored.probability(root) * T::narrow(4.0) < T::INFINITY;
    if finite && low >= T::ZERO { Ok(()) } else { find_fault(scored.row, finite, row) }
}

#[cold]
fn find_fault<T: Real>(values: &[T], sum_is_finite: bool, row: usize) -> Result<()> {
    match values.iter().position(|value| !(T::ZERO..T::INFINITY).contains(value)) {
        Some(column) => Err(Error::BadProbability { row, column, value: values[column].into() }),
        None if sum_is_finite => Ok(()),
        None => Err(Error::Overflow { row }),
    }
}

impl<T: Real> SparseRow<T> {
    /// Goes up only the groups above a row's entries. Adding a zero is exact, so
    /// the result is the dense row's, bit for bit.
    #[inline(always)]
    fn propagate<S: Simd>(
        &mut self,
        simd: S,
        tree: WeightedTree<'_, T>,
        csr: &Csr<'_, T>,
        number: usize,
    ) -> Result<Propagated<'_, T>> {
        let Self { row, cells, is_touched, support, touched } = self;
        for column in support.drain(..) {
            row[column as usize] = T::ZERO;
        }
        for group in touched.drain(..).map(|group| group as usize) {
            cells[2 * group..][..2].fill(T::ZERO);
            is_touched[group] = false;
        }

        row.resize(row.len().max(csr.width), T::ZERO);
        cells.resize(cells.len().max(cells_len(&tree, 1)), T::ZERO);
        is_touched.resize(cells.len() / 2, false);

        let read = csr.read_row(number, |column, &value| {
            row[column] += value;
            support.push(column as u32);
            tree.mark_path(column, is_touched, |group| touched.push(group));
        });
        read.ok_or(Error::BadSparseRow { row: number })?;
        support.sort_unstable();
        support.dedup();
        touched.sort_unstable();

        let row = &row[..csr.width];
        let low =
            propagate_row(simd, tree, row, touched.iter().map(|&group| group as usize), cells);
        let scored = Propagated { row, support: Some(support), cells, lanes: 1, tile: &[] };
        check(scored, tree.root(), low, number)?;
        Ok(scored)
    }
}
