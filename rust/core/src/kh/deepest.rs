//! The deepest node that a row is sure of.
//!
//! p(v) never rises going down, so the nodes with p(v) ≥ c form a subtree, which is one path
//! where c > ½. Only those nodes' children are looked at.

use std::cmp::Reverse;

use super::flatten::WeightedTree;
use super::propagate::Propagated;
use crate::simd::Real;
use crate::{Error, Result, Taxonomy};

/// How far from 1 rounding can take a row's sum.
const ROUNDING: f64 = 1e-4;

/// The deepest node whose probability reaches a confidence. Of equally deep ones it is the
/// likeliest, and then the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Deepest {
    /// The node, which is 0 where only the root is sure.
    pub node: u32,
    /// The length of its path.
    pub depth: usize,
    /// The total probability at or under it.
    pub probability: f64,
}

impl Deepest {
    /// The answer that is always right, and says nothing.
    pub const ROOT: Self = Self { node: 0, depth: 0, probability: 1.0 };

    /// Becomes `node`, which is sure, if that is the better answer.
    #[inline]
    pub(crate) fn offer(&mut self, taxonomy: &Taxonomy, node: u32, probability: f64) {
        let other = Self { node, depth: taxonomy.depth_of(node), probability };
        let key = |sure: &Self| (sure.depth, sure.probability.rank(), Reverse(sure.node));
        if node > 0 && key(&other) > key(self) {
            *self = other;
        }
    }

    /// Refuses a question that has no answer.
    pub(crate) fn check(taxonomy: &Taxonomy, confidence: f64) -> Result<()> {
        taxonomy.require_tree("the deepest sure node")?;
        let valid = 0.0 < confidence && confidence <= 1.0;
        if valid { Ok(()) } else { Err(Error::BadConfidence { value: confidence }) }
    }
}

/// What the flat tree's groups and leaves are in the taxonomy.
pub struct Nodes<'a> {
    pub taxonomy: &'a Taxonomy,
    /// The deepest node with just each group's classes, or 0 for a part of a wide node.
    pub of_groups: &'a [u32],
    pub of_columns: &'a [u32],
}

impl Nodes<'_> {
    /// The answer for a row. One that sums to less than 1 may list only its likeliest classes,
    /// so it is taken as it is, while one that sums to more is divided by its sum.
    pub fn deepest<T: Real>(
        &self,
        tree: WeightedTree<'_, T>,
        scored: Propagated<'_, T>,
        confidence: f64,
        stack: &mut Vec<u32>,
    ) -> Deepest {
        let sum: f64 = scored.sum.into();
        let whole = if scored.unit != 1.0 || sum > 1.0 + ROUNDING { sum } else { 1.0 };
        let mut best = Deepest::ROOT;
        let mut offer = |node, value: T| {
            let certain = value == scored.sum && sum >= 1.0 - ROUNDING;
            let probability = if certain { 1.0 } else { value.into() / whole };
            let sure = probability >= confidence;
            if sure {
                best.offer(self.taxonomy, node, probability.min(1.0));
            }
            sure
        };
        stack.push(tree.root());
        while let Some(group) = stack.pop() {
            if offer(self.of_groups[group as usize], scored.probability(group)) {
                let children = tree.children(group);
                for &column in children.columns {
                    offer(self.of_columns[column as usize], scored.value(column));
                }
                stack.extend(children.subgroups);
            }
        }
        best
    }
}
