//! Borrows numpy arrays as the core's views, and makes arrays for its results.

use hitopk_core::{Csr, Deepest, HalfFormat, Indices, PicksMut, Scores};
use numpy::ndarray::{ArrayView1, ArrayView2, Axis};
use numpy::npyffi::{PY_ARRAY_API, npy_intp};
use numpy::prelude::*;
use numpy::{Element, PyArray, PyArray1, PyArray2, PyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use crate::errors::detached;

/// Whether an array can be read in place. rust-numpy checks the byte order,
/// but would misread a stride that is not a whole number of elements.
fn is_aligned<T: Element, D: numpy::ndarray::Dimension>(array: &Bound<'_, PyArray<T, D>>) -> bool {
    array.data().is_aligned() && array.strides().iter().all(|s| s % size_of::<T>() as isize == 0)
}

fn vector<'a, T: Element>(object: &'a Bound<'_, PyAny>) -> Option<ArrayView1<'a, T>> {
    let array = object.cast::<PyArray1<T>>().ok().filter(|array| is_aligned(array))?;
    // SAFETY: the array outlives the view, and nothing here writes to it. As with numpy's own
    // loops, a caller that writes to it during the call gets no defined result. No unchecked
    // index comes from its values.
    Some(unsafe { array.as_array() })
}

fn matrix<'a, T: Element>(object: &'a Bound<'_, PyAny>) -> Option<ArrayView2<'a, T>> {
    let array = object.cast::<PyArray2<T>>().ok().filter(|array| is_aligned(array))?;
    // SAFETY: as in `vector`.
    Some(unsafe { array.as_array() })
}

fn indices<'a>(object: &'a Bound<'_, PyAny>) -> Option<Indices<'a>> {
    let narrow = vector(object).and_then(|view| view.to_slice()).map(Indices::I32);
    narrow.or_else(|| vector(object)?.to_slice().map(Indices::I64))
}

/// An array of one or two axes, the bits of one as `(array, is_bfloat16)`, or a CSR matrix as
/// `(data, indices, indptr, width)`.
pub struct Matrix<'py> {
    values: Bound<'py, PyAny>,
    sparse: Option<(Bound<'py, PyAny>, Bound<'py, PyAny>, usize)>,
    half: Option<HalfFormat>,
}

impl<'py> FromPyObject<'_, 'py> for Matrix<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let Ok(parts) = object.cast::<PyTuple>() else {
            return Ok(Self { values: object.to_owned(), sparse: None, half: None });
        };
        if parts.len() == 2 {
            let (values, is_bfloat) = object.extract()?;
            let format = if is_bfloat { HalfFormat::Bfloat16 } else { HalfFormat::Float16 };
            return Ok(Self { values, sparse: None, half: Some(format) });
        }
        let (values, columns, starts, width) = object.extract()?;
        Ok(Self { values, sparse: Some((columns, starts, width)), half: None })
    }
}

impl Matrix<'_> {
    /// The rows and their number, if they hold `T` and can be read in place. One axis
    /// is one row and no number, so that results have no row axis either.
    pub fn borrow<T: Element + Copy>(
        &self,
        logits: bool,
    ) -> Option<(Scores<'_, T>, Option<usize>)> {
        if let Some((columns, starts, width)) = &self.sparse {
            let (values, width) = (vector(&self.values)?.to_slice()?, *width);
            let csr = Csr { width, starts: indices(starts)?, columns: indices(columns)?, values };
            return Some((Scores::Sparse(csr), Some(csr.rows())));
        }
        if let Some(format) = self.half {
            let (bits, count) = self.dense()?;
            return Some((Scores::Half { bits, format, logits }, count));
        }
        let (view, count) = self.dense()?;
        Some((if logits { Scores::Logits(view) } else { Scores::Proba(view) }, count))
    }

    fn dense<T: Element>(&self) -> Option<(ArrayView2<'_, T>, Option<usize>)> {
        let row = vector(&self.values).map(|row| (row.insert_axis(Axis(0)), None));
        row.or_else(|| matrix(&self.values).map(|view| (view, Some(view.nrows()))))
    }
}

/// Evaluates `$body` on what [`Matrix::borrow`] gives, in the matrix's own precision.
macro_rules! with_scores {
    ($matrix:expr, $logits:expr, |$scores:ident, $count:ident| $body:expr) => {
        if let Some(($scores, $count)) = $matrix.borrow::<f32>($logits) {
            $body
        } else if let Some(($scores, $count)) = $matrix.borrow::<f64>($logits) {
            $body
        } else {
            Err($crate::errors::unreadable())
        }
    };
}
pub(crate) use with_scores;

/// A new array that Python has not seen yet, so that Rust may write to it.
struct Fresh<'py, T>(Bound<'py, PyArrayDyn<T>>);

impl<'py, T: Element> Fresh<'py, T> {
    /// Zeros of shape `(rows, width)`, less the axes that are `None`. Unlike
    /// `PyArray::zeros`, it raises `MemoryError` where that would panic.
    fn zeros(py: Python<'py>, rows: Option<usize>, width: Option<usize>) -> PyResult<Self> {
        let (mut shape, mut axes) = ([0; 2], 0);
        for len in [rows, width].into_iter().flatten() {
            shape[axes] = len as npy_intp;
            axes += 1;
        }
        let dtype = T::get_dtype(py).into_dtype_ptr();
        // SAFETY: `shape` holds `axes` lengths. numpy takes over `dtype`, and
        // returns a new array of it, or null with an exception set.
        unsafe {
            let array = PY_ARRAY_API.PyArray_Zeros(py, axes as _, shape.as_mut_ptr(), dtype, 0);
            Ok(Self(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked()))
        }
    }

    fn values(&mut self) -> &mut [T] {
        // SAFETY: `self` holds the only reference to the array.
        unsafe { self.0.as_slice_mut() }.expect("a new array is contiguous")
    }

    fn finish(self) -> Bound<'py, PyAny> {
        self.0.into_any()
    }
}

/// One number per row: an array, or a float for a single row.
enum PerRow<'py> {
    Batch(Fresh<'py, f64>),
    Single([f64; 1]),
}

impl<'py> PerRow<'py> {
    fn zeros(py: Python<'py>, rows: Option<usize>) -> PyResult<Self> {
        rows.map_or(Ok(Self::Single([0.0])), |_| Fresh::zeros(py, rows, None).map(Self::Batch))
    }

    fn values(&mut self) -> &mut [f64] {
        match self {
            Self::Batch(array) => array.values(),
            Self::Single(value) => value,
        }
    }

    fn finish(self, py: Python<'py>) -> Bound<'py, PyAny> {
        match self {
            Self::Batch(array) => array.finish(),
            Self::Single([value]) => PyFloat::new(py, value).into_any(),
        }
    }
}

/// Makes an array as [`Fresh::zeros`] does, and has `fill` write it without the GIL.
pub fn table<'py, T: Element>(
    py: Python<'py>,
    rows: Option<usize>,
    width: Option<usize>,
    fill: impl FnOnce(&mut [T]) -> PyResult<()> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let mut table = Fresh::zeros(py, rows, width)?;
    let out = table.values();
    detached(py, || fill(out))?;
    Ok(table.finish())
}

/// What a call that picks may return: nothing, or the numbers of some rows.
pub trait Flagged: Send {
    fn rows(&self) -> &[usize] {
        &[]
    }
}

impl Flagged for () {}

impl Flagged for Vec<usize> {
    fn rows(&self) -> &[usize] {
        self
    }
}

/// Has `fill` answer for `rows` rows without the GIL. Returns `(nodes, probabilities, depths)`,
/// which for a single row are numbers.
pub fn deepest<'py>(
    py: Python<'py>,
    rows: Option<usize>,
    fill: impl FnOnce(&mut [Deepest]) -> PyResult<()> + Send,
) -> PyResult<Bound<'py, PyTuple>> {
    let Some(count) = rows else {
        let mut one = [Deepest::ROOT];
        detached(py, || fill(&mut one))?;
        return (one[0].node, one[0].probability, one[0].depth).into_pyobject(py);
    };
    let mut all = vec![Deepest::ROOT; count];
    detached(py, || fill(&mut all))?;
    let nodes = PyArray1::from_iter(py, all.iter().map(|sure| i64::from(sure.node)));
    let probabilities = PyArray1::from_iter(py, all.iter().map(|sure| sure.probability));
    let depths = PyArray1::from_iter(py, all.iter().map(|sure| sure.depth as i64));
    (nodes, probabilities, depths).into_pyobject(py)
}

/// Makes arrays for `k` picks in each of `rows` rows and has `fill` write them
/// without the GIL. Returns `(indices, probabilities, rewards, expected_loss)`,
/// and then the gaps unless the picks are `optimal`, which makes them all 0. If `fill`
/// returns some rows, they come last, after the gaps or `None`.
pub fn picks<'py, R: Flagged>(
    py: Python<'py>,
    rows: Option<usize>,
    k: usize,
    optimal: bool,
    fill: impl FnOnce(PicksMut<'_>) -> PyResult<R> + Send,
) -> PyResult<Bound<'py, PyTuple>> {
    let mut columns = Fresh::zeros(py, rows, Some(k))?;
    let mut probabilities = Fresh::zeros(py, rows, Some(k))?;
    let mut rewards = Fresh::zeros(py, rows, Some(k))?;
    let mut losses = PerRow::zeros(py, rows)?;
    let mut gaps = if optimal { None } else { Some(PerRow::zeros(py, rows)?) };
    let out = PicksMut {
        k,
        columns: columns.values(),
        probabilities: probabilities.values(),
        rewards: rewards.values(),
        expected_loss: losses.values(),
        gaps: gaps.as_mut().map_or(&mut [], PerRow::values),
    };
    let flagged = detached(py, || fill(out))?;
    let (columns, losses) = (columns.finish(), losses.finish(py));
    let (probabilities, rewards) = (probabilities.finish(), rewards.finish());
    match gaps.map(|gaps| gaps.finish(py)) {
        gaps if !flagged.rows().is_empty() => {
            (columns, probabilities, rewards, losses, gaps, flagged.rows()).into_pyobject(py)
        }
        None => PyTuple::new(py, [columns, probabilities, rewards, losses]),
        Some(gaps) => PyTuple::new(py, [columns, probabilities, rewards, losses, gaps]),
    }
}
