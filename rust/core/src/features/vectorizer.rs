//! Features for training, from the code that serves them.

use std::sync::Arc;

use super::{FeatureBuffers, FeatureSpec, Features, Part, PieceBuffers, Rows, TermCounts};
use crate::format::{Bytes, File, Result, Value};
use crate::interrupt::Poll;

/// A model's features, with no model behind them.
pub struct Vectorizer(Features);

/// Rows of features in compressed sparse row form.
#[allow(missing_docs, reason = "the fields are those of Csr")]
pub struct SparseRows {
    pub starts: Vec<i64>,
    pub columns: Vec<i32>,
    pub values: Vec<f32>,
}

impl Vectorizer {
    /// Reads a file that has just a model's inputs and parts.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let bytes: Bytes = Arc::new(bytes);
        let file = File::open(&bytes)?;
        Ok(Self(Features::read(&file, file.json::<FeatureSpec>("model")?)?))
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.0.len()
    }

    /// Counts each part's terms or categories, known or not. `cells` has one row after another.
    pub fn count(&self, cells: &[Value<'_>]) -> Result<Vec<TermCounts>> {
        let (mut buffers, mut poll) = (FeatureBuffers::default(), Poll::start());
        let mut count_part = |part: &Part| {
            let mut counts = TermCounts::default();
            for row in cells.chunks_exact(self.0.inputs.len()) {
                counts.start_row();
                match part {
                    Part::Text(part) => part.count(|at| row[at], &mut buffers.text, &mut counts),
                    Part::Category(part) => part.count(row[part.input], &mut counts),
                    Part::Numbers(_) => break,
                }
                poll.check()?;
            }
            Ok(counts)
        };
        self.0.parts.iter().map(|(_, part)| count_part(part)).collect()
    }

    /// The word pieces of each row of `cells`, as a row of ones.
    pub fn pieces(&self, cells: &[Value<'_>]) -> Result<SparseRows> {
        let (mut buffers, mut poll) = (PieceBuffers::default(), Poll::start());
        let mut out = SparseRows { starts: vec![0], columns: vec![], values: vec![] };
        for row in cells.chunks_exact(self.0.inputs.len()) {
            self.0.pieces.iter().for_each(|own| own.cut(self.0.inputs.texts(row), &mut buffers));
            out.columns.extend(buffers.pieces.iter().map(|piece| piece.id() as i32));
            out.starts.push(out.columns.len() as i64);
            poll.check()?;
        }
        out.values.resize(out.columns.len(), 1.0);
        Ok(out)
    }

    /// The features of each row of `cells`.
    pub fn transform(&self, cells: &[Value<'_>]) -> Result<SparseRows> {
        let (mut buffers, mut poll) = (FeatureBuffers::default(), Poll::start());
        let mut out = SparseRows { starts: vec![0], columns: vec![], values: vec![] };
        for row in 0..self.0.inputs.check(Rows::values(cells))? {
            let features = self.0.extract(Rows::values(cells), row, &mut buffers)?.features;
            out.columns.try_reserve(features.len())?;
            out.values.try_reserve(features.len())?;
            out.columns.extend(features.iter().map(|feature| feature.index as i32));
            out.values.extend(features.iter().map(|feature| feature.value as f32));
            out.starts.push(out.values.len() as i64);
            poll.check()?;
        }
        Ok(out)
    }
}
