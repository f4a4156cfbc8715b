//! The calibrator.

use std::num::NonZeroUsize;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{self, Matrix, with_scores};
use crate::errors::to_python;
use crate::request::Request;
use crate::taxonomy::Weights;

#[pyclass(frozen, module = "hitopk._core")]
pub struct Calibration(hitopk_core::Calibration);

#[pymethods]
impl Calibration {
    #[new]
    fn new(
        log: bool,
        probabilities: bool,
        centres: Vec<f64>,
        unit: f64,
        coefficients: Vec<f64>,
        temperature: f64,
        unlisted_loss: f64,
    ) -> Self {
        Self(hitopk_core::Calibration {
            log,
            probabilities,
            centres,
            unit,
            coefficients,
            temperature,
            unlisted_loss,
        })
    }
}

#[pyclass(frozen, module = "hitopk._core")]
pub struct Calibrator(hitopk_core::Calibrator);

#[pymethods]
impl Calibrator {
    #[new]
    fn new(weights: &Weights, classes: Vec<u32>, levels: Vec<Vec<u32>>) -> PyResult<Self> {
        let Weights { taxonomy, weights } = weights;
        let calibrator = hitopk_core::Calibrator::new(taxonomy.clone(), weights, &classes, &levels);
        calibrator.map(Self).map_err(to_python)
    }

    fn features<'py>(
        &self,
        py: Python<'py>,
        rows: Matrix<'py>,
        calibration: &Calibration,
        columns: PyReadonlyArray2<'py, i64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let columns = columns.as_array();
        let width = Some(columns.ncols() * self.0.feature_count());
        with_scores!(rows, true, |scores, count| {
            arrays::table(py, count, width, |out| {
                self.0.features(&calibration.0, scores, columns, out).map_err(to_python)
            })
        })
    }

    fn proba<'py>(
        &self,
        py: Python<'py>,
        rows: Matrix<'py>,
        calibration: &Calibration,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let width = Some(self.0.decoder().classes().len());
        with_scores!(rows, true, |scores, count| {
            arrays::table(py, count, width, |out| {
                self.0.proba(&calibration.0, scores, threads, out).map_err(to_python)
            })
        })
    }

    fn topk<'py>(
        &self,
        py: Python<'py>,
        rows: Matrix<'py>,
        calibration: &Calibration,
        request: &Request,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (calibration, request) = (&calibration.0, request.get());
        let k = request.k.min(self.0.decoder().classes().len());
        let optimal = self.0.is_optimal(calibration, request.method);
        with_scores!(rows, true, |scores, count| {
            arrays::picks(py, count, k, optimal, |out| {
                self.0.topk(calibration, scores, request, out).map_err(to_python)
            })
        })
    }
}
