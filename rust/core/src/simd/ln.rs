//! The logarithm, in lanes and the same on every platform.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::{Lanes, Real, Simd, SimdFloat, Vector};

const TERMS: u8 = 4;

/// ln x for a finite x, to the precision of `f32`. Below the least normal number, it is that number's.
///
/// Writes x as 2ⁿ·m with m between 1/√2 and √2, and takes ln m from the series of
/// 2·artanh s, where s = (m − 1) / (m + 1).
#[inline(always)]
pub fn ln<T: Real, S: Simd>(x: Vector<T, S>) -> Vector<T, S> {
    let (fraction_bits, bias, least) = if size_of::<T>() == 4 {
        (23, 127.0, f32::MIN_POSITIVE.into())
    } else {
        (52, 1023.0, f64::MIN_POSITIVE)
    };
    let one = x.filled(T::ONE).to_bits();
    let bits = x.larger(x.filled(T::narrow(least))).to_bits();
    let exponent = (bits + (one - x.filled(T::narrow(FRAC_1_SQRT_2)).to_bits())) >> fraction_bits;
    let m = Vector::<T, S>::from_bits(bits + one - (exponent << fraction_bits));
    // The low bits of this number count in ones.
    let whole = (1_u64 << fraction_bits) as f64;
    let n = Vector::<T, S>::from_bits(exponent | x.filled(T::narrow(whole)).to_bits())
        - T::narrow(whole + bias);

    let s = (m - T::ONE) / (m + T::ONE);
    let mut series = x.filled(T::narrow(2.0 / f64::from(2 * TERMS - 1)));
    for term in (0..TERMS - 1).rev() {
        series = series.mul_add_precise(s * s, s.filled(T::narrow(2.0 / f64::from(2 * term + 1))));
    }
    n.mul_add_precise(n.filled(T::narrow(LN_2)), s * series)
}
