//! What a pick adds to those before it, for methods that rank by something else.

use super::float::Real;
use super::sweep::{Plan, Swept};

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
    pub fn cover<T: Real>(&mut self, plan: Plan<'_, T>, swept: Swept<'_, T>, leaf: usize) -> T {
        let Plan { layout, weights } = plan;
        let column = layout.columns[leaf] as usize;
        let mut reward = swept.row[column] * weights.leaf[leaf];
        let mut group = layout.column_parent[column];
        while !std::mem::replace(&mut self.is_covered[group as usize], true) {
            self.groups.push(group);
            reward = reward + swept.mass(group) * weights.group[group as usize];
            group = layout.group_parent[group as usize];
        }
        reward
    }
}
