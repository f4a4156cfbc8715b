//! The columns that a model reads, and the forms in which rows arrive.

use std::ops::Range;

use ndarray::ArrayView2;

use super::{Encoder, EncoderSpec};
use crate::Csr;
use crate::format::{Error, File, Result, Value, Values, check_labels, ensure, make_room};

/// The longest text, in bytes of UTF-8: five times *War and Peace*.
pub const MOST_TEXT_BYTES: usize = 16 << 20;

/// The most memory that an input takes while it is read.
const NAME_BYTES: usize = 256;

/// A batch of input.
#[derive(Clone, Copy, Debug)]
pub enum Rows<'a, T> {
    /// One value for each of the model's [`Inputs`], row after row. Where the model has an
    /// [`Encoder`], each row goes on with the floats of its text's vector.
    Values(&'a [Value<'a>]),
    /// Every column that the model was fitted on, in order.
    Dense(ArrayView2<'a, T>),
    /// The same, where most are zero.
    Sparse(Csr<'a, T>),
}

impl<'a> Rows<'a, f64> {
    /// [`Rows::Values`], with no float type to spell out.
    pub fn values(values: &'a [Value<'a>]) -> Self {
        Self::Values(values)
    }
}

/// What an input column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Free text.
    Text,
    /// One of a set of strings or numbers.
    Category,
    /// A quantity.
    Number,
}

/// The columns that a model reads, which may be fewer than it was fitted on.
#[derive(Debug)]
pub struct Inputs {
    width: Option<usize>,
    clean: bool,
    positions: Vec<u32>,
    kinds: Vec<Kind>,
    names: Option<Values>,
    encoder: Option<Encoder>,
}

impl Inputs {
    pub(super) fn read(
        file: &File<'_>,
        width: Option<u32>,
        clean: bool,
        encoder: Option<EncoderSpec>,
    ) -> Result<Self> {
        let width = width.map(|width| width as usize);
        let positions = file.indices("inputs.positions", width.unwrap_or(1))?;
        ensure!(!positions.is_empty(), "it reads no input");
        ensure!(positions.is_sorted_by(|a, b| a < b), "'inputs.positions' must rise");
        let kinds: Vec<u8> = file.sized("inputs.kinds", positions.len())?;
        ensure!(kinds.iter().all(|&kind| kind < 3), "'inputs.kinds' has an unknown kind");
        let kind = |&code: &u8| [Kind::Text, Kind::Category, Kind::Number][code as usize];
        make_room(positions.len(), NAME_BYTES)?;
        let names = file.dtype("inputs.names.types").map(|_| Values::read(file, "inputs.names"));
        let names = names.transpose()?;
        if let Some(names) = &names {
            ensure!(names.len() == positions.len(), "'inputs.names' has the wrong length");
            check_labels("inputs.names", names.iter())?;
        }
        let encoder = encoder.map(|spec| Encoder::read(file, spec)).transpose()?;
        ensure!(encoder.is_none() || kinds.contains(&0), "its encoder has no text to read");
        Ok(Self {
            width,
            clean,
            positions,
            kinds: kinds.iter().map(kind).collect(),
            names,
            encoder,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.positions.len()
    }

    /// The number of columns that the model was fitted on, or `None` if it was
    /// fitted on a plain list of texts.
    pub fn width(&self) -> Option<usize> {
        self.width
    }

    /// Where each input was among those columns.
    pub fn positions(&self) -> &[u32] {
        &self.positions
    }

    /// What each input holds.
    pub fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    /// Each input's name, if the model was fitted on a data frame.
    pub fn names(&self) -> Option<&Values> {
        self.names.as_ref()
    }

    /// Whether the model cleans its cells: it composes accents, drops invisible characters and
    /// ignores a category's case and spacing. An encoder must then get [`tidy`](super::tidy) texts.
    pub fn are_cleaned(&self) -> bool {
        self.clean
    }

    /// The encoder whose vector each row needs, if there is one.
    pub fn encoder(&self) -> Option<&Encoder> {
        self.encoder.as_ref()
    }

    /// The size of that vector, or 0.
    pub(crate) fn vector_size(&self) -> usize {
        self.encoder.as_ref().map_or(0, Encoder::size)
    }

    /// The first text input of row number `row`, unless it is missing.
    pub(crate) fn first_text<'a, T>(&self, rows: Rows<'a, T>, row: usize) -> Option<&'a str> {
        let Rows::Values(values) = rows else { return None };
        let input = self.kinds.iter().position(|&kind| kind == Kind::Text)?;
        if let Value::Text(text) = values[row * self.row_len() + input] { Some(text) } else { None }
    }

    /// The texts among a row's `cells`.
    #[inline]
    pub(super) fn texts<'a>(&self, cells: &[Value<'a>]) -> impl Iterator<Item = &'a str> {
        cells.iter().zip(&self.kinds).filter_map(|pair| match pair {
            (&Value::Text(text), Kind::Text) => Some(text),
            _ => None,
        })
    }

    /// How many values a row of [`Rows::Values`] has.
    pub(super) fn row_len(&self) -> usize {
        self.len() + self.vector_size()
    }

    pub(super) fn reads_all(&self) -> bool {
        self.width == Some(self.len())
    }

    /// How much there is to read in some rows: the bytes of texts, and the other values.
    pub(crate) fn bulk<T>(&self, rows: Rows<'_, T>, range: Range<usize>) -> usize {
        match rows {
            Rows::Values(values) => {
                let cells = &values[range.start * self.row_len()..range.end * self.row_len()];
                cells
                    .iter()
                    .map(|cell| if let Value::Text(text) = cell { text.len() } else { 1 })
                    .sum()
            }
            Rows::Dense(_) => range.len() * self.len(),
            Rows::Sparse(csr) => range.len() * csr.values.len().div_ceil(csr.rows().max(1)),
        }
    }

    /// The number of rows, if they have the right width.
    #[inline]
    pub fn count_rows<T>(&self, rows: Rows<'_, T>) -> Result<usize> {
        let (count, given) = match rows {
            Rows::Values(values) => {
                let (given, width) = (values.len(), self.row_len());
                return match (given % width, self.vector_size()) {
                    (0, _) => Ok(given / width),
                    (_, 0) => Err(Error::PartialRow { given, width }),
                    (_, size) => Err(Error::NoVectors { size }),
                };
            }
            Rows::Dense(array) => array.dim(),
            Rows::Sparse(csr) => (csr.rows(), csr.width),
        };
        let expected = self.width.unwrap_or(1);
        if given == expected { Ok(count) } else { Err(Error::Width { given, expected }) }
    }

    /// [`Self::count_rows`], if no text is too long.
    #[inline]
    pub(crate) fn check<T: Copy>(&self, rows: Rows<'_, T>) -> Result<usize> {
        let count = self.count_rows(rows)?;
        let Rows::Values(values) = rows else { return Ok(count) };
        let is_long = |cell| matches!(cell, &Value::Text(text) if text.len() > MOST_TEXT_BYTES);
        let Some(at) = values.iter().position(is_long) else { return Ok(count) };
        let (row, input) = (at / self.row_len(), at % self.row_len());
        Err(Error::LongText { place: self.place(row, input.min(self.len() - 1)) })
    }

    /// Names a cell in an error.
    pub fn place(&self, row: usize, input: usize) -> String {
        match (&self.names, self.width) {
            (Some(names), _) => format!("row {row}, column {}", names.get(input).quoted()),
            (None, Some(_)) => format!("row {row}, column {}", self.positions[input]),
            (None, None) => format!("row {row}"),
        }
    }
}
