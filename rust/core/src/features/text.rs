//! A column of text: `CountVectorizer` and `TfidfVectorizer`.

use serde::Deserialize;

use super::alphabet::Alphabet;
use super::tokenizer::{Analyzer, Tokenizer, Units};
use super::vocabulary::{TermCounts, Vocabulary};
use super::{Fault, Feature};
use crate::format::{File, Result, Value, ensure};
use crate::interrupt::until_interrupted;

/// A thread keeps its buffers for texts up to this many bytes.
const KEPT_BYTES: usize = 1 << 16;

/// Past this many bytes, a text's terms are tallied, and not listed and sorted.
const LISTED_BYTES: usize = 1 << 14;

/// The most units in an n-gram that can be counted before there are any terms.
const MOST_COUNTED: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextSpec {
    input: usize,
    analyzer: Analyzer,
    lowercase: bool,
    ascii_only: bool,
    ngrams: (usize, usize),
    min_length: usize,
    tf: Frequency,
    norm: Option<Norm>,
    #[serde(default)]
    accented: bool,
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
    pub input: usize,
    tokenizer: Tokenizer,
    terms: Vocabulary,
    tf: Frequency,
    idf: Vec<f64>,
    norm: Option<Norm>,
}

#[derive(Default)]
pub struct TextBuffers {
    folded: String,
    units: Units,
    hits: Vec<u32>,
}

impl TextBuffers {
    pub fn is_large(&self) -> bool {
        self.folded.capacity() > KEPT_BYTES
    }
}

impl Text {
    pub fn read(file: &File<'_>, name: &str, spec: TextSpec) -> Result<Self> {
        let TextSpec {
            input,
            analyzer,
            lowercase,
            ascii_only,
            ngrams,
            min_length,
            tf,
            norm,
            accented,
        } = spec;
        let (least, most) = ngrams;
        ensure!(0 < least && least <= most, "'{name}' has no range of n-grams");
        ensure!(0 < min_length, "'{name}' allows empty words");
        let terms = Vocabulary::read(file, &format!("{name}.terms"))?;
        let idf = file.finite(&format!("{name}.idf"), terms.len())?;
        let tokenizer = Tokenizer {
            analyzer,
            alphabet: Alphabet::read(file, name, lowercase, ascii_only)?,
            // A unit takes a byte or more, so no longer n-gram can be a term.
            ngrams: (least, most.min(terms.longest().max(MOST_COUNTED))),
            accented,
            min_length,
            stop_words: Vocabulary::read(file, &format!("{name}.stop_words"))?,
        };
        Ok(Self { input, tokenizer, terms, tf, idf, norm })
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    /// Adds the terms of `text` to `counts`.
    pub fn count(&self, text: &str, buffers: &mut TextBuffers, counts: &mut TermCounts) {
        counts.start_text();
        let TextBuffers { folded, units, .. } = buffers;
        self.tokenizer.terms(text, folded, units, &until_interrupted(), |term| counts.add(term));
    }

    /// How often each term is in `text`.
    #[inline(never)]
    fn tally(&self, text: &str, folded: &mut String, units: &mut Units) -> Vec<u32> {
        let mut counts = vec![0; self.terms.len()];
        self.tokenizer.terms(text, folded, units, &until_interrupted(), |term| {
            self.terms.find(term).inspect(|&found| counts[found as usize] += 1);
        });
        counts
    }

    pub fn push(
        &self,
        cell: Value<'_>,
        first: u32,
        scratch: &mut TextBuffers,
        out: &mut Vec<Feature>,
    ) -> Result<(), Fault> {
        let Value::Text(text) = cell else { return Err(Fault::WrongType("text")) };
        let TextBuffers { folded, units, hits } = scratch;
        let feature = |term: u32, count: usize| {
            let frequency = match (self.tf, count) {
                (Frequency::Binary, _) | (_, 1) => 1.0,
                (Frequency::Count, count) => count as f64,
                (Frequency::Log, count) => 1.0 + libm::log(count as f64),
            };
            Feature { index: first + term, value: frequency * self.idf[term as usize] }
        };
        let start = out.len();
        if text.len() <= LISTED_BYTES {
            hits.clear();
            let add = |term: &[u8]| hits.extend(self.terms.find(term));
            self.tokenizer.terms(text, folded, units, &|| true, add);
            hits.sort_unstable();
            out.extend(hits.chunk_by(|a, b| a == b).map(|run| feature(run[0], run.len())));
        } else {
            let found = (0..).zip(self.tally(text, folded, units)).filter(|&(_, count)| count > 0);
            out.extend(found.map(|(term, count)| feature(term, count as usize)));
        }
        let values = out[start..].iter().map(|feature| feature.value);
        let length: f64 = match self.norm {
            None => return Ok(()),
            Some(Norm::L1) => values.map(f64::abs).sum(),
            Some(Norm::L2) => values.map(|value| value * value).sum::<f64>().sqrt(),
        };
        if length > 0.0 {
            out[start..].iter_mut().for_each(|feature| feature.value /= length);
        }
        Ok(())
    }
}
