//! Core errors as Python exceptions.

use hitopk_core::Error;
use pyo3::exceptions::{PyTypeError, PyValueError};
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
