//! A compiled model.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use hitopk_core::Scores;
use hitopk_core::serving::{self, EncoderSource, Error, Kind, Loss};
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyMemoryError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyTuple;

use crate::arrays::{self, Matrix, with_scores};
use crate::errors::{detached, unreadable};
use crate::records::{Records, Shape, to_tuple};
use crate::request::Request;

#[pyclass(frozen, module = "hitopk._core")]
pub struct Model {
    model: serving::Model,
    shape: Shape,
}

/// Evaluates `$body` with `$rows` borrowed from `$input`. `$count` is their number,
/// or `None` for a single one.
macro_rules! with_rows {
    ($self:expr, $input:expr, |$rows:ident, $count:ident| $body:expr) => {
        if let Some(records) = Records::gather($input, &$self.shape) {
            let values = records.values().ok_or_else(unreadable)?;
            let $rows = serving::Rows::values(&values);
            let count = $self.model.inputs().count_rows($rows).map_err(to_python)?;
            let $count = (!records.single).then_some(count);
            $body
        } else {
            let matrix: Matrix = $input.extract()?;
            with_scores!(matrix, false, |scores, $count| {
                let $rows = features(scores).ok_or_else(unreadable)?;
                $body
            })
        }
    };
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, contents: PyBackedBytes) -> PyResult<Self> {
        let model =
            detached(py, || serving::Model::from_shared(Arc::new(contents)).map_err(to_python))?;
        let names = model.inputs().names().map(|names| to_tuple(py, names.iter())).transpose()?;
        let keys = names.map(|names| names.iter().map(Bound::unbind).collect());
        let text = model.inputs().kinds() == [Kind::Text];
        let indirect = model.inputs().encoder().is_some() || model.reads_scores();
        Ok(Self { shape: Shape { text, keys, indirect }, model })
    }

    /// The state of Python's `Taxonomy`.
    fn taxonomy(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let taxonomy = self.model.taxonomy();
        let names = to_tuple(py, taxonomy.names.iter())?;
        let labels = to_tuple(py, taxonomy.labels.iter())?;
        let edges = PyTuple::new(py, &taxonomy.edges)?;
        (names, labels, edges, PyTuple::new(py, &taxonomy.classes)?, &taxonomy.sep).into_py_any(py)
    }

    /// `(costs, weights)`, one of them `None`.
    fn loss(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        match &self.model.taxonomy().loss {
            Loss::Costs(costs) => (PyTuple::new(py, costs)?, py.None()).into_py_any(py),
            Loss::Weights(weights) => (py.None(), PyTuple::new(py, weights)?).into_py_any(py),
        }
    }

    /// `(labels, dtype)`.
    fn classes<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyTuple>, Option<&str>)> {
        Ok((to_tuple(py, self.model.classes().iter())?, self.model.label_dtype()))
    }

    fn class_nodes(&self) -> Vec<u32> {
        self.model.decoder().classes().to_vec()
    }

    /// `(width, positions, names, kinds, cleaned)`.
    fn inputs(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let inputs = self.model.inputs();
        let names = self.shape.keys.as_ref().map(|keys| PyTuple::new(py, keys)).transpose()?;
        let kinds = inputs.kinds().iter().map(|kind| match kind {
            Kind::Text => pyo3::intern!(py, "text"),
            Kind::Category => pyo3::intern!(py, "category"),
            Kind::Number => pyo3::intern!(py, "number"),
        });
        let kinds: Vec<_> = kinds.collect();
        (inputs.width(), inputs.positions(), names, kinds, inputs.are_cleaned()).into_py_any(py)
    }

    fn knows_category(&self, input: usize, text: &str) -> bool {
        self.model.knows_category(input, serving::Value::Text(text))
    }

    fn has_numeric_categories(&self, input: usize) -> bool {
        self.model.has_numeric_categories(input)
    }

    fn is_calibrated(&self) -> bool {
        self.model.calibration().is_some()
    }

    /// Where the rows are scores, whether those are probabilities.
    fn reads_probabilities(&self) -> Option<bool> {
        self.model.calibration().filter(|_| self.model.reads_scores()).map(|c| c.probabilities)
    }

    /// The fields of Python's `Fingerprint`, if there is an encoder.
    fn fingerprint(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let fields = self.model.inputs().encoder().map(|encoder| {
            let source = match encoder.source() {
                EncoderSource::Hub => "hub",
                EncoderSource::Folder => "folder",
                _ => "object",
            };
            let (texts, vectors): (Vec<_>, Vec<_>) = encoder.fingerprint().unzip();
            let (revision, max_length) = (encoder.revision(), encoder.max_length());
            (encoder.name(), source, texts, vectors, revision, max_length, encoder.prompt())
        });
        fields.into_py_any(py)
    }

    fn metadata(&self) -> &BTreeMap<String, String> {
        self.model.metadata()
    }

    fn linear_model_count(&self) -> usize {
        self.model.linear_model_count()
    }

    fn defers_loss(&self) -> bool {
        self.model.defers_loss()
    }

    fn topk<'py>(
        &self,
        input: &Bound<'py, PyAny>,
        request: &Request,
        exhaustive: bool,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (model, request) = (&self.model, request.get());
        let (k, optimal) = (request.k.min(model.classes().len()), model.is_optimal(request.method));
        with_rows!(self, input, |rows, count| {
            arrays::picks(input.py(), count, k, optimal, |out| {
                let flagged = match exhaustive {
                    true => model.topk_exhaustive(rows, request, out).map(|()| vec![]),
                    false => model.topk_flagged(rows, request, out),
                };
                flagged.map_err(to_python)
            })
        })
    }

    fn deepest<'py>(
        &self,
        input: &Bound<'py, PyAny>,
        request: &Request,
        confidence: f64,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let hitopk_core::Request { scope, threads, .. } = request.get();
        with_rows!(self, input, |rows, count| {
            arrays::deepest(input.py(), count, |out| {
                self.model.deepest(rows, confidence, scope, threads, out).map_err(to_python)
            })
        })
    }

    /// `(statuses, nodes, probabilities)`, and whether there was a single row.
    fn decide(&self, input: &Bound<'_, PyAny>, request: &Request) -> PyResult<Py<PyAny>> {
        let (py, hitopk_core::Request { scope, threads, .. }) = (input.py(), request.get());
        let (all, single) = with_rows!(self, input, |rows, count| {
            let mut all = vec![serving::Decision::REVIEW; count.unwrap_or(1)];
            detached(py, || self.model.decide(rows, scope, threads, &mut all).map_err(to_python))?;
            Ok::<_, PyErr>((all, count.is_none()))
        })?;
        let statuses = PyArray1::from_iter(py, all.iter().map(|own| own.status as u8));
        let nodes = PyArray1::from_iter(py, all.iter().map(|own| i64::from(own.node)));
        let probabilities = PyArray1::from_iter(py, all.iter().map(|own| own.probability));
        ((statuses, nodes, probabilities), single).into_py_any(py)
    }

    /// `(position, levels)`, with the fields of each level and of its evidence in tuples.
    fn explain(
        &self,
        input: &Bound<'_, PyAny>,
        request: &Request,
        column: u32,
    ) -> PyResult<Py<PyAny>> {
        let (py, scope) = (input.py(), request.get().scope);
        let found = with_rows!(self, input, |rows, _count| {
            detached(py, || self.model.explain(rows, column, scope).map_err(to_python))
        })?;
        let levels = found.levels.into_iter().map(|level| {
            let evidence = level.evidence.into_iter().map(|e| (e.input, e.word, e.weight));
            let serving::Level { node, probability, conditional, reward, covered_by, .. } = level;
            (node, probability, conditional, reward, covered_by, evidence.collect::<Vec<_>>())
        });
        (found.position, levels.collect::<Vec<_>>()).into_py_any(py)
    }

    fn proba<'py>(
        &self,
        input: &Bound<'py, PyAny>,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let width = Some(self.model.classes().len());
        with_rows!(self, input, |rows, count| {
            arrays::table(input.py(), count, width, |out| {
                self.model.proba(rows, threads, out).map_err(to_python)
            })
        })
    }

    fn describe_rerank<'py>(
        &self,
        shares: PyReadonlyArray2<'py, f64>,
        vectors: PyReadonlyArray2<'py, f32>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, rows) = (shares.py(), shares.as_array().nrows());
        let (shares, vectors) = (shares.as_slice()?, vectors.as_slice()?);
        arrays::table(py, Some(rows), Some(hitopk_core::training::RERANK_WIDTH), |out| {
            self.model.describe_rerank(shares, vectors, out);
            Ok(())
        })
    }

    fn models_opened<'py>(
        &self,
        input: &Bound<'py, PyAny>,
        k: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        with_rows!(self, input, |rows, count| {
            arrays::table(input.py(), count, None, |out| {
                self.model.models_opened(rows, k, out).map_err(to_python)
            })
        })
    }
}

/// Takes a borrowed array for what it is here: features, not scores.
fn features<T>(array: Scores<'_, T>) -> Option<serving::Rows<'_, T>> {
    match array {
        Scores::Proba(view) | Scores::Logits(view) => Some(serving::Rows::Dense(view)),
        Scores::Sparse(csr) => Some(serving::Rows::Sparse(csr)),
        Scores::Half { .. } => None,
    }
}

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::WrongType { .. } => PyTypeError::new_err(error.to_string()),
        Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        Error::Core(error) => crate::errors::to_python(error),
        _ => PyValueError::new_err(error.to_string()),
    }
}
