//! A column of categories, with one indicator for each.

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::cells::fold;
use super::vocabulary::{TermCounts, Vocabulary, hash_term};
use super::{Fault, Feature};
use crate::format::{File, Result, Value, Values, ensure};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CategorySpec {
    input: usize,
    size: u32,
    unknown: Option<u32>,
    #[serde(default)]
    numeric: bool,
}

/// Which values are one category.
#[derive(Clone, Copy, PartialEq)]
pub enum Matching {
    /// Those that Python holds equal, as in `OneHotEncoder`.
    Exact,
    /// Those whose spellings [`fold`] alike, as the command of hitopk 0.1 had it.
    Spelling,
    /// Those too that a frame and its CSV file spell differently: 7.5 and "7.50", or 1 and "True".
    Meaning,
}

impl Matching {
    /// The hash that a file stores for `value`.
    pub fn hash(self, value: Value<'_>) -> u64 {
        let number = match value {
            Value::Text(text) if self == Self::Exact => return hash_term(text.as_bytes()),
            Value::Text(text) => {
                let folded = fold(text);
                return match as_number(&folded).filter(|_| self == Self::Meaning) {
                    Some(number) => self.hash(number),
                    None => hash_term(folded.as_bytes()),
                };
            }
            Value::Float(x) if x as i128 as f64 == x => Value::Int(x as i128),
            other => other,
        };
        match self {
            Self::Exact => xxh3_64_with_seed(number.to_string().as_bytes(), 1),
            _ if number.is_missing() => hash_term(b""),
            _ => hash_term(number.to_string().as_bytes()),
        }
    }
}

/// What a data frame makes of a cell that spells a truth value or a plain decimal number.
fn as_number(folded: &str) -> Option<Value<'static>> {
    let is_plain = folded.bytes().all(|byte| byte.is_ascii_digit() || b"+-.".contains(&byte));
    match folded {
        "true" => Some(Value::Int(1)),
        "false" => Some(Value::Int(0)),
        _ if !is_plain => None,
        _ if folded.contains('.') => folded.parse().ok().map(Value::Float),
        _ => folded.parse().ok().map(Value::Int),
    }
}

/// Maps a value to a *slot*: one of `size` features, or `size` itself for none.
pub struct Category {
    pub input: usize,
    size: u32,
    matching: Matching,
    slots: Vocabulary,
    /// The slot of any other value, or `None` to refuse it.
    unknown: Option<u32>,
    /// Whether the categories are all numbers. Then "3" is a mistake for 3, and
    /// must not pass as unknown.
    pub numeric: bool,
}

impl Category {
    pub fn read(file: &File<'_>, name: &str, spec: CategorySpec, clean: bool) -> Result<Self> {
        let CategorySpec { input, size, unknown, mut numeric } = spec;
        let matching = match (clean, file.has_hashes()) {
            (false, _) => Matching::Exact,
            (true, false) => Matching::Spelling,
            (true, true) => Matching::Meaning,
        };
        let hashes: Vec<u64> = if file.has_hashes() {
            file.vector(&format!("{name}.values"))?
        } else {
            let values = Values::read(file, &format!("{name}.values"))?;
            let mut present = values.iter().filter(|value| !value.is_missing()).peekable();
            numeric = present.peek().is_some() && present.all(|x| !matches!(x, Value::Text(_)));
            values.iter().map(|value| matching.hash(value)).collect()
        };
        let count = hashes.len();
        let slots: Vec<u32> = file.sized(&format!("{name}.slots"), count)?;
        let fits = slots.iter().chain(&unknown).all(|&slot| slot <= size);
        ensure!(fits, "'{name}' has a slot above its size");
        let slots = Vocabulary::new(hashes.into_iter().zip(slots))?;
        let distinct = slots.len() == count || matching == Matching::Spelling;
        ensure!(distinct, "'{name}.values' repeats a value");
        Ok(Self { input, size, matching, slots, unknown, numeric })
    }

    pub fn len(&self) -> usize {
        self.size as usize
    }

    /// Whether training saw this value.
    pub fn knows(&self, cell: Value<'_>) -> bool {
        self.slots.get(self.matching.hash(cell)).is_some()
    }

    /// Adds `cell` to `counts`, unless it is blank.
    pub fn count(&self, cell: Value<'_>, counts: &mut TermCounts) {
        let hash = self.matching.hash(cell);
        if hash != self.matching.hash(Value::None) {
            counts.add(hash);
        }
    }

    #[inline]
    pub fn push(&self, cell: Value<'_>, first: u32, out: &mut Vec<Feature>) -> Result<(), Fault> {
        if self.numeric && matches!(cell, Value::Text(_)) {
            return Err(Fault::WrongType("a number"));
        }
        let known = self.slots.get(self.matching.hash(cell));
        let slot = known.or(self.unknown).ok_or(Fault::UnknownCategory)?;
        if slot < self.size {
            out.push(Feature { index: first + slot, value: 1.0 });
        }
        Ok(())
    }
}
