//! Lays a block's rows side by side in a *tile*, which has one vector for each column.

use ndarray::{ArrayView2, Axis};

use crate::simd::{self, Chunk, Lanes, Real, Simd, Transpose, WIDTH, by_lane};

/// How far ahead `gather` asks for columns. No processor foresees so long a stride.
const COLUMNS_AHEAD: isize = 32;

/// Copies `WIDTH` columns from each of `starts` on, or else the last `WIDTH`.
#[inline(always)]
pub fn transpose<T: Real, S: Simd>(
    simd: S,
    rows: [&[T]; WIDTH],
    starts: impl Iterator<Item = usize>,
    tile: &mut [Chunk<T>],
) {
    let (width, zero) = (tile.len(), simd::splat(simd, T::ZERO));
    assert!(width >= WIDTH && rows.iter().all(|row| row.len() == width));
    for start in starts {
        let (start, mut square) = (start.min(width - WIDTH), [zero; WIDTH]);
        // SAFETY: the square ends by `width`, and the lengths are asserted above.
        unsafe {
            for lane in 0..WIDTH {
                square[lane] = zero.read(rows[lane].as_ptr().add(start));
            }
            for (offset, column) in Transpose::transpose(square).into_iter().enumerate() {
                column.write(tile.as_mut_ptr().add(start + offset).cast());
            }
        }
    }
}

/// Copies rows of any strides, of which the last fills the spare lanes. In Fortran
/// order they already lie side by side.
#[inline(always)]
pub fn gather<T: Real>(rows: ArrayView2<'_, T>, tile: &mut [Chunk<T>]) {
    let ahead = rows.strides()[1].wrapping_mul(COLUMNS_AHEAD).wrapping_add(WIDTH as isize - 1);
    for (slot, column) in tile.iter_mut().zip(rows.axis_iter(Axis(1))) {
        simd::prefetch(column.as_ptr().wrapping_offset(ahead));
        *slot = match column.to_slice().and_then(<[T]>::first_chunk) {
            Some(&values) => values,
            None => by_lane(|lane| column[lane.min(column.len() - 1)]),
        };
    }
}
