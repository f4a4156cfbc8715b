//! The loss that picks really incur, once the true class is known.

use crate::{Taxonomy, Weights};

/// How one row's picks fared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    /// The weight of the true class's ancestors that no pick covers.
    pub loss: f64,
    /// The depth of the true class's deepest covered ancestor. An exact hit
    /// counts as the taxonomy's full depth, wherever its class sits.
    pub matched_depth: usize,
}

/// Scores rows one after another, reusing its memory.
pub struct Scorer<'a> {
    taxonomy: &'a Taxonomy,
    weights: &'a Weights,
    /// `marks[v] == stamp` where v is covered in this row, and `stamp + 1`
    /// where it is already paid for. A new stamp clears them all.
    marks: Vec<u64>,
    stamp: u64,
    stack: Vec<u32>,
}

impl<'a> Scorer<'a> {
    /// A scorer for `taxonomy` under its `weights`.
    pub fn new(taxonomy: &'a Taxonomy, weights: &'a Weights) -> Self {
        let marks = vec![0; taxonomy.node_count()];
        Self { taxonomy, weights, marks, stamp: 0, stack: Vec::new() }
    }

    /// Scores `picks` against `truth`.
    ///
    /// # Panics
    /// If one of them is not a node of the taxonomy.
    pub fn score(&mut self, truth: u32, picks: impl IntoIterator<Item = u32>) -> Outcome {
        let Self { taxonomy, weights, marks, stamp, stack } = self;
        *stamp += 2;
        let (covered, paid) = (*stamp, *stamp + 1);

        stack.clear();
        stack.extend(picks);
        if stack.contains(&truth) {
            return Outcome { loss: 0.0, matched_depth: taxonomy.depth() };
        }
        marks[0] = covered;
        while let Some(node) = stack.pop() {
            if std::mem::replace(&mut marks[node as usize], covered) != covered {
                stack.extend(taxonomy.parents(node));
            }
        }

        let (mut missed, mut deepest) = (weights.below(truth), 0);
        stack.push(truth);
        while let Some(node) = stack.pop() {
            if marks[node as usize] == covered {
                deepest = std::cmp::max_by_key(deepest, node, |&v| taxonomy.depth_of(v));
            } else if std::mem::replace(&mut marks[node as usize], paid) != paid {
                missed += weights.of(node);
                stack.extend(taxonomy.parents(node));
            }
        }
        Outcome {
            loss: if weights.is_level() { weights.below(deepest) } else { missed },
            matched_depth: taxonomy.depth_of(deepest),
        }
    }
}
