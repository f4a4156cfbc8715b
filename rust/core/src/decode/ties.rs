//! Breaks ties between equal rewards: by probability, then by the lower column.
//!
//! The sweep records a group's best reward but not whose it is. Only a tie
//! needs to know before the walk gets there, so it is worked out on demand.

use std::cmp::Reverse;

use super::float::Real;
use super::layout::Layout;
use super::sweep::{Plan, Swept};

const UNKNOWN: u32 = u32::MAX;

/// What decides between equal rewards. The greater wins.
pub type TieKey = (i64, Reverse<u32>);

/// One row's rewards and probabilities, as ranks.
pub trait Rewards {
    /// The reward of `leaf`, which is child number `position` of `group`.
    fn of_leaf(&self, group: u32, position: usize, leaf: usize) -> i64;
    fn of_group(&self, group: u32) -> i64;
    fn probability(&self, column: u32) -> i64;
    /// Whether every reward and probability under `group` is known to be 0.
    fn is_blank(&self, group: u32) -> bool;

    fn tie_key(&self, column: u32) -> TieKey {
        (self.probability(column), Reverse(column))
    }
}

impl<T: Real> Rewards for (Plan<'_, T>, Swept<'_, T>) {
    fn of_leaf(&self, _: u32, _: usize, leaf: usize) -> i64 {
        let (Plan { layout, weights }, swept) = self;
        (swept.row[layout.columns[leaf] as usize] * weights.leaf[leaf]).rank()
    }

    fn of_group(&self, group: u32) -> i64 {
        self.1.best(group).rank()
    }

    fn probability(&self, column: u32) -> i64 {
        self.1.row[column as usize].rank()
    }

    fn is_blank(&self, group: u32) -> bool {
        self.1.mass(group) == T::ZERO
    }
}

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
    pub fn of(&mut self, layout: &Layout, rewards: &impl Rewards, group: u32) -> u32 {
        if self.columns.len() < layout.groups.len() {
            self.columns.resize(layout.groups.len(), UNKNOWN);
        }
        let recall = |columns: &[u32], group: u32| {
            (if rewards.is_blank(group) { &layout.lowest } else { columns })[group as usize]
        };

        self.stack.push(group);
        while let Some(&group) = self.stack.last() {
            if recall(&self.columns, group) != UNKNOWN {
                self.stack.pop();
                continue;
            }
            let children = layout.groups[group as usize];
            let leaves = children.leaves().enumerate().map(|(position, leaf)| {
                (rewards.of_leaf(group, position, leaf), rewards.tie_key(layout.columns[leaf]))
            });
            let mut lead = leaves.max();

            let subgroups = &layout.subgroups[children.subgroups()];
            let top = subgroups.iter().map(|&subgroup| rewards.of_group(subgroup)).max();
            let top = top.max(lead.map(|(reward, _)| reward)).unwrap_or_default();
            let waiting = self.stack.len();
            for &subgroup in subgroups.iter().filter(|&&g| rewards.of_group(g) == top) {
                match recall(&self.columns, subgroup) {
                    UNKNOWN => self.stack.push(subgroup),
                    column => lead = lead.max(Some((top, rewards.tie_key(column)))),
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
