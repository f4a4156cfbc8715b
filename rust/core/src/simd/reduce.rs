//! From whole chunks to one number.

use std::hint::select_unpredictable;

use super::{Chunk, Lanes, Real, Simd, SimdBase, SimdMask, WIDTH, load, splat};

/// The sum: lane by lane, and then across the lanes in a fixed order.
#[inline(always)]
pub fn sum<T: Real, S: Simd>(simd: S, chunks: &[Chunk<T>]) -> T {
    let mut sums = splat(simd, T::ZERO);
    for chunk in chunks {
        sums += load(simd, chunk);
    }
    let [a, b, c, d, e, f, g, h] = sums.to_array();
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

#[inline(always)]
pub fn max<T: Real, S: Simd>(simd: S, chunks: &[Chunk<T>]) -> T {
    let mut tops = splat(simd, -T::INFINITY);
    for chunk in chunks {
        tops = tops.larger(load(simd, chunk));
    }
    tops.reduce_max()
}

/// The greatest value, and the greatest of the rest.
#[inline(always)]
pub fn top_two<T: Real, S: Simd>(simd: S, chunks: &[Chunk<T>]) -> (T, T) {
    let mut first = splat(simd, -T::INFINITY);
    let mut second = first;
    for chunk in chunks {
        second = second.larger(first.smaller(load(simd, chunk)));
        first = first.larger(load(simd, chunk));
    }
    let (mut first, mut second) = (first.to_array(), second.to_array());
    for half in [4, 2, 1] {
        for i in 0..half {
            let loser = first[i].smaller(first[i + half]);
            second[i] = loser.larger(second[i].larger(second[i + half]));
            first[i] = first[i].larger(first[i + half]);
        }
    }
    (first[0], second[0])
}

/// The position of a value that equals `target`, of which there must be one.
#[inline(always)]
pub fn position<T: Real, S: Simd>(simd: S, chunks: &[Chunk<T>], target: T) -> usize {
    let mut found = 0;
    for (at, chunk) in chunks.iter().enumerate() {
        let hits = load(simd, chunk).simd_eq(splat(simd, target)).to_bitmask();
        found = select_unpredictable(hits != 0, at * WIDTH + hits.trailing_zeros() as usize, found);
    }
    found
}
