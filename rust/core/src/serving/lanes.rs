//! Arithmetic on a gate's outputs, eight at a time.
//!
//! Most gates have a handful of outputs. Padded to whole chunks, each loop over them
//! runs once, and so has no exit for the processor to mispredict: that, and not the
//! arithmetic, is where a search's time would go.

pub const LANES: usize = 8;

const PREFETCHED_BYTES: usize = 1024;

pub type Chunk = [f64; LANES];

/// Calls `work`, compiled for the best instructions that the processor has. Only what
/// is inlined into it gains. No multiply-add is fused, so every processor rounds alike.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
        #[target_feature(enable = "avx2,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has both features.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// Asks for the first cache lines of `items`, without waiting for them.
#[inline(always)]
pub fn prefetch<T>(items: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of_val(items).min(PREFETCHED_BYTES)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch changes no memory.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_byte_add(offset).cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, PREFETCHED_BYTES);
}

/// The chunk whose lane `i` is `lane(i)`.
#[inline(always)]
pub fn chunk(lane: impl Fn(usize) -> f64) -> Chunk {
    let mut chunk = [0.0; LANES];
    for (i, value) in chunk.iter_mut().enumerate() {
        *value = lane(i);
    }
    chunk
}

/// Folds every value into `start`: lane by lane, and then across the lanes.
#[inline(always)]
fn reduce(chunks: &[Chunk], start: f64, join: impl Fn(f64, f64) -> f64) -> f64 {
    let mut all = [start; LANES];
    for next in chunks {
        all = chunk(|i| join(all[i], next[i]));
    }
    let [a, b, c, d, e, f, g, h] = all;
    join(join(join(a, e), join(c, g)), join(join(b, f), join(d, h)))
}

#[inline(always)]
pub fn sum(chunks: &[Chunk]) -> f64 {
    reduce(chunks, 0.0, |a, b| a + b)
}

#[inline(always)]
pub fn max(chunks: &[Chunk]) -> f64 {
    reduce(chunks, f64::NEG_INFINITY, larger)
}

/// The greatest value, and the greatest of the rest.
#[inline(always)]
pub fn top_two(chunks: &[Chunk]) -> (f64, f64) {
    let (mut first, mut second) = ([f64::NEG_INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
    for next in chunks {
        second = chunk(|i| larger(second[i], smaller(first[i], next[i])));
        first = chunk(|i| larger(first[i], next[i]));
    }
    let mut width = LANES;
    while width > 1 {
        width /= 2;
        for i in 0..width {
            let loser = smaller(first[i], first[i + width]);
            second[i] = larger(loser, larger(second[i], second[i + width]));
            first[i] = larger(first[i], first[i + width]);
        }
    }
    (first[0], second[0])
}

/// The position of a value that equals `target`, of which there must be one.
#[inline(always)]
pub fn find(chunks: &[Chunk], target: f64) -> usize {
    let mut position = 0;
    for (at, chunk) in chunks.iter().enumerate() {
        let mut hits = 0_u32;
        for (i, &value) in chunk.iter().enumerate() {
            hits |= u32::from(value == target) << i;
        }
        let here = at * LANES + hits.trailing_zeros() as usize;
        position = std::hint::select_unpredictable(hits != 0, here, position);
    }
    position
}

// Unlike `f64::max` and `f64::min`, which mind NaN, each of these is one instruction.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// eˣ for x ≤ 0, without the call or the branches of `f64::exp`. It is 0 below e⁻⁷⁰⁸.
///
/// Writes x as n·ln 2 + r with |r| ≤ ln 2 / 2, and takes eʳ from its series, summed in
/// pairs so that the terms do not wait for one another.
#[inline(always)]
pub fn exp_negative(x: f64) -> f64 {
    /// Adding 1.5·2⁵² rounds to an integer, and leaves it in the low bits.
    const ROUND: f64 = 6_755_399_441_055_744.0;
    /// ln 2 in two parts, the first short enough that n times it is exact.
    const LN_2_HIGH: f64 = 355.0 / 512.0;
    const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;

    let rounded = x * std::f64::consts::LOG2_E + ROUND;
    let n = rounded - ROUND;
    let r = x - n * LN_2_HIGH - n * LN_2_LOW;
    let pair = |even: f64, odd: f64| 1.0 / even + r * (1.0 / odd);
    let (r2, r4) = (r * r, (r * r) * (r * r));
    let low = pair(1.0, 1.0) + r2 * pair(2.0, 6.0);
    let middle = pair(24.0, 120.0) + r2 * pair(720.0, 5040.0);
    let high = pair(40_320.0, 362_880.0) + r2 * pair(3_628_800.0, 39_916_800.0);
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    let value = (low + r4 * (middle + r4 * high)) * power;
    if x < -708.0 { 0.0 } else { value }
}

#[cfg(test)]
mod tests {
    use super::exp_negative;

    #[test]
    fn exp_has_fourteen_digits_down_to_underflow() {
        for step in 0..708_000 {
            let x = f64::from(step) * -1e-3;
            assert!((exp_negative(x) / x.exp() - 1.0).abs() < 1e-14, "at {x}");
        }
        assert_eq!(exp_negative(0.0), 1.0);
        assert_eq!(exp_negative(f64::NEG_INFINITY), 0.0);
        assert!(exp_negative(f64::NAN).is_nan());
    }
}
