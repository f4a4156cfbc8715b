//! A categorical column: `OneHotEncoder`, with any imputer before it folded in.

use foldhash::{HashMap, HashMapExt};
use serde::Deserialize;

use super::{Fault, Feature};
use crate::format::{File, Result, Value, Values, ensure};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CategorySpec {
    input: usize,
    size: u32,
    unknown: Option<u32>,
}

/// A value that is not text, such that those which Python holds equal are equal.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    None,
    Nan,
    Whole(i128),
    Fraction(u64),
}

impl Key {
    /// The key of `value`, or else its text.
    fn of(value: Value<'_>) -> Result<Self, &str> {
        Ok(match value {
            Value::Text(text) => return Err(text),
            Value::None => Self::None,
            Value::Int(number) => Self::Whole(number),
            Value::Float(number) if number.is_nan() => Self::Nan,
            Value::Float(number) if number as i128 as f64 == number => Self::Whole(number as i128),
            Value::Float(number) => Self::Fraction(number.to_bits()),
        })
    }
}

/// Maps a value to a *slot*: one of `size` features, or `size` itself for none.
pub struct Category {
    pub input: usize,
    size: u32,
    texts: HashMap<Box<str>, u32>,
    others: HashMap<Key, u32>,
    /// The slot of any other value, or `None` to refuse it.
    unknown: Option<u32>,
    /// Whether the categories are all numbers. Then "3" is a mistake for 3, and
    /// must not pass as unknown.
    numeric: bool,
}

impl Category {
    pub fn read(file: &File<'_>, name: &str, spec: CategorySpec) -> Result<Self> {
        let CategorySpec { input, size, unknown } = spec;
        let values = Values::read(file, &format!("{name}.values"))?;
        let slots: Vec<u32> = file.sized(&format!("{name}.slots"), values.len())?;
        let fits = slots.iter().chain(&unknown).all(|&slot| slot <= size);
        ensure!(fits, "'{name}' has a slot above its size");
        let (mut texts, mut others) = (HashMap::new(), HashMap::new());
        for (value, slot) in values.iter().zip(slots) {
            let earlier = match Key::of(value) {
                Ok(key) => others.insert(key, slot),
                Err(text) => texts.insert(text.into(), slot),
            };
            ensure!(earlier.is_none(), "'{name}.values' repeats {}", value.quoted());
        }
        let numeric = texts.is_empty() && others.keys().any(|k| !matches!(k, Key::None | Key::Nan));
        Ok(Self { input, size, texts, others, unknown, numeric })
    }

    pub fn len(&self) -> usize {
        self.size as usize
    }

    #[inline]
    pub fn push(&self, cell: Value<'_>, first: u32, out: &mut Vec<Feature>) -> Result<(), Fault> {
        let known = match Key::of(cell) {
            Ok(key) => self.others.get(&key),
            Err(_) if self.numeric => return Err(Fault::WrongType("a number")),
            Err(text) => self.texts.get(text),
        };
        let slot = known.copied().or(self.unknown).ok_or(Fault::UnknownCategory)?;
        if slot < self.size {
            out.push(Feature { index: first + slot, value: 1.0 });
        }
        Ok(())
    }
}
