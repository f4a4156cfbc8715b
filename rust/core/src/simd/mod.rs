//! Eight lanes in either precision, and the one choice of instructions.
//!
//! The vectors are `fearless_simd`'s. Each carries a token that proves its
//! instructions exist, so arithmetic is safe code. No sum is reordered, and a
//! multiply-add is fused on every processor or on none, so they all round alike.

mod exp;
mod half;
mod ln;
#[cfg(feature = "serving")]
mod reduce;
mod sort;
mod transpose;

use std::any::Any;
use std::ops::{Add, Mul};
use std::sync::LazyLock;

pub use exp::{exp, exp_each};
pub use fearless_simd::prelude::*;
use fearless_simd::{Level, SimdFloatElement, f32x8, f32x16, f64x8};
pub use half::{HalfFormat, widen_halves, widen_row};
pub use ln::ln;
#[cfg(feature = "serving")]
pub use reduce::{max, position, sum, top_two};
pub use sort::sorting_network;
pub use transpose::Transpose;

/// Values in a vector, and so rows in a block.
pub const WIDTH: usize = 8;
pub const CACHE_LINE: usize = 64;

/// A vector's values in memory.
pub type Chunk<T> = [T; WIDTH];
pub type Vector<T, S> = <T as Real>::Vector<S>;
pub type Mask<T, S> = <Vector<T, S> as SimdBase<S>>::Mask;
pub type Ranks<T, S> = <Mask<T, S> as SimdMask<S>>::Ints;

/// A chunk that does not straddle two cache lines more than it must.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Aligned<T>(pub Chunk<T>);

/// The best instructions of this processor. `HITOPK_PORTABLE` chooses lesser ones: 1 for
/// the target's baseline (SSE2 on x86-64), or `avx2`.
#[inline]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> =
        LazyLock::new(|| named_level(&std::env::var("HITOPK_PORTABLE").unwrap_or_default()));
    #[cfg(test)]
    if let Some(level) = CHOSEN.get() {
        return level;
    }
    *LEVEL
}

fn named_level(name: &str) -> Level {
    match (name, Level::new()) {
        ("1", _) => Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        ("avx2", best) => best.as_avx2().map_or(best, Level::Avx2),
        (_, best) => best,
    }
}

/// Evaluates `$body` with the token `$simd`, compiled for its instructions. Only
/// what is inlined into the body gains from them.
macro_rules! dispatch {
    ($simd:ident => $body:expr) => {{
        let level = $crate::simd::level();
        // Each x86 level is another copy of every kernel, and these three suffice.
        #[cfg(target_arch = "x86_64")]
        let result = if let Some($simd) = level.as_avx512() {
            fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            )
        } else if let Some($simd) = level.as_avx2() {
            fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            )
        } else {
            let $simd = level.as_sse2().expect("SSE2 is part of x86-64");
            fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            )
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!(level, $simd => $body);
        result
    }};
}
pub(crate) use dispatch;

/// Evaluates `$body` in a function of its own, still compiled for the instructions
/// of `$simd`, so that its loops have the registers to themselves.
macro_rules! apart {
    ($simd:ident => $body:expr) => {
        $crate::simd::call(|| {
            $simd.vectorize(
                #[inline(always)]
                || $body,
            )
        })
    };
}
pub(crate) use apart;

#[inline(never)]
pub fn call<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// `f32` or `f64`. Rows are summed in their own precision.
pub trait Float: Real {}
impl Float for f32 {}
impl Float for f64 {}

/// The working half of [`Float`], which no other crate can name.
pub trait Real: SimdFloatElement + Lanes<Self> + Into<f64> + Any + Send + Sync {
    const ZERO: Self;
    const ONE: Self;
    const INFINITY: Self;
    const EPSILON: f64;
    type Vector<S: Simd>: SimdFloat<S, Element = Self, Array = Chunk<Self>>
        + Lanes<Self>
        + Transpose;
    /// A cache line of values, which is one register of AVX-512.
    type Line<S: Simd>: SimdFloat<S, Element = Self>;

    fn narrow(value: f64) -> Self;
    /// An integer that orders as the magnitude does, so that a maximum is a
    /// conditional move. It is never negative.
    fn rank(self) -> i64;
    fn from_rank(rank: i64) -> Self;
    /// The ranks of values whose sign is clear. Others come out negative.
    fn ranks<S: Simd>(values: Self::Vector<S>) -> Ranks<Self, S>;
}

/// One value for each of `LANES` rows: a vector, or a plain float for a lone row.
/// New values are made from an existing one, which lends its token.
pub trait Lanes<T>: Copy + Add<Output = Self> + Mul<Output = Self> {
    const LANES: usize;

    fn filled(self, value: T) -> Self;
    /// # Safety
    /// `from` must be valid for reading `LANES` values.
    unsafe fn read(self, from: *const T) -> Self;
    /// # Safety
    /// `to` must be valid for writing `LANES` values.
    unsafe fn write(self, to: *mut T);
    // Unlike `f64::max` and `f64::min`, which mind NaN, each of these is one instruction.
    fn larger(self, other: Self) -> Self;
    fn smaller(self, other: Self) -> Self;
    /// The next float up from a positive one.
    fn successor(self) -> Self;
    /// `yes` in the lanes where `self` exceeds `other`, and `no` in the rest.
    fn if_above(self, other: Self, yes: Self, no: Self) -> Self;
}

macro_rules! inlined {
    ($($function:item)*) => {$(#[inline(always)] $function)*};
}

macro_rules! real {
    ($float:ident, $vector:ident, $line:ident) => {
        impl Real for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const INFINITY: Self = $float::INFINITY;
            const EPSILON: f64 = $float::EPSILON as f64;
            type Vector<S: Simd> = $vector<S>;
            type Line<S: Simd> = $line<S>;
            inlined! {
                fn narrow(value: f64) -> Self { value as Self }
                fn rank(self) -> i64 { self.abs().to_bits() as i64 }
                fn from_rank(rank: i64) -> Self { Self::from_bits(rank as _) }
                fn ranks<S: Simd>(values: $vector<S>) -> Ranks<Self, S> { values.bitcast() }
            }
        }

        impl Lanes<$float> for $float {
            const LANES: usize = 1;
            inlined! {
                fn filled(self, value: Self) -> Self { value }
                // SAFETY: the caller's contract.
                unsafe fn read(self, from: *const Self) -> Self { unsafe { *from } }
                // SAFETY: the caller's contract.
                unsafe fn write(self, to: *mut Self) { unsafe { *to = self } }
                fn successor(self) -> Self { Self::from_bits(self.to_bits() + 1) }
                fn larger(self, other: Self) -> Self { if self > other { self } else { other } }
                fn smaller(self, other: Self) -> Self { if self < other { self } else { other } }
                fn if_above(self, other: Self, yes: Self, no: Self) -> Self {
                    std::hint::select_unpredictable(self > other, yes, no)
                }
            }
        }

        impl<S: Simd> Lanes<$float> for $vector<S> {
            const LANES: usize = WIDTH;
            inlined! {
                fn filled(self, value: $float) -> Self { Self::splat(self.simd, value) }
                unsafe fn read(self, from: *const $float) -> Self {
                    // SAFETY: the caller's contract.
                    Self::load_array(self.simd, unsafe { *from.cast() })
                }
                // SAFETY: the caller's contract.
                unsafe fn write(self, to: *mut $float) { unsafe { *to.cast() = self.to_array() } }
                fn successor(self) -> Self { Self::from_bits(self.to_bits() + 1) }
                fn larger(self, other: Self) -> Self { self.max(other) }
                fn smaller(self, other: Self) -> Self { self.min(other) }
                fn if_above(self, other: Self, yes: Self, no: Self) -> Self {
                    self.simd_gt(other).select(yes, no)
                }
            }
        }
    };
}
real!(f32, f32x8, f32x16);
real!(f64, f64x8, f64x8);

/// Something that is kept for `f32` rows and again for `f64` rows.
#[derive(Debug, Default)]
pub struct ByPrecision<Single, Double>(pub Single, pub Double);

impl<Single: Any, Double: Any> ByPrecision<Single, Double> {
    /// The half of type `X`. The compiler makes the choice.
    #[inline(always)]
    pub fn get<X: Any>(&self) -> &X {
        let halves: [&dyn Any; 2] = [&self.0, &self.1];
        halves[0].downcast_ref().or(halves[1].downcast_ref()).expect("one of the two types")
    }
}

#[inline(always)]
pub fn splat<T: Real, S: Simd>(simd: S, value: T) -> Vector<T, S> {
    SimdBase::splat(simd, value)
}

#[inline(always)]
pub fn load<T: Real, S: Simd>(simd: S, values: &Chunk<T>) -> Vector<T, S> {
    SimdBase::load_array_ref(simd, values)
}

/// `array::from_fn` as a plain loop, which is sure to be inlined and vectorised.
#[inline(always)]
pub fn by_lane<X: Copy>(value: impl Fn(usize) -> X) -> Chunk<X> {
    let mut values = [value(0); WIDTH];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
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
    #[cfg(target_arch = "aarch64")]
    // SAFETY: PRFM is part of AArch64, and it cannot fault.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Fetches memory that will be read later, a little at each step of other work.
#[derive(Clone, Copy)]
pub struct Lookahead {
    next: *const u8,
    stride: usize,
}

impl Lookahead {
    /// Nothing to fetch.
    pub const NONE: Self = Self { next: &0, stride: 0 };

    /// Covers `values` in `steps` steps, of at most a cache line each.
    #[inline(always)]
    pub fn new<T>(values: &[T], steps: usize) -> Self {
        Self { next: values.as_ptr().cast(), stride: size_of_val(values) / steps }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        prefetch(self.next);
        self.next = self.next.wrapping_add(self.stride);
    }
}

#[cfg(test)]
thread_local!(static CHOSEN: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) });

/// Runs `work` on each back end that this processor has. They must agree.
#[cfg(test)]
pub fn every_way<R: PartialEq + std::fmt::Debug>(work: impl Fn() -> R) -> R {
    static LEVELS: LazyLock<[Level; 3]> = LazyLock::new(|| ["", "avx2", "1"].map(named_level));
    let [best, others @ ..] = LEVELS.map(|level| {
        CHOSEN.set(Some(level));
        work()
    });
    CHOSEN.set(None);
    for other in others {
        assert_eq!(best, other);
    }
    best
}
