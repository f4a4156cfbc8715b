//! Equation 4 with no picks: the expected loss Σ w(v)·p(v), from which rewards are taken.

use super::propagate::Propagated;
use crate::simd::{Real, WIDTH, by_lane};
use crate::{Taxonomy, Weights};

/// What each class costs when no pick covers any of it.
#[derive(Debug)]
pub enum Totals {
    Equal(f64),
    ByColumn(Vec<f64>),
}

impl Totals {
    pub fn new(taxonomy: &Taxonomy, weights: &Weights, classes: &[u32]) -> Self {
        if weights.is_level() {
            return Self::Equal(weights.below(0));
        }
        let mut above = vec![0.0; taxonomy.node_count()];
        for &node in &taxonomy.top_down()[1..] {
            above[node as usize] = above[taxonomy.parents(node)[0] as usize] + weights.of(node);
        }
        Self::ByColumn(classes.iter().map(|&v| above[v as usize] + weights.below(v)).collect())
    }

    #[inline]
    pub fn loss_with_no_picks<T: Real>(&self, scored: Propagated<'_, T>, root: u32) -> f64 {
        let totals = match self {
            Self::Equal(total) => return total * scored.probability(root).into(),
            Self::ByColumn(totals) => totals,
        };
        // A column always goes to the same partial sum, so sparse equals dense.
        let mut sums = [0.0; WIDTH];
        if let Some(support) = scored.support {
            for column in support.iter().map(|&column| column as usize) {
                sums[column % WIDTH] += totals[column] * scored.row[column].into();
            }
        } else {
            let (totals, last_totals) = totals.as_chunks::<WIDTH>();
            let (values, last_values) = scored.row.as_chunks::<WIDTH>();
            for (totals, values) in totals.iter().zip(values) {
                sums = by_lane(|i| sums[i] + totals[i] * values[i].into());
            }
            for ((sum, total), &value) in sums.iter_mut().zip(last_totals).zip(last_values) {
                *sum += total * value.into();
            }
        }
        sums.iter().sum()
    }
}
