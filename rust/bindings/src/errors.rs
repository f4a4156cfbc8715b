//! Core errors, panics and signals as Python exceptions.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use hitopk_core::Error;
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    hitopk._core,
    InputError,
    PyValueError,
    "An error whose arguments are a kind and its positions, for Python to put labels to."
);

pyo3::create_exception!(
    hitopk._core,
    Unreadable,
    PyTypeError,
    "Input that cannot be read in place. Python tries that first, so good input is checked once."
);

pub fn unreadable() -> PyErr {
    // Once Python has converted the input, nothing else can be wrong with its form.
    Unreadable::new_err("a sparse matrix needs 1-D data and int32 or int64 indices")
}

/// Has long calls run Python's signal handlers, and keeps panics off standard error. The hook
/// is this extension's own, since it links its own copy of the standard library.
pub fn install_hooks() {
    hitopk_core::IS_INTERRUPTED.get_or_init(|| is_interrupted);
    panic::set_hook(Box::new(|_| {}));
}

thread_local! {
    /// What a signal's handler raised during this thread's call.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

fn is_interrupted() -> bool {
    let raised = RAISED.take().or_else(|| Python::try_attach(|py| py.check_signals().err())?);
    let interrupted = raised.is_some();
    RAISED.set(raised);
    interrupted
}

/// Runs `work` without the GIL. The core reads arrays in place, and more than once, so one that
/// another thread writes to can break what it has checked. That must be an ordinary exception.
pub fn detached<R: Send>(py: Python<'_>, work: impl FnOnce() -> PyResult<R> + Send) -> PyResult<R> {
    let outcome = py.detach(|| panic::catch_unwind(AssertUnwindSafe(work)));
    RAISED.take().map_or(Ok(()), Err)?;
    outcome.unwrap_or_else(|cause| {
        let text = cause.downcast_ref::<String>().map(String::as_str);
        let text = text.or(cause.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(PyRuntimeError::new_err(format!(
            "an array changed while it was being read. If nothing else writes to it, this is a bug \
             in hitopk: {text}"
        )))
    })
}

/// Errors about a node or a column go up as data; the rest are complete as text.
pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Cycle { node } => InputError::new_err(("cycle", node)),
        Error::RepeatedClass { first, second } => InputError::new_err(("repeated", first, second)),
        Error::BadProbability { row, column, value } => {
            InputError::new_err(("probability", row, column, value))
        }
        Error::BadLogit { row, column, value } => {
            InputError::new_err(("logit", row, column, value))
        }
        Error::ColumnCount { given, .. } => InputError::new_err(("columns", given)),
        other => PyValueError::new_err(other.to_string()),
    }
}
