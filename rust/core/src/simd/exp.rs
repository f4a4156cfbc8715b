//! The exponential, in lanes and the same on every platform.

use std::f64::consts::LOG2_E;

use super::{Lanes, Real, Simd, SimdFloat, Vector};

/// ln 2 in two parts, the first short enough that n times it is exact.
const LN_2_HIGH: f64 = 355.0 / 512.0;
const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;

/// 1 / n! for each n.
const SERIES: [f64; 14] = {
    let (mut terms, mut n) = ([1.0; 14], 2);
    while n < terms.len() {
        terms[n] = terms[n - 1] / n as f64;
        n += 1;
    }
    terms
};

/// eˣ for x ≤ 0, to 2 ulps. It is 0 at -∞, and NaN at NaN.
#[inline(always)]
pub fn exp<T: Real, S: Simd>(x: Vector<T, S>) -> Vector<T, S> {
    exp_each::<T, S, 1>([x])[0]
}

/// [`exp`] of several vectors, which take each step in turn so as not to wait on their own.
///
/// Writes x as n·ln 2 + r with |r| ≤ ln 2 / 2, and takes eʳ from its series, two terms
/// at a time. 2ⁿ may be subnormal, so it is lifted, and the series lowered to match.
#[inline(always)]
pub fn exp_each<T: Real, S: Simd, const N: usize>(x: [Vector<T, S>; N]) -> [Vector<T, S>; N] {
    let (terms, fraction_bits, bias, underflow) =
        if size_of::<T>() == 4 { (8, 23, 127.0, -104.0) } else { (14, 52, 1023.0, -746.0) };
    let lift = fraction_bits + 3;
    let term = |n: usize| T::narrow(SERIES[n] / (1_u64 << lift) as f64);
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

    let rounded = each!(i => x[i] * T::narrow(LOG2_E) + round);
    let n = each!(i => rounded[i] - round);
    let r = each!(i => x[i] - n[i] * T::narrow(LN_2_HIGH) - n[i] * T::narrow(LN_2_LOW));
    let mut series = each!(i => r[i] * term(terms - 1) + term(terms - 2));
    for even in (0..terms - 2).step_by(2).rev() {
        series = each!(i => series[i] * (r[i] * r[i]) + (r[i] * term(even + 1) + term(even)));
    }
    let value =
        each!(i => series[i] * Vector::<T, S>::from_bits(rounded[i].to_bits() << fraction_bits));
    each!(i => x[i].filled(T::narrow(underflow)).if_above(x[i], x[i].filled(T::ZERO), value[i]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{both_ways, dispatch, splat};

    fn within_two_ulps<T: Real>(lowest: f64) {
        let exp = |x: f64| dispatch!(simd => exp::<T, _>(splat(simd, T::narrow(x)))[0]);
        for step in 0..100_000 {
            let x = T::narrow(f64::from(step) * 1e-5 * lowest).into();
            let ours = both_ways(|| exp(x));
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
