//! The forms in which rows of scores arrive.

use std::ops::Range;

use ndarray::ArrayView2;

use crate::simd::{self, Lanes, Real, Simd, SimdBase, WIDTH};
use crate::{Error, Result};

/// A batch of rows with one column per class.
#[derive(Clone, Copy, Debug)]
pub enum Scores<'a, T> {
    /// Probabilities, with any strides. A row need not sum to 1.
    Proba(ArrayView2<'a, T>),
    /// Logits, which go through a softmax first. `-inf` is allowed.
    Logits(ArrayView2<'a, T>),
    /// Probabilities that are mostly zero.
    Sparse(Csr<'a, T>),
}

impl<T> Scores<'_, T> {
    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Proba(view) | Self::Logits(view) => view.dim(),
            Self::Sparse(csr) => (csr.rows(), csr.width),
        }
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

/// Replaces the logits of row number `row` by their softmax.
#[inline(always)]
pub(crate) fn softmax<T: Real, S: Simd>(simd: S, values: &mut [T], row: usize) -> Result<()> {
    if !values.iter().fold(true, |valid, &value| valid & (value < T::INFINITY)) {
        let column = values.iter().take_while(|&&value| value < T::INFINITY).count();
        return Err(Error::BadLogit { row, column, value: values[column].into() });
    }
    let (chunks, rest) = values.as_chunks_mut();
    let mut last = [-T::INFINITY; WIDTH];
    last[..rest.len()].copy_from_slice(rest);
    let mut tops = simd::load(simd, &last);
    for chunk in &*chunks {
        tops = tops.larger(simd::load(simd, chunk));
    }
    let top = tops.reduce_max();
    if top == -T::INFINITY {
        return Err(Error::NoFiniteLogit { row });
    }
    let mut sums = [0.0; WIDTH];
    for chunk in chunks.iter_mut().chain([&mut last]) {
        *chunk = simd::exp::<T, S>(simd::load(simd, chunk) - top).to_array();
        sums = simd::by_lane(|lane| sums[lane] + chunk[lane].into());
    }
    rest.copy_from_slice(&last[..rest.len()]);
    let factor = T::narrow(1.0 / sums.iter().sum::<f64>());
    for value in values {
        *value *= factor;
    }
    Ok(())
}
