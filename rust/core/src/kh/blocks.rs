//! Feeds rows of any form through a pass, a block at a time.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, Axis};

use super::flatten::WeightedTree;
use super::knockout::Knockout;
use super::propagate::{Propagated, cells_len, propagate_block, propagate_row};
use super::sparse::SparseRow;
use super::tile::{gather, transpose};
use crate::scores::{check, exponentiate};
use crate::simd::{CACHE_LINE, Lookahead, Real, Simd, WIDTH, apart, by_lane, dispatch, widen_row};
use crate::{Result, Scores};

/// The fewest rows for which a padded block beats taking them one by one.
pub const MIN_BLOCK: usize = 3;
/// More rows than any block has.
pub const NEVER: usize = usize::MAX;

/// Room for a block. It only grows, so a warm call allocates nothing.
#[derive(Default)]
pub struct Buffers<T> {
    dense: Dense<T>,
    sparse: SparseRow<T>,
    /// A block of 16-bit rows, widened.
    wide: Vec<T>,
}

impl<T: Real> Buffers<T> {
    pub fn bytes(&self) -> usize {
        let Dense { tile, cells, knockout } = &self.dense;
        (tile.len() + cells.len() + self.wide.len()) * size_of::<T>()
            + knockout.bytes()
            + self.sparse.bytes()
    }
}

#[derive(Default)]
struct Dense<T> {
    /// A block's tile, or a lone row that could not be read in place.
    tile: Vec<T>,
    cells: Vec<T>,
    knockout: Knockout<T>,
}

/// Up to `WIDTH` rows after a pass.
#[derive(Clone, Copy)]
pub struct Block<'a, T> {
    pub rows: &'a [Propagated<'a, T>],
    /// Every reward, if the pass was a knockout. The rows then have no cells.
    pub finished: Option<&'a Knockout<T>>,
}

/// What to do with each block of rows, given the number of its first.
pub type Visitor<'a, T> = &'a mut dyn FnMut(usize, Block<'_, T>);

/// Validates and propagates `rows` of `scores`, and shows them to `visitor` in order.
/// Blocks of at least `finish_from` rows have every reward finished.
pub fn visit<T: Real>(
    tree: WeightedTree<'_, T>,
    scores: Scores<'_, T>,
    rows: Range<usize>,
    finish_from: usize,
    Buffers { dense, sparse, wide }: &mut Buffers<T>,
    visitor: Visitor<'_, T>,
) -> Result<()> {
    let (view, logits) = match scores {
        Scores::Proba(view) => (view, false),
        Scores::Logits(view) => (view, true),
        Scores::Half { bits, format, logits } => {
            let (width, whole) = (bits.ncols(), bits.to_slice().unwrap_or_default());
            for first in rows.clone().step_by(WIDTH) {
                let count = (rows.end - first).min(WIDTH);
                let block = aligned(wide, count * width);
                for (row, out) in (first..).zip(block.chunks_mut(width)) {
                    widen_row(bits.row(row), format, out);
                }
                let view = ArrayView2::from_shape((count, width), block).expect("it has that size");
                let after = whole.get((first + count) * width..(first + 2 * count) * width);
                let after = Lookahead::new(after.unwrap_or_default(), width);
                dense.blocks(
                    tree,
                    Input { view, logits, first, ahead: after },
                    finish_from,
                    visitor,
                )?;
            }
            return Ok(());
        }
        Scores::Sparse(csr) => {
            for row in rows {
                let scored = dispatch!(simd => sparse.propagate(simd, tree, &csr, row))?;
                if finish_from > 1 {
                    visitor(row, Block { rows: &[scored], finished: None });
                } else {
                    let view = ArrayView1::from(scored.values).insert_axis(Axis(0));
                    let input = Input { view, logits: false, first: row, ahead: Lookahead::NONE };
                    dense.block(tree, input, true, visitor)?;
                }
            }
            return Ok(());
        }
    };
    let (width, whole) = (view.ncols(), view.to_slice().unwrap_or_default());
    for first in rows.clone().step_by(WIDTH) {
        let next = rows.end.min(first + WIDTH)..rows.end.min(first + 2 * WIDTH);
        let ahead = whole.get(next.start * width..next.end * width).unwrap_or_default();
        let view = view.slice_axis(Axis(0), (first..next.start).into());
        let ahead = Lookahead::new(ahead, width);
        dense.blocks(tree, Input { view, logits, first, ahead }, finish_from, visitor)?;
    }
    Ok(())
}

/// The rows of one block.
#[derive(Clone, Copy)]
struct Input<'a, T> {
    view: ArrayView2<'a, T>,
    logits: bool,
    /// The number of the first row.
    first: usize,
    /// The next block, to fetch while this one is worked on.
    ahead: Lookahead,
}

impl<T: Real> Input<'_, T> {
    /// Validates a row after the pass, and completes its softmax.
    #[inline(always)]
    fn accept(&self, lane: usize, scored: &mut Propagated<'_, T>, low: T) -> Result<()> {
        if self.logits {
            scored.unit = 1.0 / scored.sum.into();
        }
        check(|| self.view.row(lane), self.logits, scored.sum, low, self.first + lane)
    }
}

impl<T: Real> Dense<T> {
    /// Takes up to `WIDTH` rows as a block or, if they are too few, one by one.
    #[inline]
    fn blocks(
        &mut self,
        tree: WeightedTree<'_, T>,
        input: Input<'_, T>,
        finish_from: usize,
        visitor: Visitor<'_, T>,
    ) -> Result<()> {
        let count = input.view.nrows();
        if count >= finish_from.min(MIN_BLOCK) {
            return self.block(tree, input, count >= finish_from, visitor);
        }
        (0..count).try_for_each(|lane| {
            let view = input.view.slice_axis(Axis(0), (lane..=lane).into());
            self.row(tree, Input { view, first: input.first + lane, ..input }, visitor)
        })
    }

    fn row(
        &mut self,
        tree: WeightedTree<'_, T>,
        input: Input<'_, T>,
        visitor: Visitor<'_, T>,
    ) -> Result<()> {
        let (row, width) = (input.view.row(0), input.view.ncols());
        let values = match row.to_slice() {
            Some(values) if !input.logits => values,
            _ => {
                let copy = aligned(&mut self.tile, width.next_multiple_of(WIDTH));
                row.assign_to(&mut copy[..width]);
                if input.logits {
                    copy[width..].fill(-T::INFINITY);
                    let (chunks, _) = copy.as_chunks_mut();
                    dispatch!(simd => exponentiate(simd, chunks, true, Lookahead::NONE));
                }
                &copy[..width]
            }
        };
        let cells = aligned(&mut self.cells, cells_len(&tree, 1));
        let low = dispatch!(simd => propagate_row(simd, tree, values, None, cells));
        let mut scored = Propagated::lone(&tree, values, cells);
        input.accept(0, &mut scored, low)?;
        visitor(input.first, Block { rows: &[scored], finished: None });
        Ok(())
    }

    fn block(
        &mut self,
        tree: WeightedTree<'_, T>,
        input: Input<'_, T>,
        finish: bool,
        visitor: Visitor<'_, T>,
    ) -> Result<()> {
        dispatch!(simd => self.block_with(simd, tree, input, finish, visitor))
    }

    #[inline(always)]
    fn block_with<S: Simd>(
        &mut self,
        simd: S,
        tree: WeightedTree<'_, T>,
        input: Input<'_, T>,
        finish: bool,
        visitor: Visitor<'_, T>,
    ) -> Result<()> {
        let Input { view, logits, mut ahead, .. } = input;
        let (count, width) = view.dim();
        let (tile, _) = aligned(&mut self.tile, width * WIDTH).as_chunks_mut();
        // A short block repeats its last row.
        let row = |lane: usize| view.row(lane.min(count - 1)).to_slice().expect("the stride is 1");
        let rows = (view.strides()[1] == 1 && width >= WIDTH).then(|| by_lane(row));
        let mostly_runs = 2 * tree.tiles().len() * WIDTH <= width;
        let in_place = rows.filter(|_| mostly_runs && !logits && !finish);
        apart!(simd => match (in_place, rows) {
            (Some(rows), _) => transpose(simd, rows, tree.tiles().iter().map(|&at| at as usize), tile),
            (_, Some(rows)) => transpose(simd, rows, (0..width).step_by(WIDTH), tile),
            _ => gather(view, tile),
        });
        if logits {
            apart!(simd => exponentiate(simd, tile, false, ahead));
            ahead = Lookahead::NONE;
        }

        let cells = aligned(&mut self.cells, if finish { 0 } else { cells_len(&tree, WIDTH) });
        let (sums, low) = if finish {
            self.knockout.play(simd, tree, tile, ahead)
        } else {
            let low = propagate_block(simd, tree, tile.as_flattened(), in_place.as_ref(), cells);
            (cells.as_chunks().0[2 * tree.root() as usize], low)
        };
        let mut scored = by_lane(|lane| Propagated {
            values: in_place.map_or(&tile.as_flattened()[lane..], |rows| rows[lane]),
            stride: if in_place.is_some() { 1 } else { WIDTH },
            sum: sums[lane],
            unit: 1.0,
            support: None,
            cells: cells.get(lane..).unwrap_or_default(),
            lanes: WIDTH,
        });
        for (lane, scored) in scored[..count].iter_mut().enumerate() {
            input.accept(lane, scored, low)?;
        }
        let finished = finish.then_some(&self.knockout);
        visitor(input.first, Block { rows: &scored[..count], finished });
        Ok(())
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
