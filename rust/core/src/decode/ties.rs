//! Breaks ties between equal rewards: by probability, then by the lower column.
//!
//! The sweep records a group's best reward but not whose it is. Only a tie
//! needs to know before the walk gets there, so it is worked out on demand.

use std::cmp::Reverse;

use super::float::Real;

use super::sweep::{Plan, Swept};

const UNKNOWN: u32 = u32::MAX;

/// What decides between equal rewards. The greater wins.
pub type TieKey = (i64, Reverse<u32>);

#[inline]
pub fn tie_key<T: Real>(swept: Swept<'_, T>, column: u32) -> TieKey {
    (swept.row[column as usize].rank(), Reverse(column))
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
    pub fn of<T: Real>(&mut self, plan: Plan<'_, T>, swept: Swept<'_, T>, group: u32) -> u32 {
        let Plan { layout, weights } = plan;
        if self.columns.len() < layout.groups.len() {
            self.columns.resize(layout.groups.len(), UNKNOWN);
        }
        let recall = |columns: &[u32], group: u32| {
            (if swept.mass(group) == T::ZERO { &layout.lowest } else { columns })[group as usize]
        };

        self.stack.push(group);
        while let Some(&group) = self.stack.last() {
            if recall(&self.columns, group) != UNKNOWN {
                self.stack.pop();
                continue;
            }
            let children = layout.groups[group as usize];
            let leaves = children.leaves().map(|leaf| {
                let column = layout.columns[leaf];
                ((swept.row[column as usize] * weights.leaf[leaf]).rank(), tie_key(swept, column))
            });
            let mut lead = leaves.max();

            let subgroups = &layout.subgroups[children.subgroups()];
            let top = subgroups.iter().map(|&subgroup| swept.best(subgroup).rank()).max();
            let top = top.max(lead.map(|(reward, _)| reward)).unwrap_or_default();
            let waiting = self.stack.len();
            for &subgroup in subgroups.iter().filter(|&&g| swept.best(g).rank() == top) {
                match recall(&self.columns, subgroup) {
                    UNKNOWN => self.stack.push(subgroup),
                    column => lead = lead.max(Some((top, tie_key(swept, column)))),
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
