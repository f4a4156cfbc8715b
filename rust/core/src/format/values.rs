//! Labels, names and table cells: plain values that keep their types.

use std::collections::HashSet;
use std::fmt;

use super::error::{Error, Result, ensure};
use super::file::{File, Starts};

/// A label, or one cell of a table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// Python's `None`. In a row, this and a NaN mark a missing value.
    None,
    /// A string.
    Text(&'a str),
    /// A whole number. As a category, it equals the float of the same value.
    Int(i128),
    /// A real number.
    Float(f64),
}

impl Value<'_> {
    /// Whether this is `None` or NaN.
    pub(crate) fn is_missing(self) -> bool {
        matches!(self, Self::None) || matches!(self, Self::Float(number) if number.is_nan())
    }

    /// The value as an error shows it: quoted if it is text, and cut short.
    pub(crate) fn quoted(self) -> String {
        match self {
            Self::Text(text) => match text.char_indices().nth(60) {
                Some((end, _)) => format!("'{}...'", text[..end].escape_debug()),
                None => format!("'{}'", text.escape_debug()),
            },
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.pad("None"),
            Self::Text(text) => f.pad(text),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => fmt::Debug::fmt(number, f),
        }
    }
}

/// Strings, stored end to end.
#[derive(Debug)]
pub struct Strings {
    pub(crate) text: String,
    pub(crate) starts: Starts,
}

impl Strings {
    pub(crate) fn read(file: &File<'_>, name: &str) -> Result<Self> {
        let text = String::from_utf8(file.vector(&format!("{name}.text"))?)
            .map_err(|_| Error::Invalid(format!("'{name}.text' is not UTF-8")))?;
        let starts = file.starts(&format!("{name}.starts"), text.len())?;
        let whole = starts.iter().all(|range| text.is_char_boundary(range.start));
        ensure!(whole, "'{name}.starts' splits a character");
        Ok(Self { text, starts })
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len()
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &str {
        &self.text[self.starts.get(index)]
    }
}

/// A list of [`Value`]s.
#[derive(Debug)]
pub struct Values {
    types: Vec<u8>,
    spellings: Strings,
}

impl Values {
    pub(crate) fn read(file: &File<'_>, name: &str) -> Result<Self> {
        let spellings = Strings::read(file, name)?;
        let types = file.sized(&format!("{name}.types"), spellings.len())?;
        let values = Self { types, spellings };
        for index in 0..values.len() {
            ensure!(values.parse(index).is_some(), "item {index} of '{name}' is not of its type");
        }
        Ok(values)
    }

    fn parse(&self, index: usize) -> Option<Value<'_>> {
        let spelling = self.spellings.get(index);
        match self.types[index] {
            0 => Some(Value::None),
            1 => Some(Value::Text(spelling)),
            2 => spelling.parse().ok().map(Value::Int),
            3 => spelling.parse().ok().map(Value::Float),
            _ => None,
        }
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.types.len()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
    }

    /// The value at `index`.
    ///
    /// # Panics
    /// If `index` is out of range.
    pub fn get(&self, index: usize) -> Value<'_> {
        self.parse(index).expect("every value was parsed on loading")
    }

    /// The values in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// Checks that the items of the list `name` are distinct strings and integers.
pub fn check_labels<'a>(name: &str, labels: impl Iterator<Item = Value<'a>>) -> Result<()> {
    let labels: Vec<_> = labels.collect();
    ensure!(labels.iter().copied().all(is_label), "'{name}' must hold strings and integers");
    let spellings = labels.iter().map(|label| (matches!(label, Value::Int(_)), label.to_string()));
    ensure!(all_distinct(spellings), "'{name}' repeats a label");
    Ok(())
}

pub fn is_label(value: Value<'_>) -> bool {
    matches!(value, Value::Text(_) | Value::Int(_))
}

pub fn all_distinct<T: Eq + std::hash::Hash>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.all(|item| seen.insert(item))
}
