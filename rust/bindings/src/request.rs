//! A request that Python has checked.

use std::num::NonZeroUsize;

use hitopk_core::Method;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pyclass(frozen, module = "hitopk._core")]
pub struct Request(pub hitopk_core::Request);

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
        Ok(Self(request))
    }
}
