//! The terms of a text, or of several joined, weighted as in `TfidfVectorizer`.

use safetensors::Dtype;
use serde::Deserialize;

use super::alphabet::Alphabet;
use super::cells::{compose, is_composed};
use super::tokenizer::{Analyzer, Tokenizer, Units};
use super::vocabulary::{TermCounts, Vocabulary, hash_term};
use super::{Feature, Inputs};
use crate::format::{File, Result, Value, ensure};
use crate::interrupt::until_interrupted;

/// A thread keeps its buffers for texts up to this many bytes.
const KEPT_BYTES: usize = 1 << 16;

/// Past this many bytes, a text's terms are tallied, and not listed and sorted.
const LISTED_BYTES: usize = 1 << 14;

/// The most units in an n-gram, which keeps sums of them from overflowing.
const MOST_UNITS: usize = 1 << 30;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextSpec {
    input: usize,
    #[serde(default)]
    joined: Vec<usize>,
    /// The prefix of its alphabet's tensors, where parts share one.
    alphabet: Option<String>,
    analyzer: Analyzer,
    lowercase: bool,
    ascii_only: bool,
    ngrams: (usize, usize),
    min_length: usize,
    tf: Frequency,
    norm: Option<Norm>,
    #[serde(default)]
    accented: bool,
    #[serde(default)]
    unknown_idf: f32,
}

/// What a term's count becomes.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Frequency {
    Count,
    Binary,
    /// 1 + ln(count).
    Log,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Norm {
    L1,
    L2,
}

pub struct Text {
    /// The inputs whose texts it joins: one or more.
    inputs: Vec<usize>,
    clean: bool,
    /// Whether a missing text is an empty one, as it is in a table.
    allows_missing: bool,
    tokenizer: Tokenizer,
    terms: Vocabulary,
    tf: Frequency,
    idf: Vec<f64>,
    /// What a term outside the vocabulary adds to the norm. So a new word weakens the others
    /// as a rare one does in training, and held-out rows stand for new ones.
    unknown_idf: f64,
    norm: Option<Norm>,
}

#[derive(Default)]
pub struct TextBuffers {
    joined: String,
    folded: String,
    units: Units,
    hits: Vec<u32>,
}

impl TextBuffers {
    pub fn is_large(&self) -> bool {
        self.folded.capacity().max(self.joined.capacity()) > KEPT_BYTES
    }
}

impl Text {
    pub fn read(file: &File<'_>, name: &str, spec: TextSpec, all: &Inputs) -> Result<Self> {
        let TextSpec {
            input,
            joined,
            alphabet,
            analyzer,
            lowercase,
            ascii_only,
            ngrams,
            min_length,
            tf,
            norm,
            accented,
            unknown_idf,
        } = spec;
        ensure!((0.0..=1e3).contains(&unknown_idf), "the idf of unknown terms is out of range");
        let (least, most) = ngrams;
        ensure!(0 < least && least <= most, "'{name}' has no range of n-grams");
        ensure!(0 < min_length, "'{name}' allows empty words");
        let terms = Vocabulary::read(file, &format!("{name}.terms"))?;
        let tensor = format!("{name}.idf");
        let idf: Vec<f64> = match file.dtype(&tensor) {
            Some(Dtype::F32) => file.widened::<f32, f64>(&tensor)?,
            _ => file.vector(&tensor)?,
        };
        let valid = idf.len() == terms.len() && idf.iter().all(|idf| idf.is_finite());
        ensure!(valid, "'{tensor}' needs a finite number for each term");
        let tokenizer = Tokenizer {
            analyzer,
            alphabet: Alphabet::read(
                file,
                alphabet.as_deref().unwrap_or(name),
                lowercase,
                ascii_only,
            )?,
            ngrams: (least, most.min(MOST_UNITS)),
            accented,
            min_length,
            stop_words: Vocabulary::read(file, &format!("{name}.stop_words"))?,
        };
        let (inputs, clean) = ([vec![input], joined].concat(), all.are_cleaned());
        ensure!(inputs.is_sorted_by(|a, b| a < b), "the inputs of '{name}' must rise");
        let allows_missing = clean && all.width().is_some();
        Ok(Self {
            inputs,
            clean,
            allows_missing,
            tokenizer,
            terms,
            tf,
            idf,
            unknown_idf: unknown_idf.into(),
            norm,
        })
    }

    pub fn last_input(&self) -> usize {
        self.inputs[self.inputs.len() - 1]
    }

    /// The text to cut into terms: a row's cell, or its cells on lines of their own in `joined`.
    /// An error is the input whose cell is not text.
    #[inline]
    fn text<'a: 'b, 'b>(
        &self,
        cell: impl Fn(usize) -> Value<'a>,
        joined: &'b mut String,
    ) -> Result<&'b str, usize> {
        let goes_on = until_interrupted();
        joined.clear();
        for (place, &input) in self.inputs.iter().enumerate() {
            let text = match cell(input) {
                Value::Text(text) => text,
                other if other.is_missing() && self.allows_missing => "",
                _ => return Err(input),
            };
            if self.inputs.len() == 1 && (!self.clean || is_composed(text, &goes_on)) {
                return Ok(text);
            }
            joined.push_str(if place == 0 { "" } else { "\n" });
            if self.clean { compose(text, joined, &goes_on) } else { joined.push_str(text) }
        }
        Ok(joined)
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    /// Adds the terms of a row to `counts`. `cell` gives its value for an input.
    pub fn count<'a>(
        &self,
        cell: impl Fn(usize) -> Value<'a>,
        buffers: &mut TextBuffers,
        counts: &mut TermCounts,
    ) {
        let TextBuffers { joined, folded, units, .. } = buffers;
        let text = self.text(cell, joined).unwrap_or_default();
        let add = |term: &[u8]| counts.add(hash_term(term));
        self.tokenizer.terms(text, folded, units, &until_interrupted(), add);
    }

    /// How often each term is in `text`, and last how often any other is.
    #[inline(never)]
    fn tally(&self, text: &str, folded: &mut String, units: &mut Units) -> Vec<u32> {
        let mut counts = vec![0; self.terms.len() + 1];
        self.tokenizer.terms(text, folded, units, &until_interrupted(), |term| {
            counts[self.terms.find(term).map_or(self.terms.len(), |found| found as usize)] += 1;
        });
        counts
    }

    /// Appends a row's features. An error is the input whose cell is not text.
    pub fn push<'a>(
        &self,
        cell: impl Fn(usize) -> Value<'a>,
        first: u32,
        scratch: &mut TextBuffers,
        out: &mut Vec<Feature>,
    ) -> Result<(), usize> {
        let TextBuffers { joined, folded, units, hits } = scratch;
        let text = self.text(cell, joined)?;
        let feature = |term: u32, count: usize| {
            let frequency = match (self.tf, count) {
                (Frequency::Binary, _) | (_, 1) => 1.0,
                (Frequency::Count, count) => count as f64,
                (Frequency::Log, count) => 1.0 + libm::log(count as f64),
            };
            Feature { index: first + term, value: frequency * self.idf[term as usize] }
        };
        let (start, mut unknown) = (out.len(), 0);
        if text.len() <= LISTED_BYTES {
            hits.clear();
            let add = |term: &[u8]| match self.terms.find(term) {
                Some(found) => hits.push(found),
                None => unknown += 1,
            };
            self.tokenizer.terms(text, folded, units, &|| true, add);
            hits.sort_unstable();
            out.extend(hits.chunk_by(|a, b| a == b).map(|run| feature(run[0], run.len())));
        } else {
            let mut counts = self.tally(text, folded, units);
            unknown = counts.pop().unwrap_or(0);
            let found = (0..).zip(counts).filter(|&(_, count)| count > 0);
            out.extend(found.map(|(term, count)| feature(term, count as usize)));
        }
        let values = out[start..].iter().map(|feature| feature.value);
        let length: f64 = match self.norm {
            None => return Ok(()),
            Some(Norm::L1) => {
                values.map(f64::abs).sum::<f64>() + f64::from(unknown) * self.unknown_idf
            }
            Some(Norm::L2) => {
                let rest = f64::from(unknown) * self.unknown_idf * self.unknown_idf;
                (values.map(|value| value * value).sum::<f64>() + rest).sqrt()
            }
        };
        if length > 0.0 {
            out[start..].iter_mut().for_each(|feature| feature.value /= length);
        }
        Ok(())
    }
}
