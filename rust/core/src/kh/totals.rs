//! Equation 4 with no picks: the expected loss Σ w(v)·p(v), from which rewards are taken.

use super::propagate::Propagated;
use crate::simd::{Chunk, Real, Simd, WIDTH, by_lane, dispatch};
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

    /// The loss of each row of a block.
    #[inline]
    pub fn loss_with_no_picks<T: Real>(&self, block: &[Propagated<'_, T>]) -> Chunk<f64> {
        let mut losses = [0.0; WIDTH];
        if let (Self::ByColumn(totals), 2..) = (self, block[0].stride) {
            losses = dispatch!(simd => weigh_tile(simd, totals, block[0].values.as_chunks().0));
        }
        for (loss, scored) in losses.iter_mut().zip(block) {
            *loss = match self {
                Self::Equal(total) => total * (scored.sum.into() * scored.unit),
                Self::ByColumn(_) if scored.stride > 1 => *loss * scored.unit,
                Self::ByColumn(totals) => weigh_row(totals, scored) * scored.unit,
            };
        }
        losses
    }
}

/// A column always goes to the same partial sum, so that every form of a row agrees.
fn weigh_row<T: Real>(totals: &[f64], scored: &Propagated<'_, T>) -> f64 {
    let mut sums = [0.0; WIDTH];
    if let Some(support) = scored.support {
        for column in support.iter().map(|&column| column as usize) {
            sums[column % WIDTH] += totals[column] * scored.values[column].into();
        }
    } else {
        let (totals, last_totals) = totals.as_chunks::<WIDTH>();
        let (values, last_values) = scored.values.as_chunks::<WIDTH>();
        for (totals, values) in totals.iter().zip(values) {
            sums = by_lane(|i| sums[i] + totals[i] * values[i].into());
        }
        for ((sum, total), &value) in sums.iter_mut().zip(last_totals).zip(last_values) {
            *sum += total * value.into();
        }
    }
    sums.iter().sum()
}

/// `weigh_row` for the row in each lane.
#[inline(always)]
fn weigh_tile<T: Real>(_: impl Simd, totals: &[f64], tile: &[Chunk<T>]) -> Chunk<f64> {
    let mut sums = [[0.0; WIDTH]; WIDTH];
    for (totals, columns) in totals.chunks(WIDTH).zip(tile.chunks(WIDTH)) {
        for ((sum, total), values) in sums.iter_mut().zip(totals).zip(columns) {
            *sum = by_lane(|lane| sum[lane] + total * values[lane].into());
        }
    }
    by_lane(|lane| sums.iter().map(|sum| sum[lane]).sum())
}
