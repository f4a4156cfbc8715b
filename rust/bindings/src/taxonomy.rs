//! A taxonomy's shape and weights, on node numbers.

use std::sync::Arc;

use hitopk_core::Scorer;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::errors::{detached, to_python};

/// Ctrl-C is heard between blocks of about this many picks.
const PICKS: usize = 1 << 20;

#[pyclass(frozen, module = "hitopk._core")]
pub struct Taxonomy(pub Arc<hitopk_core::Taxonomy>);

#[pymethods]
impl Taxonomy {
    #[new]
    fn new(nodes: usize, edges: Vec<(u32, u32)>) -> PyResult<Self> {
        Ok(Self(hitopk_core::Taxonomy::new(nodes, &edges).map_err(to_python)?.into()))
    }

    #[getter]
    fn depth(&self) -> usize {
        self.0.depth()
    }

    fn top_down(&self) -> Vec<u32> {
        self.0.top_down().to_vec()
    }
}

/// Weights, with the taxonomy that they belong to.
#[pyclass(frozen, module = "hitopk._core")]
pub struct Weights {
    pub taxonomy: Arc<hitopk_core::Taxonomy>,
    pub weights: hitopk_core::Weights,
}

type Outcomes<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i64>>);

#[pymethods]
impl Weights {
    #[staticmethod]
    fn from_costs(taxonomy: &Taxonomy, costs: Vec<f64>) -> PyResult<Self> {
        let weights = hitopk_core::Weights::from_costs(&taxonomy.0, &costs).map_err(to_python)?;
        Ok(Self { taxonomy: taxonomy.0.clone(), weights })
    }

    #[staticmethod]
    fn from_nodes(taxonomy: &Taxonomy, weights: Vec<f64>) -> PyResult<Self> {
        let weights = hitopk_core::Weights::from_nodes(&taxonomy.0, &weights).map_err(to_python)?;
        Ok(Self { taxonomy: taxonomy.0.clone(), weights })
    }

    /// Each row's loss and matched depth. A negative pick is an unused slot.
    fn score<'py>(
        &self,
        py: Python<'py>,
        truths: PyReadonlyArray1<'py, i64>,
        picks: PyReadonlyArray2<'py, i64>,
    ) -> PyResult<Outcomes<'py>> {
        let (truths, picks) = (truths.as_array(), picks.as_array());
        let mut scorer = Scorer::new(&self.taxonomy, &self.weights);
        let (mut found, step) = ((vec![], vec![]), PICKS / (picks.ncols() + 1) + 1);
        let mut rows = truths.iter().zip(picks.rows());
        for _ in 0..truths.len().div_ceil(step) {
            detached(py, || {
                found.extend(rows.by_ref().take(step).map(|(&truth, picks)| {
                    let picks = picks.iter().filter_map(|&v| v.try_into().ok());
                    let outcome = scorer.score(truth as u32, picks);
                    (outcome.loss, outcome.matched_depth as i64)
                }));
                Ok(())
            })?;
            py.check_signals()?;
        }
        Ok((found.0.into_pyarray(py), found.1.into_pyarray(py)))
    }
}
