//! What the features of a row say about where they came from.

use super::{Feature, Features, Part, Row, Rows};
use crate::format::Value;

impl Features {
    /// Whether `found`, one row's features, holds nothing that the model knows. A number
    /// that is 0 gives no feature and is known all the same, unless a sparse row leaves it out.
    #[inline]
    pub fn knows_none<T>(&self, rows: Rows<'_, T>, found: Row<'_>) -> bool {
        let has_numbers = || self.parts.iter().any(|(_, part)| matches!(part, Part::Numbers(_)));
        let empty = found.features.is_empty() && found.embedding.is_empty();
        empty && (matches!(rows, Rows::Sparse(_)) || !has_numbers())
    }

    /// Whether training saw `value` among the categories of `input`.
    pub fn knows_category(&self, input: usize, value: Value<'_>) -> bool {
        self.parts.iter().any(|(_, part)| {
            matches!(part, Part::Category(part) if part.input == input && part.knows(value))
        })
    }

    /// Whether the categories of `input` are all numbers.
    pub fn has_numeric_categories(&self, input: usize) -> bool {
        self.parts.iter().any(
            |(_, part)| matches!(part, Part::Category(part) if part.input == input && part.numeric),
        )
    }

    /// The input that `feature` is made of, unless that is a text.
    pub fn whole_input(&self, feature: Feature) -> Option<usize> {
        let place = self.parts.partition_point(|&(first, _)| first <= feature.index);
        match &self.parts[place - 1] {
            (_, Part::Text(_)) => None,
            (_, Part::Category(category)) => Some(category.input),
            (first, Part::Numbers(numbers)) => {
                numbers.inputs().nth((feature.index - first) as usize)
            }
        }
    }
}
