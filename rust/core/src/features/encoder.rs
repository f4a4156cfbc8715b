//! The embedding of a row's text. A pretrained encoder makes it, and the caller passes it.

use serde::Deserialize;

use crate::format::{File, Result, Strings, Value, ensure};
use crate::simd::WIDTH;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EncoderSpec {
    name: String,
    source: EncoderSource,
    revision: Option<String>,
    max_length: Option<u32>,
    prompt: Option<String>,
}

/// What an [`Encoder`]'s name is the name of.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EncoderSource {
    /// A model on the Hugging Face Hub.
    Hub,
    /// A folder, without its path.
    Folder,
    /// A Python class.
    Object,
}

/// The encoder that a model was fitted with. Its weights are not in the file.
///
/// Each row of [`Rows::Values`](super::Rows::Values) then ends in the encoder's vector for its
/// text: [`Self::size`] floats, at any scale, or zeros where the text is blank.
#[derive(Debug)]
pub struct Encoder {
    spec: EncoderSpec,
    mean: Vec<f32>,
    texts: Strings,
    vectors: Vec<f32>,
}

impl Encoder {
    pub(super) fn read(file: &File<'_>, spec: EncoderSpec) -> Result<Self> {
        let mean: Vec<f32> = file.vector("encoder.mean")?;
        let texts = Strings::read(file, "encoder.texts")?;
        ensure!(!mean.is_empty() && texts.len() > 0, "its encoder has no fingerprint");
        let vectors = file.sized("encoder.vectors", texts.len().saturating_mul(mean.len()))?;
        let within = mean.iter().chain(&vectors).all(|number| number.abs() <= 1.0);
        ensure!(within, "the encoder's vectors must hold numbers from -1 to 1");
        Ok(Self { spec, mean, texts, vectors })
    }

    /// Its name, as the file gives it. Trust it no more than the file.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// What that names.
    pub fn source(&self) -> EncoderSource {
        self.spec.source
    }

    /// Its commit on the Hub, if it came from there.
    pub fn revision(&self) -> Option<&str> {
        self.spec.revision.as_deref()
    }

    /// The most tokens of a text that it read, if it said.
    pub fn max_length(&self) -> Option<u32> {
        self.spec.max_length
    }

    /// What must go before each text.
    pub fn prompt(&self) -> Option<&str> {
        self.spec.prompt.as_deref()
    }

    /// How many numbers a vector has.
    pub fn size(&self) -> usize {
        self.mean.len()
    }

    /// A few texts, each with its unit vector in training, by which to check an encoder.
    pub fn fingerprint(&self) -> impl Iterator<Item = (&str, &[f32])> {
        self.vectors.chunks(self.size()).enumerate().map(|(at, own)| (self.texts.get(at), own))
    }

    /// Sets `out` to the unit vector along `cells`, less the mean, or to nothing if they are
    /// zeros. Returns whether they are finite floats.
    #[inline]
    pub(super) fn centre(&self, cells: &[Value<'_>], out: &mut Vec<f32>) -> bool {
        out.clear();
        out.extend(cells.iter().map(|cell| match *cell {
            Value::Float(number) => number as f32,
            _ => f32::NAN,
        }));
        centre(out, &self.mean)
    }
}

/// Scales `vector` to unit length and subtracts `mean`, or empties it if it is zeros. Returns
/// whether it is finite.
#[inline]
pub(super) fn centre(vector: &mut Vec<f32>, mean: &[f32]) -> bool {
    let ((chunks, rest), mut sums) = (vector.as_chunks::<WIDTH>(), [0.0; WIDTH]);
    let mut add = |numbers: &[f32]| {
        sums.iter_mut().zip(numbers).for_each(|(sum, &x)| *sum += f64::from(x) * f64::from(x));
    };
    chunks.iter().for_each(|chunk| add(chunk));
    add(rest);
    let length = sums.iter().sum::<f64>().sqrt();
    if length == 0.0 {
        vector.clear();
    }
    let factor = 1.0 / length;
    for (number, mean) in vector.iter_mut().zip(mean) {
        *number = (f64::from(*number) * factor) as f32 - mean;
    }
    length.is_finite()
}
