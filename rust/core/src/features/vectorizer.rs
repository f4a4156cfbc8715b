//! Features for training, from the code that serves them.

use std::sync::Arc;

use super::{FeatureBuffers, Features, Part, PartSpec, Rows, TermCounts};
use crate::format::{File, Result, Value};

/// The parts of a model that read one text, with no model behind them.
pub struct Vectorizer(Features);

/// Rows of features in compressed sparse row form.
#[allow(missing_docs, reason = "the fields are those of Csr")]
pub struct SparseRows {
    pub starts: Vec<i64>,
    pub columns: Vec<i32>,
    pub values: Vec<f32>,
}

impl Vectorizer {
    /// Reads a file that has a model's inputs and parts, and the list of parts as its `model`.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let bytes = Arc::new(bytes);
        let file = File::open(&bytes)?;
        Ok(Self(Features::read(&file, None, file.json::<Vec<PartSpec>>("model")?, None)?))
    }

    /// Adds the terms of `texts`, known or not, to each part's `counts`.
    pub fn count(&self, texts: &[Value<'_>], counts: &mut Vec<TermCounts>) {
        counts.resize_with(self.0.parts.len(), TermCounts::default);
        let mut buffers = FeatureBuffers::default();
        for ((_, part), counts) in self.0.parts.iter().zip(counts) {
            for value in texts {
                if let (Part::Text(part), Value::Text(text)) = (part, value) {
                    part.count(text, &mut buffers.text, counts);
                }
            }
        }
    }

    /// Appends the features of `texts` to `out`.
    pub fn transform(&self, texts: &[Value<'_>], out: &mut SparseRows) -> Result<()> {
        let mut buffers = FeatureBuffers::default();
        for row in 0..texts.len() {
            let features = self.0.extract(Rows::values(texts), row, &mut buffers)?.features;
            out.columns.extend(features.iter().map(|feature| feature.index as i32));
            out.values.extend(features.iter().map(|feature| feature.value as f32));
            out.starts.push(out.values.len() as i64);
        }
        Ok(())
    }
}
