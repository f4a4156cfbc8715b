//! A request that Python has checked.

use std::num::NonZeroUsize;

use hitopk_core::{Method, Scope};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pyclass(frozen, module = "hitopk._core")]
pub struct Request {
    unscoped: hitopk_core::Request<'static>,
    within: Option<Vec<u32>>,
    exclude: Vec<u32>,
}

impl Request {
    pub fn get(&self) -> hitopk_core::Request<'_> {
        let mut request = self.unscoped;
        request.scope = Scope { within: self.within.as_deref(), exclude: &self.exclude };
        request
    }
}

#[pymethods]
impl Request {
    #[new]
    fn new(
        k: usize,
        method: &str,
        min_reward: f64,
        threads: Option<NonZeroUsize>,
    ) -> PyResult<Self> {
        let mut request = hitopk_core::Request::new(k);
        request.method = match method {
            "kh" => Method::Kh,
            "h_only" => Method::HOnly,
            "k_only" => Method::KOnly,
            _ => return Err(PyValueError::new_err(format!("there is no method {method:?}"))),
        };
        (request.min_reward, request.threads) = (min_reward, threads);
        Ok(Self { unscoped: request, within: None, exclude: vec![] })
    }

    fn scoped(&self, within: Option<Vec<u32>>, exclude: Vec<u32>) -> Self {
        Self { unscoped: self.unscoped, within, exclude }
    }
}
