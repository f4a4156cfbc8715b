//! Logits to probabilities, one row at a time.

use super::float::Real;
use super::vector::{Lanes, Scalar, WIDTH};
use crate::{Error, Result};

/// Replaces the logits of row number `row` by their softmax.
#[inline(always)]
pub fn softmax<T: Real>(values: &mut [T], row: usize) -> Result<()> {
    let mut tops = [Scalar(T::ZERO - T::INFINITY); WIDTH];
    let mut valid = true;
    striped(values, |lane, value| {
        tops[lane] = tops[lane].larger(Scalar(value));
        valid &= value < T::INFINITY;
    });
    if !valid {
        let column = values.iter().take_while(|&&value| value < T::INFINITY).count();
        return Err(Error::BadLogit { row, column, value: values[column].into() });
    }
    let top = tops.into_iter().fold(tops[0], Scalar::larger).0;
    if top == T::ZERO - T::INFINITY {
        return Err(Error::NoFiniteLogit { row });
    }
    for value in values.iter_mut() {
        *value = (*value - top).exp_negative();
    }
    let mut sums = [0.0; WIDTH];
    striped(values, |lane, value| sums[lane] += value.into());
    let factor = T::narrow(1.0 / sums.iter().sum::<f64>());
    for value in values {
        *value = *value * factor;
    }
    Ok(())
}

/// Deals values to `WIDTH` accumulators in turn, in a form that vectorises.
#[inline(always)]
fn striped<T: Copy>(values: &[T], mut take: impl FnMut(usize, T)) {
    let (chunks, rest) = values.as_chunks::<WIDTH>();
    for chunk in chunks {
        for (lane, &value) in chunk.iter().enumerate() {
            take(lane, value);
        }
    }
    for (lane, &value) in rest.iter().enumerate() {
        take(lane, value);
    }
}

/// eˣ for x ≤ 0, to 2 ulps, without the call or the branches of `f32::exp`.
///
/// Writes x as n·ln 2 + r with |r| ≤ ln 2 / 2, and takes eʳ from its series.
#[inline(always)]
pub fn exp_negative(x: f32) -> f32 {
    /// Adding 1.5·2²³ rounds to an integer, and leaves it in the low bits.
    const ROUND: f32 = 12_582_912.0;
    /// ln 2 in two parts, the first short enough that n times it is exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

    let x = if x > -110.0 { x } else { -110.0 };
    let rounded = x * std::f32::consts::LOG2_E + ROUND;
    let n = rounded - ROUND;
    let r = x - n * LN_2_HIGH - n * LN_2_LOW;
    let mut series = 1.0 / 5040.0;
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series * r + 1.0 / factorial;
    }
    // 2ⁿ may be subnormal, so apply it as 2ⁿ⁺⁶⁴ and then 2⁻⁶⁴.
    let power = f32::from_bits(rounded.to_bits().wrapping_add(127 + 64) << 23);
    series * power * f32::from_bits((127 - 64) << 23)
}

#[cfg(test)]
mod tests {
    use super::exp_negative;

    #[test]
    fn exp_is_within_two_ulps_down_to_underflow() {
        for step in 0..1_200_000 {
            let x = step as f32 * -1e-4;
            let exact = f64::from(x).exp() as f32;
            assert!(exp_negative(x).to_bits().abs_diff(exact.to_bits()) <= 2, "at {x}");
        }
        assert_eq!(exp_negative(0.0), 1.0);
        assert_eq!(exp_negative(f32::NEG_INFINITY), 0.0);
    }
}
