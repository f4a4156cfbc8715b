//! What a pick adds to those before it, for methods that rank by something else.

use crate::kh::flatten::WeightedTree;
use crate::kh::propagate::{Propagated, leaf_reward, node_reward};
use crate::simd::Real;

/// The groups that a row's picks cover so far.
///
/// Invariant: `is_covered` is false but at `groups`.
#[derive(Default)]
pub struct Covered {
    is_covered: Vec<bool>,
    groups: Vec<u32>,
}

impl Covered {
    /// Forgets the last row, and makes room for `groups` groups.
    pub fn reset(&mut self, groups: usize) {
        for group in self.groups.drain(..) {
            self.is_covered[group as usize] = false;
        }
        self.is_covered.resize(self.is_covered.len().max(groups), false);
    }

    /// Covers `leaf` and its ancestors, and returns the expected loss saved.
    pub fn cover<T: Real>(
        &mut self,
        tree: WeightedTree<'_, T>,
        scored: Propagated<'_, T>,
        leaf: usize,
    ) -> T {
        let column = tree.columns()[leaf];
        let mut reward = leaf_reward(scored.value(column), tree.leaf_weight(leaf));
        tree.mark_path(column as usize, &mut self.is_covered, |group| {
            self.groups.push(group);
            reward += node_reward(scored.probability(group), tree.group_weight(group));
        });
        reward
    }
}
