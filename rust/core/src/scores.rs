//! The forms in which rows of scores arrive.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2};

use crate::simd::{
    CACHE_LINE, Chunk, Lanes, Lookahead, Real, Simd, SimdBase, WIDTH, exp, exp_each, load, splat,
};
use crate::{Error, HalfFormat, Result};

/// A batch of rows with one column per class.
#[derive(Clone, Copy, Debug)]
pub enum Scores<'a, T> {
    /// Probabilities, with any strides. A row need not sum to 1.
    Proba(ArrayView2<'a, T>),
    /// Logits, which go through a softmax first. `-inf` is allowed.
    Logits(ArrayView2<'a, T>),
    /// Probabilities that are mostly zero.
    Sparse(Csr<'a, T>),
    /// Probabilities or logits of 16 bits, which are widened to `T` a few rows at a time.
    Half {
        /// Their bits, with any strides.
        bits: ArrayView2<'a, u16>,
        /// What those mean.
        format: HalfFormat,
        /// Whether they go through a softmax first.
        logits: bool,
    },
}

impl<T> Scores<'_, T> {
    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Proba(view) | Self::Logits(view) => view.dim(),
            Self::Sparse(csr) => (csr.rows(), csr.width),
            Self::Half { bits, .. } => bits.dim(),
        }
    }

    pub(crate) fn are_logits(&self) -> bool {
        matches!(self, Self::Logits(_) | Self::Half { logits: true, .. })
    }
}

/// Indices in either of the widths that SciPy uses.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Indices<'a> {
    I32(&'a [i32]),
    I64(&'a [i64]),
}

impl Indices<'_> {
    fn len(self) -> usize {
        match self {
            Self::I32(values) => values.len(),
            Self::I64(values) => values.len(),
        }
    }

    /// The index at `position`, unless it is missing or negative.
    #[inline]
    fn get(self, position: usize) -> Option<usize> {
        match self {
            Self::I32(values) => (*values.get(position)?).try_into().ok(),
            Self::I64(values) => (*values.get(position)?).try_into().ok(),
        }
    }
}

/// A matrix in compressed sparse row form. A row's columns may come in any
/// order, and repeated ones add up. Indices are checked as they are read.
#[derive(Clone, Copy, Debug)]
pub struct Csr<'a, T> {
    /// The number of columns.
    pub width: usize,
    /// Where each row starts in `columns` and `values`, and where the last ends.
    pub starts: Indices<'a>,
    /// Each entry's column.
    pub columns: Indices<'a>,
    /// Each entry's value.
    pub values: &'a [T],
}

impl<T> Csr<'_, T> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// Passes each entry of `row` to `take`. Returns `None` at the first index
    /// that is out of range.
    #[inline]
    pub(crate) fn read_row(&self, row: usize, mut take: impl FnMut(usize, &T)) -> Option<()> {
        let entries: Range<usize> = self.starts.get(row)?..self.starts.get(row + 1)?;
        for (entry, value) in entries.clone().zip(self.values.get(entries)?) {
            take(self.columns.get(entry).filter(|&column| column < self.width)?, value);
        }
        Some(())
    }
}

/// Replaces logits by e^(logit − its row's greatest): their softmax, but for the
/// division by their sum. Each lane is a row, unless all are `one_row`.
///
/// A row with a NaN, a +∞ or nothing but -∞ comes out with a NaN.
#[inline(always)]
pub(crate) fn exponentiate<T: Real, S: Simd>(
    simd: S,
    logits: &mut [Chunk<T>],
    one_row: bool,
    mut ahead: Lookahead,
) {
    let (fours, rest) = logits.as_chunks::<4>();
    let mut tops = [splat(simd, -T::INFINITY); 4];
    for four in fours {
        for (top, chunk) in tops.iter_mut().zip(four) {
            *top = top.larger(load(simd, chunk));
        }
    }
    let mut top = tops[0].larger(tops[1]).larger(tops[2].larger(tops[3]));
    for chunk in rest {
        top = top.larger(load(simd, chunk));
    }
    let top = if one_row { splat(simd, top.reduce_max()) } else { top };

    // Two cache lines at a time fill the registers of AVX2.
    let per_line = CACHE_LINE / size_of::<Chunk<T>>();
    let tops = T::Line::from_slice(simd, [top.to_array(); 2][..per_line].as_flattened());
    let mut pairs = logits.chunks_exact_mut(2 * per_line);
    for pair in &mut pairs {
        (0..2 * per_line).for_each(|_| ahead.step());
        let (a, b) = pair.as_flattened_mut().split_at_mut(per_line * WIDTH);
        let values = [T::Line::from_slice(simd, a) - tops, T::Line::from_slice(simd, b) - tops];
        let [first, second] = exp_each(values);
        first.store_slice(a);
        second.store_slice(b);
    }
    for chunk in pairs.into_remainder() {
        *chunk = exp::<T, S>(load(simd, chunk) - top).to_array();
    }
}

/// Reads the pass's verdict on row number `row`: its sum, and a number that is negative
/// if a value in its block is.
#[inline(always)]
pub(crate) fn check<'a, T: Real>(
    values: impl FnOnce() -> ArrayView1<'a, T>,
    logits: bool,
    sum: T,
    low: T,
    row: usize,
) -> Result<()> {
    // Scaled weights sum to under 2, so this leaves room for any reward.
    let finite = sum * T::narrow(4.0) < T::INFINITY;
    if finite && low >= T::ZERO { Ok(()) } else { find_fault(values(), logits, finite, row) }
}

/// Looks through a row for a value that cannot be.
#[inline(never)]
pub(crate) fn find_fault<T: Real>(
    values: ArrayView1<'_, T>,
    logits: bool,
    sum_is_finite: bool,
    row: usize,
) -> Result<()> {
    let valid = if logits { -T::INFINITY } else { T::ZERO }..T::INFINITY;
    let bad = values.iter().copied().enumerate().find(|(_, value)| !valid.contains(value));
    match bad.map(|(column, value)| (column, value.into())) {
        Some((column, value)) if logits => Err(Error::BadLogit { row, column, value }),
        Some((column, value)) => Err(Error::BadProbability { row, column, value }),
        None if sum_is_finite => Ok(()),
        None if logits => Err(Error::NoFiniteLogit { row }),
        None => Err(Error::Overflow { row }),
    }
}
