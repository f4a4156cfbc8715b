//! The few SIMD operations that the kernel needs, for each back end.
//!
//! Every back end rounds alike (there is no fused multiply-add), so results do
//! not depend on the processor.

use super::float::Real;

/// Values in a vector, and so rows in a block.
pub const WIDTH: usize = 8;

/// `array::from_fn` as a plain loop, which is sure to be inlined and vectorised.
#[inline(always)]
pub fn by_lane<X: Copy>(value: impl Fn(usize) -> X) -> [X; WIDTH] {
    let mut values = [value(0); WIDTH];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// One value for each of `LANES` rows. A plain float is the one-row case.
pub trait Lanes<T>: Copy {
    const LANES: usize;

    fn splat(value: T) -> Self;
    /// # Safety
    /// `from` must be valid for reading `LANES` values.
    unsafe fn load(from: *const T) -> Self;
    /// # Safety
    /// `to` must be valid for writing `LANES` values.
    unsafe fn store(self, to: *mut T);
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn larger(self, other: Self) -> Self;
    fn smaller(self, other: Self) -> Self;
    /// `yes` in the lanes where `self` exceeds `other`, and `no` in the rest.
    fn if_above(self, other: Self, yes: Self, no: Self) -> Self;
}

/// `WIDTH` lanes.
pub trait Vector<T>: Lanes<T> {
    fn transpose(rows: [Self; WIDTH]) -> [Self; WIDTH];

    #[inline(always)]
    fn from_array(values: &[T; WIDTH]) -> Self {
        // SAFETY: the array has one value per lane.
        unsafe { Self::load(values.as_ptr()) }
    }

    #[inline(always)]
    fn to_array(self) -> [T; WIDTH]
    where
        T: Real,
    {
        let mut values = [T::ZERO; WIDTH];
        // SAFETY: the array has one value per lane.
        unsafe { self.store(values.as_mut_ptr()) };
        values
    }
}

/// One row's value, as one lane.
#[derive(Clone, Copy)]
pub struct Scalar<T>(pub T);

impl<T: Real> Lanes<T> for Scalar<T> {
    const LANES: usize = 1;

    #[inline(always)]
    fn splat(value: T) -> Self {
        Self(value)
    }
    #[inline(always)]
    unsafe fn load(from: *const T) -> Self {
        // SAFETY: the caller's contract.
        Self(unsafe { *from })
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut T) {
        // SAFETY: the caller's contract.
        unsafe { *to = self.0 }
    }
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(self.0 * other.0)
    }
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self.0 > other.0 { self } else { other }
    }
    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if self.0 < other.0 { self } else { other }
    }
    #[inline(always)]
    fn if_above(self, other: Self, yes: Self, no: Self) -> Self {
        std::hint::select_unpredictable(self.0 > other.0, yes, no)
    }
}

/// An array, which the compiler maps to the target's baseline: SSE2 or NEON.
#[derive(Clone, Copy)]
pub struct Portable<T>(pub [T; WIDTH]);

macro_rules! lane_by_lane {
    ($($name:ident),*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            Self(by_lane(|i| Scalar(self.0[i]).$name(Scalar(other.0[i])).0))
        }
    )*};
}

impl<T: Real> Lanes<T> for Portable<T> {
    const LANES: usize = WIDTH;

    #[inline(always)]
    fn splat(value: T) -> Self {
        Self([value; WIDTH])
    }
    #[inline(always)]
    unsafe fn load(from: *const T) -> Self {
        // SAFETY: the caller's contract.
        Self(unsafe { *from.cast() })
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut T) {
        // SAFETY: the caller's contract.
        unsafe { *to.cast() = self.0 }
    }
    lane_by_lane!(plus, times, larger, smaller);
    #[inline(always)]
    fn if_above(self, other: Self, yes: Self, no: Self) -> Self {
        Self(by_lane(|i| if self.0[i] > other.0[i] { yes.0[i] } else { no.0[i] }))
    }
}

impl<T: Real> Vector<T> for Portable<T> {
    #[inline(always)]
    fn transpose(rows: [Self; WIDTH]) -> [Self; WIDTH] {
        by_lane(|i| Self(by_lane(|j| rows[j].0[i])))
    }
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// 256-bit vectors.
///
/// Contract: these types are used only in functions that enable AVX2 and run
/// after it is detected. That is what makes each intrinsic here sound.
#[cfg(target_arch = "x86_64")]
#[allow(clippy::undocumented_unsafe_blocks, reason = "the module's contract covers them all")]
pub mod avx {
    use std::arch::x86_64::*;

    use super::{Lanes, Vector, WIDTH};

    #[derive(Clone, Copy)]
    pub struct F32x8([__m256; 1]);
    #[derive(Clone, Copy)]
    pub struct F64x8([__m256d; 2]);

    macro_rules! lanes {
        ($vector:ident, $float:ty, $splat:ident, $load:ident, $store:ident,
         $compare:ident, $blend:ident, $($op:ident: $with:ident),*) => {
            impl Lanes<$float> for $vector {
                const LANES: usize = WIDTH;

                #[inline(always)]
                fn splat(value: $float) -> Self {
                    Self([unsafe { $splat(value) }; _])
                }
                #[inline(always)]
                unsafe fn load(from: *const $float) -> Self {
                    let mut vector = Self::splat(0.0);
                    for (i, part) in vector.0.iter_mut().enumerate() {
                        *part = unsafe { $load(from.byte_add(32 * i)) };
                    }
                    vector
                }
                #[inline(always)]
                unsafe fn store(self, to: *mut $float) {
                    for (i, &part) in self.0.iter().enumerate() {
                        unsafe { $store(to.byte_add(32 * i), part) };
                    }
                }
                $(#[inline(always)]
                fn $op(mut self, other: Self) -> Self {
                    for i in 0..self.0.len() {
                        self.0[i] = unsafe { $with(self.0[i], other.0[i]) };
                    }
                    self
                })*
                #[inline(always)]
                fn if_above(mut self, other: Self, yes: Self, no: Self) -> Self {
                    for i in 0..self.0.len() {
                        let above = unsafe { $compare::<_CMP_GT_OQ>(self.0[i], other.0[i]) };
                        self.0[i] = unsafe { $blend(no.0[i], yes.0[i], above) };
                    }
                    self
                }
            }
        };
    }

    lanes!(F32x8, f32, _mm256_set1_ps, _mm256_loadu_ps, _mm256_storeu_ps, _mm256_cmp_ps, _mm256_blendv_ps,
        plus: _mm256_add_ps, times: _mm256_mul_ps, larger: _mm256_max_ps, smaller: _mm256_min_ps);
    lanes!(F64x8, f64, _mm256_set1_pd, _mm256_loadu_pd, _mm256_storeu_pd, _mm256_cmp_pd, _mm256_blendv_pd,
        plus: _mm256_add_pd, times: _mm256_mul_pd, larger: _mm256_max_pd, smaller: _mm256_min_pd);

    impl Vector<f32> for F32x8 {
        /// Interleaving neighbours twice transposes each 4×4 quarter; then the
        /// two quarters off the diagonal change places.
        #[inline(always)]
        fn transpose(rows: [Self; WIDTH]) -> [Self; WIDTH] {
            let (mut quarters, mut out) = (rows, rows);
            for i in [0, 4] {
                let [a, b, c, d] =
                    [rows[i].0[0], rows[i + 1].0[0], rows[i + 2].0[0], rows[i + 3].0[0]];
                unsafe {
                    let (ac_low, ac_high) = (_mm256_unpacklo_ps(a, c), _mm256_unpackhi_ps(a, c));
                    let (bd_low, bd_high) = (_mm256_unpacklo_ps(b, d), _mm256_unpackhi_ps(b, d));
                    quarters[i].0 = [_mm256_unpacklo_ps(ac_low, bd_low)];
                    quarters[i + 1].0 = [_mm256_unpackhi_ps(ac_low, bd_low)];
                    quarters[i + 2].0 = [_mm256_unpacklo_ps(ac_high, bd_high)];
                    quarters[i + 3].0 = [_mm256_unpackhi_ps(ac_high, bd_high)];
                }
            }
            for i in 0..4 {
                let (top, bottom) = (quarters[i].0[0], quarters[i + 4].0[0]);
                out[i].0 = [unsafe { _mm256_permute2f128_ps::<0x20>(top, bottom) }];
                out[i + 4].0 = [unsafe { _mm256_permute2f128_ps::<0x31>(top, bottom) }];
            }
            out
        }
    }

    impl Vector<f64> for F64x8 {
        /// Transposes each 4×4 quarter into its mirror's place.
        #[inline(always)]
        fn transpose(rows: [Self; WIDTH]) -> [Self; WIDTH] {
            let mut out = rows;
            for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let (from, to) = (&rows[4 * i..], &mut out[4 * j..]);
                let [a, b, c, d] = [from[0].0[j], from[1].0[j], from[2].0[j], from[3].0[j]];
                unsafe {
                    let (ab_even, ab_odd) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
                    let (cd_even, cd_odd) = (_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
                    to[0].0[i] = _mm256_permute2f128_pd::<0x20>(ab_even, cd_even);
                    to[1].0[i] = _mm256_permute2f128_pd::<0x20>(ab_odd, cd_odd);
                    to[2].0[i] = _mm256_permute2f128_pd::<0x31>(ab_even, cd_even);
                    to[3].0[i] = _mm256_permute2f128_pd::<0x31>(ab_odd, cd_odd);
                }
            }
            out
        }
    }
}
