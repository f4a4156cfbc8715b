//! The two precisions that the kernel runs in.

use std::cell::RefCell;
use std::ops::{Add, Mul, Sub};
use std::thread::LocalKey;

use super::layout::{Coefficients, Precisions};
use super::rows::Scratch;
#[cfg(target_arch = "x86_64")]
use super::vector::{Vector, avx};

/// `f32` or `f64`. Rows are summed in their own precision.
pub trait Float: Real {}
impl Float for f32 {}
impl Float for f64 {}

/// The working half of [`Float`], which no other crate can name.
pub trait Real:
    Copy
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Into<f64>
    + Send
    + Sync
    + 'static
{
    const ZERO: Self;
    const ONE: Self;
    const INFINITY: Self;
    const EPSILON: f64;
    #[cfg(target_arch = "x86_64")]
    type Avx: Vector<Self>;

    fn narrow(value: f64) -> Self;
    /// An integer that orders as the magnitude does, so that a maximum is a
    /// conditional move. It is never negative.
    fn rank(self) -> i64;
    fn from_rank(rank: i64) -> Self;
    /// e to the power of a number that is not positive.
    fn exp_negative(self) -> Self;
    fn select(both: &Precisions) -> &Coefficients<Self>;
    fn scratch() -> &'static LocalKey<RefCell<Scratch<Self>>>;
}

macro_rules! real {
    ($float:ident, $avx:ident, $field:ident, $exp:path) => {
        impl Real for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const INFINITY: Self = $float::INFINITY;
            const EPSILON: f64 = $float::EPSILON as f64;
            #[cfg(target_arch = "x86_64")]
            type Avx = avx::$avx;

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn rank(self) -> i64 {
                self.abs().to_bits() as i64
            }
            #[inline(always)]
            fn from_rank(rank: i64) -> Self {
                Self::from_bits(rank as _)
            }
            #[inline(always)]
            fn exp_negative(self) -> Self {
                $exp(self)
            }
            #[inline(always)]
            fn select(both: &Precisions) -> &Coefficients<Self> {
                &both.$field
            }
            fn scratch() -> &'static LocalKey<RefCell<Scratch<Self>>> {
                thread_local!(static SCRATCH: RefCell<Scratch<$float>> = RefCell::default());
                &SCRATCH
            }
        }
    };
}

real!(f32, F32x8, single, super::softmax::exp_negative);
real!(f64, F64x8, double, f64::exp);
