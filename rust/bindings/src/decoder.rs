//! The decoder.

use std::num::NonZeroUsize;

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{self, Matrix, with_scores};
use crate::errors::{detached, to_python};
use crate::request::Request;
use crate::taxonomy::Weights;

#[pyclass(frozen, module = "hitopk._core")]
pub struct Decoder(hitopk_core::Decoder);

#[pymethods]
impl Decoder {
    #[new]
    fn new(py: Python<'_>, weights: &Weights, classes: Vec<u32>) -> PyResult<Self> {
        let Weights { taxonomy, weights } = weights;
        detached(py, || {
            let decoder = hitopk_core::Decoder::new(taxonomy.clone(), weights, &classes);
            decoder.map(Self).map_err(to_python)
        })
    }

    fn topk<'py>(
        &self,
        py: Python<'py>,
        rows: Matrix<'py>,
        logits: bool,
        request: &Request,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let request = request.get();
        let (k, optimal) =
            (request.k.min(self.0.classes().len()), self.0.is_optimal(request.method));
        with_scores!(rows, logits, |scores, count| {
            arrays::picks(py, count, k, optimal, |out| {
                self.0.topk(scores, request, out).map_err(to_python)
            })
        })
    }

    fn deepest<'py>(
        &self,
        py: Python<'py>,
        rows: Matrix<'py>,
        logits: bool,
        request: &Request,
        confidence: f64,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let hitopk_core::Request { scope, threads, .. } = request.get();
        with_scores!(rows, logits, |scores, count| {
            arrays::deepest(py, count, |out| {
                self.0.deepest(scores, confidence, scope, threads, out).map_err(to_python)
            })
        })
    }

    fn rewards<'py>(
        &self,
        py: Python<'py>,
        rows: Matrix<'py>,
        logits: bool,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let width = Some(self.0.classes().len());
        with_scores!(rows, logits, |scores, count| {
            arrays::table(py, count, width, |out| {
                self.0.rewards(scores, threads, out).map_err(to_python)
            })
        })
    }

    fn node_proba<'py>(
        &self,
        py: Python<'py>,
        rows: Matrix<'py>,
        logits: bool,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let width = Some(self.0.taxonomy().node_count() - 1);
        with_scores!(rows, logits, |scores, count| {
            arrays::table(py, count, width, |out| {
                self.0.node_proba(scores, threads, out).map_err(to_python)
            })
        })
    }
}
