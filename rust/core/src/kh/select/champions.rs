//! Line 7's class itself, where the pass kept only its reward.
//!
//! Only a tie needs to know it before the walk gets there, so it is worked out on demand.

use std::cmp::Reverse;

use crate::kh::flatten::WeightedTree;
use crate::kh::propagate::{Propagated, leaf_reward};
use crate::picks::tie_key;
use crate::simd::Real;

const UNKNOWN: u32 = u32::MAX;

/// The *champion* of a group is the column that receives its reward.
///
/// Invariant: `columns` is `UNKNOWN` but at `known`. Remembering champions
/// keeps a row of nothing but ties linear in its length.
#[derive(Default)]
pub struct Champions {
    columns: Vec<u32>,
    known: Vec<u32>,
    stack: Vec<u32>,
}

impl Champions {
    /// Forgets the last row.
    #[inline]
    pub fn clear(&mut self) {
        for group in self.known.drain(..) {
            self.columns[group as usize] = UNKNOWN;
        }
    }

    /// The champion of `group`.
    pub fn of<T: Real>(
        &mut self,
        tree: WeightedTree<'_, T>,
        scored: Propagated<'_, T>,
        group: u32,
    ) -> u32 {
        self.columns.resize(self.columns.len().max(tree.len()), UNKNOWN);
        let key = |column: u32| tie_key(scored.value(column), column);
        let recall = |columns: &[u32], group: u32| {
            if scored.probability(group) == T::ZERO {
                tree.lowest(group)
            } else {
                columns[group as usize]
            }
        };

        self.stack.push(group);
        while let Some(&group) = self.stack.last() {
            if recall(&self.columns, group) != UNKNOWN {
                self.stack.pop();
                continue;
            }
            let children = tree.children(group);
            let leaves = children.columns.iter().zip(children.weights).map(|(&column, &weight)| {
                (leaf_reward(scored.value(column), weight).rank(), key(column))
            });
            let (mut lead, subgroups) = (leaves.max(), children.subgroups);
            let top = subgroups.iter().map(|&subgroup| scored.best(subgroup).rank()).max();
            let top = top.max(lead.map(|(reward, _)| reward)).unwrap_or_default();
            let waiting = self.stack.len();
            for &subgroup in subgroups.iter().filter(|&&g| scored.best(g).rank() == top) {
                match recall(&self.columns, subgroup) {
                    UNKNOWN => self.stack.push(subgroup),
                    column => lead = lead.max(Some((top, key(column)))),
                }
            }
            if self.stack.len() == waiting {
                let (_, (_, Reverse(column))) = lead.expect("a group has a child");
                self.columns[group as usize] = column;
                self.known.push(group);
            }
        }
        recall(&self.columns, group)
    }
}
