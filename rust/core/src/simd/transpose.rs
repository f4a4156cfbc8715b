//! Swaps rows and lanes.

use fearless_simd::{f32x8, f64x8};

use super::{Simd, SimdBase, WIDTH};

/// A vector of which eight make a square.
pub trait Transpose: Sized {
    fn transpose(rows: [Self; WIDTH]) -> [Self; WIDTH];
}

macro_rules! transpose {
    ($vector:ident, $with_avx2:ident) => {
        impl<S: Simd> Transpose for $vector<S> {
            #[inline(always)]
            fn transpose(mut rows: [Self; WIDTH]) -> [Self; WIDTH] {
                #[cfg(target_arch = "x86_64")]
                if let Some(avx2) = rows[0].simd.level().as_avx2() {
                    let columns = avx2::$with_avx2(avx2, super::by_lane(|i| rows[i].to_array()));
                    return super::by_lane(|i| Self::load_array(rows[0].simd, columns[i]));
                }
                // Three perfect shuffles.
                for _ in 0..3 {
                    let before = rows;
                    for i in 0..WIDTH / 2 {
                        (rows[2 * i], rows[2 * i + 1]) =
                            before[i].interleave(before[i + WIDTH / 2]);
                    }
                }
                rows
            }
        }
    };
}
transpose!(f32x8, singles);
transpose!(f64x8, doubles);

/// AVX2 shuffles within each half of a register, where a perfect shuffle takes twice the work.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use fearless_simd::{SimdFrom, f32x8, f64x4, kernel};

    use super::{SimdBase, WIDTH};

    kernel!(
        /// Interleaving twice transposes each 4×4 quarter; then two quarters change places.
        #[inline(always)]
        pub fn singles(avx2: Avx2, rows: [[f32; WIDTH]; WIDTH]) -> [[f32; WIDTH]; WIDTH] {
            let row = |i: usize| __m256::from(f32x8::load_array(avx2, rows[i]));
            let zip = |a, b| (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            let quarters = |i: usize| {
                let (even, odd) = (zip(row(i), row(i + 2)), zip(row(i + 1), row(i + 3)));
                let (low, high) = (zip(even.0, odd.0), zip(even.1, odd.1));
                [low.0, low.1, high.0, high.1]
            };
            let (top, bottom, mut out) = (quarters(0), quarters(4), rows);
            for i in 0..4 {
                out[i] = *f32x8::simd_from(avx2, _mm256_permute2f128_ps::<0x20>(top[i], bottom[i]));
                out[i + 4] =
                    *f32x8::simd_from(avx2, _mm256_permute2f128_ps::<0x31>(top[i], bottom[i]));
            }
            out
        }
    );

    kernel!(
        /// Transposes each 4×4 quarter into its mirror's place.
        #[inline(always)]
        pub fn doubles(avx2: Avx2, rows: [[f64; WIDTH]; WIDTH]) -> [[f64; WIDTH]; WIDTH] {
            let mut out = rows;
            for (i, j) in [(0, 0), (0, 4), (4, 0), (4, 4)] {
                let row =
                    |at: usize| __m256d::from(f64x4::from_slice(avx2, &rows[i + at][j..j + 4]));
                let zip = |a, b| [_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b)];
                let (top, bottom) = (zip(row(0), row(1)), zip(row(2), row(3)));
                for at in 0..2 {
                    let low = _mm256_permute2f128_pd::<0x20>(top[at], bottom[at]);
                    let high = _mm256_permute2f128_pd::<0x31>(top[at], bottom[at]);
                    f64x4::simd_from(avx2, low).store_slice(&mut out[j + at][i..i + 4]);
                    f64x4::simd_from(avx2, high).store_slice(&mut out[j + at + 2][i..i + 4]);
                }
            }
            out
        }
    );
}
