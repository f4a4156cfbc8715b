//! The top-down pass: finds the leaves with the largest rewards, best first.
//!
//! The sweep knows each group's best reward exactly, so a pick is one walk down
//! with no backtracking. Each group passed on the way stays open as a *fork*,
//! whose *head* is the best reward among the children not yet taken. The next
//! pick starts at the fork with the highest head.

use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use super::float::Real;
use super::layout::Child;
use super::sweep::{Plan, Swept};
use super::ties::{Champions, TieKey, tie_key};

/// Up to this many picks, scanning the heads beats keeping them in a heap.
const MAX_SCAN: usize = 32;
/// The rank of nothing, below every real one.
const NONE: i64 = -1;

/// Where a search stands. Its memory is reused from row to row.
#[derive(Default)]
pub struct Frontier {
    forks: Vec<Fork>,
    heap: BinaryHeap<(i64, TieKey, usize)>,
    root: u32,
    /// Whether a group's reward goes to every leaf below it, as in H-only.
    inherit: bool,
    use_heap: bool,
}

impl Frontier {
    /// Starts a search under `root` that will be asked for about `k` picks.
    #[inline]
    pub fn start(&mut self, root: u32, k: usize, inherit: bool) {
        self.forks.clear();
        self.heap.clear();
        (self.root, self.inherit, self.use_heap) = (root, inherit, k > MAX_SCAN);
    }
}

#[derive(Clone, Copy)]
struct Fork {
    group: u32,
    /// One bit per child.
    taken: u64,
    head: i64,
    /// The rank of what H-only adds to every leaf below: the path's reward.
    inherited: i64,
}

/// The highest of some ranks, found without a branch.
#[derive(Clone, Copy)]
struct Lead {
    position: usize,
    first: i64,
    second: i64,
}

impl Lead {
    const EMPTY: Self = Self { position: 0, first: NONE, second: NONE };

    #[inline(always)]
    fn offer(&mut self, position: usize, rank: i64) {
        let leads = rank > self.first;
        let loser = select_unpredictable(leads, self.first, rank);
        self.second = select_unpredictable(loser > self.second, loser, self.second);
        self.position = select_unpredictable(leads, position, self.position);
        self.first = select_unpredictable(leads, rank, self.first);
    }
}

/// The ranking of one row, produced a pick at a time.
pub struct Search<'a, T> {
    pub plan: Plan<'a, T>,
    pub swept: Swept<'a, T>,
    pub frontier: &'a mut Frontier,
    pub champions: &'a mut Champions,
}

impl<T: Real> Search<'_, T> {
    /// The next leaf, as a position in `Layout::columns`, and its score. Must
    /// not be called more often than there are leaves.
    #[inline(always)]
    pub fn next(&mut self) -> (usize, T) {
        let layout = self.plan.layout;
        let (mut fork, mut position, score);
        if self.frontier.forks.is_empty() {
            (fork, position) = self.open(self.frontier.root, T::ZERO);
            score = self.swept.best(self.frontier.root);
        } else {
            let number = self.best_fork();
            fork = self.frontier.forks[number];
            score = T::from_rank(fork.head);
            let lead = self.lead(fork);
            position = lead.position;
            self.frontier.forks[number] = self.take(fork, lead, number);
        }
        loop {
            (fork, position) = match layout.child(fork.group, position) {
                Child::Leaf(leaf) => return (leaf, score),
                Child::Group(subgroup) => self.open(subgroup, T::from_rank(fork.inherited)),
            };
        }
    }

    /// Makes `group` a fork and takes its best child, whose position it returns.
    #[inline(always)]
    fn open(&mut self, group: u32, mut inherited: T) -> (Fork, usize) {
        let Plan { layout, weights } = self.plan;
        if self.frontier.inherit {
            inherited = inherited + self.swept.mass(group) * weights.group[group as usize];
        }
        let fork = Fork { group, taken: 0, head: NONE, inherited: inherited.rank() };
        let lead = match self.swept.lead(layout, group) {
            // A root with one child has no runner-up, though the sweep notes one of 0.
            Some((position, second)) if layout.groups[group as usize].len() > 1 => {
                Lead { position, second: second.rank(), ..Lead::EMPTY }
            }
            _ => self.lead(fork),
        };
        let rest = self.take(fork, lead, self.frontier.forks.len());
        self.frontier.forks.push(rest);
        (fork, lead.position)
    }

    /// What is left of fork `number` without its `lead`.
    #[inline(always)]
    fn take(&mut self, mut fork: Fork, lead: Lead, number: usize) -> Fork {
        fork.taken |= 1 << lead.position;
        fork.head = lead.second;
        if self.frontier.inherit && fork.head != NONE {
            fork.head = (T::from_rank(fork.head) + T::from_rank(fork.inherited)).rank();
        }
        if self.frontier.use_heap && fork.head != NONE {
            self.enqueue(fork, number);
        }
        fork
    }

    #[cold]
    fn enqueue(&mut self, fork: Fork, number: usize) {
        let entry = (fork.head, self.head_key(fork), number);
        self.frontier.heap.push(entry);
    }

    #[inline(always)]
    fn best_fork(&mut self) -> usize {
        if self.frontier.use_heap {
            return self.frontier.heap.pop().expect("a leaf is left").2;
        }
        let mut lead = Lead::EMPTY;
        for (number, fork) in self.frontier.forks.iter().enumerate() {
            lead.offer(number, fork.head);
        }
        if lead.first == lead.second { self.untie_forks(lead.first) } else { lead.position }
    }

    /// Shows `see` the position and reward of each child of `group`.
    #[inline(always)]
    fn children(&self, group: u32, mut see: impl FnMut(usize, i64)) {
        let Plan { layout, weights } = self.plan;
        let children = layout.groups[group as usize];
        let leaves = layout.columns[children.leaves()].iter().zip(&weights.leaf[children.leaves()]);
        let leaf_count = leaves.len();
        for (position, (&column, &weight)) in leaves.enumerate() {
            see(position, (self.swept.row[column as usize] * weight).rank());
        }
        for (offset, &subgroup) in layout.subgroups[children.subgroups()].iter().enumerate() {
            see(leaf_count + offset, self.swept.best(subgroup).rank());
        }
    }

    /// The best child that `fork` has not taken.
    #[inline(always)]
    fn lead(&mut self, fork: Fork) -> Lead {
        let mut lead = Lead::EMPTY;
        if fork.taken == 0 {
            self.children(fork.group, |position, rank| lead.offer(position, rank));
        } else {
            self.children(fork.group, |position, rank| {
                lead.offer(
                    position,
                    select_unpredictable(fork.taken >> position & 1 == 1, NONE, rank),
                );
            });
        }
        if lead.first == lead.second {
            lead.position = self.untie_children(fork, lead.first);
        }
        lead
    }

    #[cold]
    fn untie_children(&mut self, fork: Fork, reward: i64) -> usize {
        let mut tied = 0_u64;
        self.children(fork.group, |position, rank| tied |= u64::from(rank == reward) << position);
        tied &= !fork.taken;
        let positions = (0..64 - tied.leading_zeros() as usize).filter(|i| tied >> i & 1 == 1);
        positions.max_by_key(|&position| self.child_key(fork.group, position)).expect("a tie")
    }

    #[cold]
    fn untie_forks(&mut self, head: i64) -> usize {
        let keys = (0..self.frontier.forks.len()).filter_map(|number| {
            let fork = self.frontier.forks[number];
            (fork.head == head).then(|| (self.head_key(fork), number))
        });
        keys.max().expect("a tie").1
    }

    /// The tie key of the leaf that `fork` would give next.
    fn head_key(&mut self, fork: Fork) -> TieKey {
        let position = self.lead(fork).position;
        self.child_key(fork.group, position)
    }

    fn child_key(&mut self, group: u32, position: usize) -> TieKey {
        let layout = self.plan.layout;
        tie_key(
            self.swept,
            match layout.child(group, position) {
                Child::Leaf(leaf) => layout.columns[leaf],
                Child::Group(subgroup) => self.champions.of(self.plan, self.swept, subgroup),
            },
        )
    }
}
