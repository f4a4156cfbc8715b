//! The exponential, in lanes and the same on every platform.

use std::f64::consts::LOG2_E;

use super::{Real, Select, Simd, SimdFloat, Vector};

/// ln 2 in two parts, the first short enough that n times it is exact.
const LN_2_HIGH: f64 = 355.0 / 512.0;
const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;

/// The series of eʳ for |r| ≤ ln 2 / 2, economised by Chebyshev polynomials to the
/// fewest terms that each precision needs.
const SINGLE_SERIES: [f64; 7] =
    [1.0, 1.0, 0.5, 0.166_664_151, 0.041_666_217_6, 0.008_375_159_45, 0.001_394_862_45];
const DOUBLE_SERIES: [f64; 12] = [
    1.0,
    1.0,
    0.500_000_000_000_001_9,
    0.166_666_666_666_667_02,
    0.041_666_666_666_487_56,
    0.008_333_333_333_309_456,
    0.001_388_888_895_245_707,
    1.984_126_990_936_877e-4,
    2.480_148_533_045_569_3e-5,
    2.755_722_481_839_581_4e-6,
    2.763_269_569_997_639_6e-7,
    2.511_491_606_445_951e-8,
];

/// eˣ for x ≤ 0, to 2 ulps. It is 0 at -∞, and NaN at NaN.
#[inline(always)]
pub fn exp<T: Real, S: Simd>(x: Vector<T, S>) -> Vector<T, S> {
    exp_each([x])[0]
}

/// [`exp`] of several vectors, which take each step in turn so as not to wait on their own.
///
/// Writes x as n·ln 2 + r with |r| ≤ ln 2 / 2, and takes eʳ from its series.
/// 2ⁿ may be subnormal, so it is lifted, and the series lowered to match.
#[inline(always)]
pub fn exp_each<T: Real, S: Simd, V: SimdFloat<S, Element = T>, const N: usize>(
    x: [V; N],
) -> [V; N] {
    let simd = x[0].token();
    let all = |value: T| V::splat(simd, value);
    let (terms, fraction_bits, bias, underflow) = if size_of::<T>() == 4 {
        (&SINGLE_SERIES[..], 23, 127.0, -104.0)
    } else {
        (&DOUBLE_SERIES[..], 52, 1023.0, -746.0)
    };
    let lift = fraction_bits + 3;
    let term = |n: usize| T::narrow(terms[n] / (1_u64 << lift) as f64);
    // Adding this rounds to an integer, and leaves its exponent in the low bits.
    let round = T::narrow(1.5 * (1_u64 << fraction_bits) as f64 + bias + f64::from(lift));
    macro_rules! each {
        ($i:ident => $value:expr) => {{
            let mut values = x;
            for ($i, value) in values.iter_mut().enumerate() {
                *value = $value;
            }
            values
        }};
    }

    let rounded = each!(i => x[i].mul_add_precise(all(T::narrow(LOG2_E)), all(round)));
    let n = each!(i => rounded[i] - round);
    let r = each!(i => n[i].mul_add_precise(all(T::narrow(-LN_2_HIGH)), x[i]));
    let r = each!(i => n[i].mul_add_precise(all(T::narrow(-LN_2_LOW)), r[i]));
    let mut series = [all(term(terms.len() - 1)); N];
    for at in (0..terms.len() - 1).rev() {
        series = each!(i => series[i].mul_add_precise(r[i], all(term(at))));
    }
    let value = each!(i => series[i] * V::from_bits(rounded[i].to_bits() << fraction_bits));
    each!(i => all(T::narrow(underflow)).simd_gt(x[i]).select(all(T::ZERO), value[i]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{dispatch, every_way, splat};

    fn within_two_ulps<T: Real>(lowest: f64) {
        let exp = |x: f64| dispatch!(simd => exp::<T, _>(splat(simd, T::narrow(x)))[0]);
        for step in 0..100_000 {
            let x = T::narrow(f64::from(step) * 1e-5 * lowest).into();
            let ours = every_way(|| exp(x));
            assert!(ours.rank().abs_diff(T::narrow(x.exp()).rank()) <= 2, "at {x}");
        }
        assert_eq!([0.0, -1e30, f64::NEG_INFINITY].map(exp), [T::ONE, T::ZERO, T::ZERO]);
        assert!(exp(f64::NAN).into().is_nan());
    }

    #[test]
    fn exp_is_within_two_ulps_down_to_underflow() {
        within_two_ulps::<f32>(-120.0);
        within_two_ulps::<f64>(-760.0);
    }
}
