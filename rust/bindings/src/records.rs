//! Borrows strings, dicts and lists of them as a model's rows.

use hitopk_core::serving::{MOST_TEXT_BYTES, Value};
use numpy::PyReadonlyArray2;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

/// What one row may be for a model.
pub struct Shape {
    /// Whether a string, which it may be if the model reads one text and nothing else.
    pub text: bool,
    /// The keys to read from a dict, if the inputs have names.
    pub keys: Option<Vec<Py<PyAny>>>,
    /// Whether Python must read it first, to add its vector or to find its scores' classes.
    pub indirect: bool,
}

/// The cells of some rows. They are held here, so that they outlive any change
/// that another thread makes to their list or dict.
pub struct Records<'py> {
    cells: Vec<Bound<'py, PyAny>>,
    /// Whether they came as one row, so that results have no row axis.
    pub single: bool,
    vectors: Option<PyReadonlyArray2<'py, f32>>,
}

impl<'py> Records<'py> {
    /// Takes a row, a list of rows, or the `(cells, single, vectors)` that Python makes
    /// of any other input.
    pub fn gather(rows: &Bound<'py, PyAny>, shape: &Shape) -> Option<Self> {
        if let Ok(parts) = rows.cast::<PyTuple>() {
            return (parts.len() == 3)
                .then(|| parts.extract().ok())?
                .map(|(cells, single, vectors)| Self { cells, single, vectors });
        }
        if shape.indirect {
            return None;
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
        Some(Self { cells, single: list.is_none(), vectors: None })
    }

    /// The cells as values, unless one is of a type that Python must convert first.
    pub fn values(&self) -> Option<Vec<Value<'_>>> {
        let Some(vectors) = self.vectors.as_ref().map(PyReadonlyArray2::as_array) else {
            return self.cells.iter().map(borrow).collect();
        };
        let mut values = Vec::with_capacity(self.cells.len() + vectors.len());
        let width = self.cells.len().div_ceil(vectors.nrows().max(1)).max(1);
        for (cells, vector) in self.cells.chunks(width).zip(vectors.rows()) {
            for cell in cells {
                values.push(borrow(cell)?);
            }
            values.extend(vector.as_slice()?.iter().map(|&number| Value::Float(number.into())));
        }
        Some(values)
    }
}

pub fn borrow<'a>(cell: &'a Bound<'_, PyAny>) -> Option<Value<'a>> {
    if let Ok(text) = cell.cast::<PyString>() {
        // Python refuses a text that is far too long, and spares its copy in UTF-8.
        (text.len().ok()? <= MOST_TEXT_BYTES).then(|| text.to_str().ok())?.map(Value::Text)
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
