//! The decoder. Each method returns `None` for input that it cannot read in
//! place, which Python then converts: so good input is checked only once.

use std::num::NonZeroUsize;

use hitopk_core::{Method, Options};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{self, Fresh, Rows, SparseIndex};
use crate::errors::to_python;
use crate::taxonomy::Weights;

#[pyclass(frozen, module = "hitopk._core")]
pub struct Decoder(hitopk_core::Decoder);

/// Evaluates `$body` with `$rows` borrowed in the precision of `$values`.
macro_rules! with_rows {
    ($values:expr, $sparse:expr, $logits:expr, |$rows:ident| $body:expr) => {
        if let Some($rows) = Rows::<f32>::borrow($values, $sparse.as_ref(), $logits) {
            $body.map(Some)
        } else if let Some($rows) = Rows::<f64>::borrow($values, $sparse.as_ref(), $logits) {
            $body.map(Some)
        } else {
            Ok(None)
        }
    };
}

#[pymethods]
impl Decoder {
    #[new]
    fn new(py: Python<'_>, weights: &Weights, classes: Vec<u32>) -> PyResult<Self> {
        let Weights { taxonomy, weights } = weights;
        let decoder = py.detach(|| hitopk_core::Decoder::new(taxonomy.clone(), weights, &classes));
        decoder.map(Self).map_err(to_python)
    }

    #[allow(clippy::too_many_arguments, reason = "positional arguments are the fastest to pass")]
    fn topk<'py>(
        &self,
        values: &Bound<'py, PyAny>,
        sparse: Option<SparseIndex<'py>>,
        logits: bool,
        threads: Option<NonZeroUsize>,
        k: usize,
        method: usize,
        min_reward: f64,
    ) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let method = [Method::Kh, Method::HOnly, Method::KOnly][method];
        let options = Options { method, min_reward, threads };
        with_rows!(values, sparse, logits, |rows| {
            arrays::picks(values.py(), rows.count(), k, self.0.is_optimal(method), |out| {
                self.0.topk(rows.scores, options, out).map_err(to_python)
            })
        })
    }

    fn rewards<'py>(
        &self,
        values: &Bound<'py, PyAny>,
        sparse: Option<SparseIndex<'py>>,
        logits: bool,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let width = self.0.classes().len();
        with_rows!(values, sparse, logits, |rows| {
            table(values.py(), rows.count(), width, |out| self.0.rewards(rows.scores, threads, out))
        })
    }

    fn node_proba<'py>(
        &self,
        values: &Bound<'py, PyAny>,
        sparse: Option<SparseIndex<'py>>,
        logits: bool,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let width = self.0.taxonomy().node_count() - 1;
        with_rows!(values, sparse, logits, |rows| {
            table(values.py(), rows.count(), width, |out| {
                self.0.node_proba(rows.scores, threads, out)
            })
        })
    }
}

fn table<'py>(
    py: Python<'py>,
    rows: Option<usize>,
    width: usize,
    fill: impl FnOnce(&mut [f64]) -> hitopk_core::Result<()> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let mut table = Fresh::zeros(py, rows, Some(width))?;
    let out = table.values();
    py.detach(|| fill(out)).map_err(to_python)?;
    Ok(table.finish())
}
