//! Borrows strings, dicts and lists of them as a model's rows.

use hitopk_core::serving::Value;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

/// What one row may be for a model.
pub struct Shape {
    /// Whether a string, which it may be if the model reads one text and nothing else.
    pub text: bool,
    /// The keys to read from a dict, if the inputs have names.
    pub keys: Option<Vec<Py<PyAny>>>,
}

/// The cells of some rows. They are held here, so that they outlive any change
/// that another thread makes to their list or dict.
pub struct Records<'py> {
    cells: Vec<Bound<'py, PyAny>>,
    /// Whether they came as one row, so that results have no row axis.
    pub single: bool,
}

impl<'py> Records<'py> {
    /// Takes a row, a list of rows, or the pair `(cells, single)` that Python makes
    /// of any other input.
    pub fn gather(rows: &Bound<'py, PyAny>, shape: &Shape) -> Option<Self> {
        if let Ok(pair) = rows.cast::<PyTuple>() {
            return (pair.len() == 2)
                .then(|| pair.extract().ok())?
                .map(|(cells, single)| Self { cells, single });
        }
        let mut cells = vec![];
        let mut take = |row: Bound<'py, PyAny>| {
            if shape.text && row.is_instance_of::<PyString>() {
                cells.push(row);
                return Some(());
            }
            let row = row.cast_exact::<PyDict>().ok()?;
            for key in shape.keys.as_ref()? {
                cells.push(row.get_item(key).ok()??);
            }
            Some(())
        };
        let list = rows.cast::<PyList>().ok();
        match list {
            Some(list) => list.iter().try_for_each(take)?,
            None => take(rows.clone())?,
        }
        Some(Self { cells, single: list.is_none() })
    }

    /// The cells as values, unless one is of a type that Python must convert first.
    pub fn values(&self) -> Option<Vec<Value<'_>>> {
        self.cells.iter().map(borrow).collect()
    }
}

fn borrow<'a>(cell: &'a Bound<'_, PyAny>) -> Option<Value<'a>> {
    if let Ok(text) = cell.cast::<PyString>() {
        text.to_str().ok().map(Value::Text)
    } else if let Ok(number) = cell.cast::<PyFloat>() {
        Some(Value::Float(number.value()))
    } else if cell.is_instance_of::<PyInt>() {
        cell.extract::<i64>().map(i128::from).or_else(|_| cell.extract()).ok().map(Value::Int)
    } else {
        cell.is_none().then_some(Value::None)
    }
}

pub fn to_tuple<'py, 'a>(
    py: Python<'py>,
    values: impl Iterator<Item = Value<'a>>,
) -> PyResult<Bound<'py, PyTuple>> {
    let objects = values.map(|value| match value {
        Value::None => Ok(py.None()),
        Value::Text(text) => text.into_py_any(py),
        Value::Int(number) => number.into_py_any(py),
        Value::Float(number) => number.into_py_any(py),
    });
    PyTuple::new(py, objects.collect::<PyResult<Vec<_>>>()?)
}
