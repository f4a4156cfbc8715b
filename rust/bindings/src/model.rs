//! A compiled model. As with the decoder, a method returns `None` for input that
//! it cannot read in place, which Python then converts.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use hitopk_core::serving::{self, Error, Kind, Loss};
use hitopk_core::{Method, Options, Scores};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{self, Fresh, Rows, SparseIndex};
use crate::records::{Records, Shape, to_tuple};

#[pyclass(frozen, module = "hitopk._core")]
pub struct Model {
    model: serving::Model,
    shape: Shape,
}

/// Evaluates `$body` with `$rows` borrowed from `$input`. `$count` is their number,
/// or `None` for a single one.
macro_rules! with_rows {
    ($self:expr, $input:expr, $sparse:expr, |$rows:ident, $count:ident| $body:expr) => {{
        macro_rules! run {
            ($borrowed:expr, $single:expr) => {{
                let $rows = $borrowed;
                let count = $self.model.inputs().count_rows($rows).map_err(to_python)?;
                let $count = (!$single).then_some(count);
                $body.map(Some)
            }};
        }
        if let Some(records) = Records::gather($input, &$self.shape) {
            let Some(values) = records.values() else { return Ok(None) };
            run!(serving::Rows::values(&values), records.single)
        } else if let Some(array) = Rows::<f64>::borrow($input, $sparse.as_ref(), false) {
            run!(features(array.scores), array.single)
        } else if let Some(array) = Rows::<f32>::borrow($input, $sparse.as_ref(), false) {
            run!(features(array.scores), array.single)
        } else {
            Ok(None)
        }
    }};
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, contents: &[u8]) -> PyResult<Self> {
        let model = py.detach(|| serving::Model::from_bytes(contents.into())).map_err(to_python)?;
        let names = model.inputs().names().map(|names| to_tuple(py, names.iter())).transpose()?;
        let keys = names.map(|names| names.iter().map(Bound::unbind).collect());
        Ok(Self { shape: Shape { text: model.inputs().kinds() == [Kind::Text], keys }, model })
    }

    fn contents(&self) -> &[u8] {
        self.model.as_bytes()
    }

    /// The fields of Python's `Outline`.
    fn outline(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let outline = self.model.outline();
        let names = to_tuple(py, outline.names.iter())?;
        let labels = to_tuple(py, outline.labels.iter())?;
        let edges = PyTuple::new(py, &outline.edges)?;
        (names, labels, edges, PyTuple::new(py, &outline.classes)?, &outline.sep).into_py_any(py)
    }

    /// `(costs, weights)`, one of them `None`.
    fn loss(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        match &self.model.outline().loss {
            Loss::Costs(costs) => (PyTuple::new(py, costs)?, py.None()).into_py_any(py),
            Loss::Weights(weights) => (py.None(), PyTuple::new(py, weights)?).into_py_any(py),
        }
    }

    /// `(labels, dtype)`.
    fn classes<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyTuple>, Option<&str>)> {
        Ok((to_tuple(py, self.model.classes().iter())?, self.model.label_dtype()))
    }

    /// `(width, positions, names, kinds)`.
    fn inputs(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let inputs = self.model.inputs();
        let names = self.shape.keys.as_ref().map(|keys| PyTuple::new(py, keys)).transpose()?;
        let kinds = inputs.kinds().iter().map(|kind| match kind {
            Kind::Text => pyo3::intern!(py, "text"),
            Kind::Category => pyo3::intern!(py, "category"),
            Kind::Number => pyo3::intern!(py, "number"),
        });
        (inputs.width(), inputs.positions(), names, kinds.collect::<Vec<_>>()).into_py_any(py)
    }

    fn metadata(&self) -> &BTreeMap<String, String> {
        self.model.metadata()
    }

    fn gate_count(&self) -> usize {
        self.model.gate_count()
    }

    fn defers_loss(&self) -> bool {
        self.model.defers_loss()
    }

    #[allow(clippy::too_many_arguments, reason = "positional arguments are the fastest to pass")]
    fn topk<'py>(
        &self,
        input: &Bound<'py, PyAny>,
        sparse: Option<SparseIndex<'py>>,
        threads: Option<NonZeroUsize>,
        k: usize,
        method: usize,
        min_reward: f64,
        exhaustive: bool,
    ) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let method = [Method::Kh, Method::HOnly, Method::KOnly][method];
        let options = Options { method, min_reward, threads };
        with_rows!(self, input, sparse, |rows, count| {
            let run =
                if exhaustive { serving::Model::topk_exhaustive } else { serving::Model::topk };
            arrays::picks(input.py(), count, k, self.model.decoder().is_optimal(method), |out| {
                run(&self.model, rows, options, out).map_err(to_python)
            })
        })
    }

    fn proba<'py>(
        &self,
        input: &Bound<'py, PyAny>,
        sparse: Option<SparseIndex<'py>>,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let width = Some(self.model.classes().len());
        with_rows!(self, input, sparse, |rows, count| {
            fill(Fresh::zeros(input.py(), count, width)?, input.py(), |out| {
                self.model.proba(rows, threads, out)
            })
        })
    }

    fn gates_opened<'py>(
        &self,
        input: &Bound<'py, PyAny>,
        sparse: Option<SparseIndex<'py>>,
        k: usize,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        with_rows!(self, input, sparse, |rows, count| {
            fill(Fresh::zeros(input.py(), count, None)?, input.py(), |out| {
                self.model.gates_opened(rows, k, out)
            })
        })
    }
}

/// Takes a borrowed array for what it is here: features, not scores.
fn features<T>(array: Scores<'_, T>) -> serving::Rows<'_, T> {
    match array {
        Scores::Proba(view) | Scores::Logits(view) => serving::Rows::Dense(view),
        Scores::Sparse(csr) => serving::Rows::Sparse(csr),
    }
}

fn fill<'py>(
    mut array: Fresh<'py, f64>,
    py: Python<'py>,
    write: impl FnOnce(&mut [f64]) -> serving::Result<()> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let out = array.values();
    py.detach(|| write(out)).map_err(to_python)?;
    Ok(array.finish())
}

fn to_python(error: Error) -> PyErr {
    match error {
        Error::WrongType { .. } => PyTypeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
