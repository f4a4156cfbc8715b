//! The default model's trainer, and its features.

use hitopk_core::serving::{self, Value};
use hitopk_core::training::{self, FeatureRows, Matching, NodeProblem};
use numpy::{
    IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::errors::{detached, unreadable};
use crate::{arrays, model, records};

type Array1<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(module = "hitopk._core")]
pub struct NodeFit(training::NodeFit);

/// The fields of [`NodeProblem`] that Python gives, as attributes.
#[derive(FromPyObject)]
struct GivenProblem<'py> {
    rows: PyReadonlyArray1<'py, u32>,
    targets: PyReadonlyArray1<'py, u32>,
    weights: PyReadonlyArray1<'py, f64>,
    strength: f64,
    outputs: usize,
    constant: f32,
    most_columns: usize,
    tolerance: f32,
    most_steps: usize,
    vector_scale: f32,
}

/// `(data, indices, indptr, width)` of a CSR matrix, and each row's vector.
type GivenFeatures<'py> = (
    PyReadonlyArray1<'py, f32>,
    PyReadonlyArray1<'py, i32>,
    PyReadonlyArray1<'py, i64>,
    usize,
    PyReadonlyArray2<'py, f32>,
);

fn borrow<'a>(
    (values, columns, starts, width, vectors): &'a GivenFeatures<'_>,
) -> PyResult<FeatureRows<'a>> {
    let (values, columns, starts) = (values.as_slice()?, columns.as_slice()?, starts.as_slice()?);
    let (vector_size, vectors) = (vectors.shape()[1], vectors.as_slice()?);
    Ok(FeatureRows { width: *width, starts, columns, values, vector_size, vectors })
}

#[pymethods]
impl NodeFit {
    /// `poll` is called now and then. What it or a signal handler raises ends the fit.
    #[new]
    fn new(
        features: GivenFeatures<'_>,
        problem: GivenProblem<'_>,
        mut residuals: PyReadwriteArray2<f32>,
        poll: Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let problem = NodeProblem {
            features: borrow(&features)?,
            rows: problem.rows.as_slice()?,
            targets: problem.targets.as_slice()?,
            weights: problem.weights.as_slice()?,
            strength: problem.strength,
            outputs: problem.outputs,
            constant: problem.constant,
            most_columns: problem.most_columns,
            tolerance: problem.tolerance,
            most_steps: problem.most_steps,
            vector_scale: problem.vector_scale,
        };
        let (py, poll, residuals) = (poll.py(), poll.unbind(), residuals.as_slice_mut()?);
        detached(py, || {
            let mut raised = None;
            let fit = training::NodeFit::new(problem, residuals, &mut || {
                raised =
                    Python::attach(|py| py.check_signals().and_then(|()| poll.call0(py)).err());
                raised.is_none()
            });
            fit.map(Self).ok_or_else(|| raised.expect("a poll has failed"))
        })
    }

    #[getter]
    fn epochs(&self) -> usize {
        self.0.epochs
    }

    #[getter]
    fn gap(&self) -> f64 {
        self.0.gap
    }

    fn set_weights(&mut self, lines: PyReadonlyArray1<'_, f32>) -> PyResult<()> {
        self.0.set_weights(lines.as_slice()?);
        Ok(())
    }

    fn columns<'py>(&self, py: Python<'py>) -> Array1<'py, u32> {
        self.0.columns().into_pyarray(py)
    }

    fn terms<'py>(
        &self,
        features: GivenFeatures<'py>,
        rows: PyReadonlyArray1<'py, u32>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, features, rows) = (rows.py(), borrow(&features)?, rows.as_slice()?);
        arrays::table(py, Some(3 * self.0.outputs), Some(rows.len()), |out| {
            self.0.terms(&features, rows, out);
            Ok(())
        })
    }

    fn combine<'py>(&self, py: Python<'py>, factors: [f32; 3]) -> PyResult<Bound<'py, PyAny>> {
        arrays::table(py, Some(self.0.column_count() + 1), Some(self.0.outputs), |out| {
            self.0.combine(factors, out);
            Ok(())
        })
    }
}

#[pyclass(frozen, module = "hitopk._core")]
pub struct Vectorizer(training::Vectorizer);

fn values<'a>(cells: &'a [Bound<'_, PyAny>]) -> PyResult<Vec<Value<'a>>> {
    cells.iter().map(records::borrow).collect::<Option<_>>().ok_or_else(unreadable)
}

#[pymethods]
impl Vectorizer {
    #[new]
    fn new(contents: &[u8]) -> PyResult<Self> {
        training::Vectorizer::from_bytes(contents.into()).map(Self).map_err(model::to_python)
    }

    /// For each part, given its `(least, most)`: its commonest hashes, and their counts.
    fn count<'py>(
        &self,
        py: Python<'py>,
        cells: Vec<Bound<'py, PyAny>>,
        limits: Vec<(u32, usize)>,
    ) -> PyResult<Vec<(Array1<'py, u64>, Array1<'py, u32>)>> {
        let cells = values(&cells)?;
        let counts = detached(py, || self.0.count(&cells).map_err(model::to_python))?;
        let parts = counts.iter().zip(limits).map(|(counts, (least, most))| {
            let kept = detached(py, || Ok(counts.commonest(least, most)))?
                .ok_or_else(|| PyMemoryError::new_err("the texts' terms do not fit in memory"))?;
            let (hashes, counts): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
            Ok((hashes.into_pyarray(py), counts.into_pyarray(py)))
        });
        parts.collect()
    }

    /// The rows' features, and how many there are.
    fn transform<'py>(
        &self,
        py: Python<'py>,
        cells: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<(Csr<'py>, usize)> {
        let cells = values(&cells)?;
        let rows = detached(py, || self.0.transform(&cells).map_err(model::to_python))?;
        Ok((to_csr(py, rows), self.0.width()))
    }

    fn pieces<'py>(&self, py: Python<'py>, cells: Vec<Bound<'py, PyAny>>) -> PyResult<Csr<'py>> {
        let cells = values(&cells)?;
        Ok(to_csr(py, detached(py, || self.0.pieces(&cells).map_err(model::to_python))?))
    }
}

/// `(data, indices, indptr)` of a CSR matrix.
type Csr<'py> = (Array1<'py, f32>, Array1<'py, i32>, Array1<'py, i64>);

fn to_csr(py: Python<'_>, rows: training::SparseRows) -> Csr<'_> {
    (rows.values.into_pyarray(py), rows.columns.into_pyarray(py), rows.starts.into_pyarray(py))
}

/// The sketch of each row's first `terms` features.
#[pyfunction]
pub fn sketch<'py>(
    py: Python<'py>,
    features: GivenFeatures<'py>,
    terms: u32,
) -> PyResult<Bound<'py, PyAny>> {
    let rows = borrow(&features)?;
    arrays::table(py, Some(rows.starts.len() - 1), Some(training::SKETCH_SIZE), |out| {
        training::sketch_rows(&rows, terms, out);
        Ok(())
    })
}

#[pyfunction]
pub fn hash_terms(py: Python<'_>, terms: Vec<PyBackedStr>) -> Array1<'_, u64> {
    PyArray1::from_iter(py, terms.iter().map(|term| training::hash_term(term.as_bytes())))
}

/// The hashes of categories, in a model whose cells are `cleaned` or in a `OneHotEncoder`.
#[pyfunction]
pub fn hash_categories<'py>(
    py: Python<'py>,
    cells: Vec<Bound<'py, PyAny>>,
    cleaned: bool,
) -> PyResult<Array1<'py, u64>> {
    let matching = if cleaned { Matching::Meaning } else { Matching::Exact };
    Ok(PyArray1::from_iter(py, values(&cells)?.into_iter().map(|x| matching.hash(x))))
}

#[pyfunction]
pub fn tidy(text: &str) -> String {
    serving::tidy(text)
}

#[pyfunction]
pub fn fold(text: &str) -> String {
    training::fold(text)
}
