//! From a row of input to a sparse vector of features, for training and for serving alike.
//!
//! The features come in *parts*, numbered one after another: the terms of a text,
//! the categories of a column, or numbers. An embedding is dense, and stays apart.

mod alphabet;
mod category;
mod cells;
mod encoder;
mod evidence;
mod inputs;
mod numbers;
mod pieces;
mod text;
mod tokenizer;
mod vectorizer;
mod vocabulary;

pub use category::Matching;
use category::{Category, CategorySpec};
pub use cells::{fold, tidy};
pub use encoder::{Encoder, EncoderSource, EncoderSpec};
pub use inputs::{Inputs, Kind, MOST_TEXT_BYTES, Rows};
use numbers::Numbers;
pub use pieces::PiecesSpec;
use pieces::{PieceBuffers, Pieces};
use serde::Deserialize;
use text::{Text, TextSpec};
pub use vectorizer::{SparseRows, Vectorizer};
pub use vocabulary::{TermCounts, hash_term};

use crate::format::{Error, File, Result, Value, ensure};
use crate::{Csr, Float};

/// A feature that is not zero.
#[derive(Clone, Copy, Debug)]
pub struct Feature {
    pub index: u32,
    pub value: f64,
}

/// One row, as the linear models read it.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub features: &'a [Feature],
    /// The centred embedding. Empty where the model has none, or the text is blank.
    pub embedding: &'a [f32],
    /// Whether any of its texts is not blank.
    pub has_text: bool,
}

/// What a file's header says of the inputs and their features.
#[derive(Deserialize)]
pub struct FeatureSpec {
    pub width: Option<u32>,
    pub clean: bool,
    pub parts: Vec<PartSpec>,
    pub encoder: Option<EncoderSpec>,
    pub pieces: Option<PiecesSpec>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PartSpec {
    Text(TextSpec),
    Category(CategorySpec),
    Numbers,
}

enum Part {
    Text(Box<Text>),
    Category(Category),
    Numbers(Numbers),
}

/// What is wrong with a cell. The caller knows its place.
enum Fault {
    WrongType(&'static str),
    Missing,
    Infinite(f64),
    UnknownCategory,
}

#[derive(Default)]
pub struct FeatureBuffers {
    row: Vec<Feature>,
    embedding: Vec<f32>,
    text: text::TextBuffers,
    pieces: PieceBuffers,
    entries: Vec<(usize, f64)>,
}

impl FeatureBuffers {
    /// Gives back the memory that one huge text took.
    #[inline]
    pub fn trim(&mut self) {
        if self.text.is_large() {
            *self = Self::default();
        }
    }
}

pub struct Features {
    pub inputs: Inputs,
    /// Each part, with the index of its first feature.
    parts: Vec<(u32, Part)>,
    len: usize,
    pieces: Option<Box<Pieces>>,
    /// Whether feature j is a multiple of column j, so that zeros can be skipped.
    keeps_zeros: bool,
}

impl Features {
    pub fn read(file: &File<'_>, spec: FeatureSpec) -> Result<Self> {
        let FeatureSpec { width, clean, parts: specs, encoder, pieces } = spec;
        ensure!(encoder.is_none() || pieces.is_none(), "it has two embeddings");
        let pieces = pieces.map(|spec| Pieces::read(file, spec).map(Box::new)).transpose()?;
        let inputs = Inputs::read(file, width, clean, encoder)?;
        let (mut parts, mut len) = (vec![], 0_usize);
        for (number, spec) in specs.into_iter().enumerate() {
            let name = format!("parts.{number}");
            let part = match spec {
                PartSpec::Text(spec) => Part::Text(Text::read(file, &name, spec, &inputs)?.into()),
                PartSpec::Category(spec) => {
                    Part::Category(Category::read(file, &name, spec, clean)?)
                }
                PartSpec::Numbers => Part::Numbers(Numbers::read(file, &name, inputs.len())?),
            };
            let (size, input) = match &part {
                Part::Text(text) => (text.len(), text.last_input()),
                Part::Category(category) => (category.len(), category.input),
                Part::Numbers(numbers) => (numbers.len(), 0),
            };
            ensure!(input < inputs.len(), "'{name}' reads an input that does not exist");
            parts.push((len as u32, part));
            len = len.saturating_add(size);
        }
        let keeps_zeros = inputs.reads_all()
            && matches!(&parts[..], [(_, Part::Numbers(all))] if all.keeps_zeros(inputs.len()));
        Ok(Self { inputs, parts, len, pieces, keeps_zeros })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// How many numbers the embedding has, or 0.
    pub fn embedding_size(&self) -> usize {
        self.pieces.as_ref().map_or(self.inputs.vector_size(), |pieces| pieces.size())
    }

    /// The features of row number `row`.
    #[inline]
    pub fn extract<'a, T: Float>(
        &self,
        rows: Rows<'_, T>,
        row: usize,
        scratch: &'a mut FeatureBuffers,
    ) -> Result<Row<'a>> {
        let FeatureBuffers { row: out, embedding, text, pieces, entries } = scratch;
        let (width, positions) = (self.inputs.row_len(), self.inputs.positions());
        out.clear();
        embedding.clear();
        let mut has_text = false;
        match rows {
            Rows::Values(values) => {
                let (cells, vector) = values[row * width..][..width].split_at(self.inputs.len());
                self.gather(row, |input| cells[input], text, out)?;
                has_text = self.inputs.texts(cells).any(|text| !text.trim_start().is_empty());
                if let Some(table) = &self.pieces {
                    table.cut(self.inputs.texts(cells), pieces);
                    table.embed(&pieces.pieces, embedding);
                }
                if self.inputs.encoder().is_some_and(|own| !own.centre(vector, embedding)) {
                    return Err(Error::BadVector { row, size: vector.len() });
                }
            }
            Rows::Dense(array) => {
                let cell = |input| Value::Float(array[[row, positions[input] as usize]].into());
                self.gather(row, cell, text, out)?;
            }
            Rows::Sparse(csr) => {
                read_sorted(csr, row, entries)?;
                if let (true, [(_, Part::Numbers(all))]) = (self.keeps_zeros, &self.parts[..]) {
                    for &(column, number) in entries.iter() {
                        let value = Value::Float(number);
                        let outcome = all.push(column, value, 0, out);
                        outcome.map_err(|fault| self.explain(fault, row, column, value))?;
                    }
                } else {
                    let cell = |input| {
                        let position = positions[input] as usize;
                        let found = entries.binary_search_by_key(&position, |entry| entry.0);
                        Value::Float(found.map_or(0.0, |at| entries[at].1))
                    };
                    self.gather(row, cell, text, out)?;
                }
            }
        }
        Ok(Row { features: out, embedding, has_text })
    }

    /// Appends every part's features. `cell` gives the row's value for an input.
    #[inline]
    fn gather<'a>(
        &self,
        row: usize,
        cell: impl Fn(usize) -> Value<'a>,
        scratch: &mut text::TextBuffers,
        out: &mut Vec<Feature>,
    ) -> Result<()> {
        let check = |input, outcome: Result<(), Fault>| {
            outcome.map_err(|fault| self.explain(fault, row, input, cell(input)))
        };
        self.parts.iter().try_for_each(|&(first, ref part)| match part {
            Part::Text(part) => part
                .push(&cell, first, scratch, out)
                .or_else(|input| check(input, Err(Fault::WrongType("text")))),
            Part::Category(part) => check(part.input, part.push(cell(part.input), first, out)),
            Part::Numbers(part) => (part.inputs().enumerate())
                .try_for_each(|(at, input)| check(input, part.push(at, cell(input), first, out))),
        })
    }

    #[cold]
    fn explain(&self, fault: Fault, row: usize, input: usize, value: Value<'_>) -> Error {
        let (place, value) = (self.inputs.place(row, input), value.quoted());
        match fault {
            Fault::WrongType(expected) => Error::WrongType { place, value, expected },
            Fault::Missing => Error::Missing { place },
            Fault::Infinite(value) => Error::Infinite { place, value },
            Fault::UnknownCategory => Error::UnknownCategory { place, value },
        }
    }
}

/// Sets `entries` to a row's `(column, value)` pairs in order, with repeats added up.
fn read_sorted<T: Float>(
    csr: Csr<'_, T>,
    row: usize,
    entries: &mut Vec<(usize, f64)>,
) -> Result<()> {
    entries.clear();
    csr.read_row(row, |column, &value| entries.push((column, value.into())))
        .ok_or(crate::Error::BadSparseRow { row })?;
    entries.sort_unstable_by_key(|entry| entry.0);
    entries.dedup_by(|next, kept| {
        let repeats = next.0 == kept.0;
        if repeats {
            kept.1 += next.1;
        }
        repeats
    });
    Ok(())
}
