//! Floats of 16 bits.

use ndarray::ArrayView1;

use super::{Chunk, Real, Simd, SimdBase, Vector, WIDTH, by_lane, dispatch, load};

/// What the 16 bits of a float mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HalfFormat {
    /// IEEE 754's binary16: numpy's float16.
    Float16,
    /// The high half of an `f32`.
    Bfloat16,
}

/// Eight binary16 floats, exactly.
#[inline(always)]
pub fn widen_halves<S: Simd>(simd: S, halves: &Chunk<u16>) -> Vector<f32, S> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        use std::arch::x86_64::{__m128i, __m256, _mm256_cvtph_ps};
        use std::mem::transmute;
        // SAFETY: that level includes F16C. Each pair of types has one size, and no invalid bits.
        let wide = unsafe {
            transmute::<__m256, Chunk<f32>>(_mm256_cvtph_ps(transmute::<Chunk<u16>, __m128i>(
                *halves,
            )))
        };
        return load(simd, &wide);
    }
    load(
        simd,
        &by_lane(
            #[inline(always)]
            |lane| {
                // Moves the bits to their places, and then mends the exponent's bias.
                let moved = (i32::from(halves[lane] as i16) << 13) as u32 & 0x8fff_ffff;
                let finite = f32::from_bits(moved) * f32::from_bits((127 + 112) << 23);
                if halves[lane] & 0x7c00 == 0x7c00 {
                    f32::from_bits(moved | 0x7f80_0000)
                } else {
                    finite
                }
            },
        ),
    )
}

/// Sets `out` to a row of 16-bit floats, exactly.
pub fn widen_row<T: Real>(row: ArrayView1<'_, u16>, format: HalfFormat, out: &mut [T]) {
    let row = row.as_standard_layout();
    let (chunks, rest) = row.as_slice().expect("the layout is standard").as_chunks::<WIDTH>();
    let (slots, last_slots) = out.as_chunks_mut::<WIDTH>();
    dispatch!(simd => {
        for (bits, slot) in chunks.iter().zip(slots) {
            *slot = widen_chunk(simd, bits, format);
        }
        let last: Chunk<T> = widen_chunk(simd, &by_lane(|i| rest.get(i).copied().unwrap_or(0)), format);
        last_slots.copy_from_slice(&last[..rest.len()]);
    });
}

#[inline(always)]
fn widen_chunk<T: Real, S: Simd>(simd: S, bits: &Chunk<u16>, format: HalfFormat) -> Chunk<T> {
    let wide = match format {
        HalfFormat::Float16 => widen_halves(simd, bits).to_array(),
        HalfFormat::Bfloat16 => by_lane(|lane| f32::from_bits(u32::from(bits[lane]) << 16)),
    };
    by_lane(|lane| T::narrow(wide[lane].into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::every_way;

    #[test]
    fn every_float16_is_its_sign_exponent_and_fraction() {
        let all = ndarray::Array1::from_iter(0..=u16::MAX);
        let wide = every_way(|| {
            let mut wide = vec![0.0_f64; all.len()];
            widen_row(all.view(), HalfFormat::Float16, &mut wide);
            Vec::from_iter(wide.into_iter().map(|x| (!x.is_nan()).then_some(x)))
        });
        for (bits, found) in all.into_iter().zip(wide) {
            let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
            let size =
                (fraction + f64::from(exponent.min(1) << 10)) * 2_f64.powi(exponent.max(1) - 25);
            let size =
                if exponent < 31 { Some(size) } else { (fraction == 0.0).then_some(f64::INFINITY) };
            assert_eq!(found, size.map(|size| if bits >> 15 == 1 { -size } else { size }));
        }
    }
}
