//! Walks down to the leaves with the largest rewards, best first.
//!
//! Each group's best reward is known exactly, so a pick is one walk with no
//! backtracking. Each group passed on the way stays open as a *fork*, whose *head*
//! is the best reward among the children not yet taken. The next pick starts at
//! the fork with the highest head.

use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use super::Champions;
use crate::kh::flatten::{Child, WeightedTree};
use crate::kh::propagate::{Propagated, leaf_reward, node_reward};
use crate::picks::{TieKey, tie_key};
use crate::simd::Real;
use crate::{Method, Request};

/// Up to this many picks the heads are scanned, which is twice as fast as a heap on
/// ImageNet. At 100 picks the heap is 9 times as fast where most rewards tie at 0.
const MAX_SCAN: usize = 32;
/// The rank of nothing, below every real one.
const NONE: i64 = -1;

/// Where a walk stands. Its memory is reused from row to row.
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
    /// Starts on the classes under `root`.
    #[inline]
    pub fn start(&mut self, root: u32, request: &Request) {
        self.forks.clear();
        self.heap.clear();
        (self.root, self.inherit, self.use_heap) =
            (root, request.method == Method::HOnly, request.k > MAX_SCAN);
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
pub struct Walk<'a, T> {
    pub tree: WeightedTree<'a, T>,
    pub scored: Propagated<'a, T>,
    pub frontier: &'a mut Frontier,
    pub champions: &'a mut Champions,
}

impl<T: Real> Walk<'_, T> {
    /// The next leaf and its score, if one is left.
    #[inline(always)]
    pub fn next(&mut self) -> Option<(usize, T)> {
        let (mut fork, mut position, score);
        if self.frontier.forks.is_empty() {
            (fork, position) = self.open(self.frontier.root, T::ZERO);
            score = self.scored.best(self.frontier.root);
        } else {
            let number = self.best_fork()?;
            fork = self.frontier.forks[number];
            score = T::from_rank(fork.head);
            let lead = self.lead(fork);
            position = lead.position;
            self.frontier.forks[number] = self.take(fork, lead, number);
        }
        loop {
            (fork, position) = match self.tree.child(fork.group, position) {
                Child::Leaf(leaf) => return Some((leaf, score)),
                Child::Group(subgroup) => self.open(subgroup, T::from_rank(fork.inherited)),
            };
        }
    }

    /// Makes `group` a fork and takes its best child, whose position it returns.
    #[inline(always)]
    fn open(&mut self, group: u32, mut inherited: T) -> (Fork, usize) {
        if self.frontier.inherit {
            inherited += node_reward(self.scored.probability(group), self.tree.group_weight(group));
        }
        let fork = Fork { group, taken: 0, head: NONE, inherited: inherited.rank() };
        let lead = self.lead(fork);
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
    fn best_fork(&mut self) -> Option<usize> {
        if self.frontier.use_heap {
            return self.frontier.heap.pop().map(|(_, _, number)| number);
        }
        let mut lead = Lead::EMPTY;
        for (number, fork) in self.frontier.forks.iter().enumerate() {
            lead.offer(number, fork.head);
        }
        if lead.first == lead.second { self.untie_forks(lead.first) } else { Some(lead.position) }
    }

    /// Shows `see` the position and reward of each child of `group`.
    #[inline(always)]
    fn children(&self, group: u32, mut see: impl FnMut(usize, T)) {
        let children = self.tree.children(group);
        for (position, (&column, &weight)) in
            children.columns.iter().zip(children.weights).enumerate()
        {
            see(position, leaf_reward(self.scored.value(column), weight));
        }
        for (offset, &subgroup) in children.subgroups.iter().enumerate() {
            see(children.columns.len() + offset, self.scored.best(subgroup));
        }
    }

    /// The best child that `fork` has not taken.
    #[inline(always)]
    fn lead(&mut self, fork: Fork) -> Lead {
        let mut lead = Lead::EMPTY;
        if fork.taken == 0 {
            // With no child to pass over, floats take fewer instructions than ranks.
            let (mut first, mut second) = (-T::ONE, -T::ONE);
            self.children(fork.group, |position, reward| {
                lead.position = select_unpredictable(reward > first, position, lead.position);
                (first, second) = (first.larger(reward), second.larger(reward.smaller(first)));
            });
            lead.first = first.rank();
            lead.second = select_unpredictable(second < T::ZERO, NONE, second.rank());
        } else {
            self.children(fork.group, |position, reward| {
                lead.offer(
                    position,
                    select_unpredictable(fork.taken >> position & 1 == 1, NONE, reward.rank()),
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
        self.children(fork.group, |position, own| {
            tied |= u64::from(own.rank() == reward) << position
        });
        tied &= !fork.taken;
        let positions = (0..64 - tied.leading_zeros() as usize).filter(|i| tied >> i & 1 == 1);
        positions.max_by_key(|&position| self.child_key(fork.group, position)).expect("a tie")
    }

    #[cold]
    fn untie_forks(&mut self, head: i64) -> Option<usize> {
        let keys = (0..self.frontier.forks.len()).filter_map(|number| {
            let fork = self.frontier.forks[number];
            (fork.head == head && head != NONE).then(|| (self.head_key(fork), number))
        });
        keys.max().map(|(_, number)| number)
    }

    /// The tie key of the leaf that `fork` would give next.
    fn head_key(&mut self, fork: Fork) -> TieKey {
        let position = self.lead(fork).position;
        self.child_key(fork.group, position)
    }

    fn child_key(&mut self, group: u32, position: usize) -> TieKey {
        let column = match self.tree.child(group, position) {
            Child::Leaf(leaf) => self.tree.columns()[leaf],
            Child::Group(subgroup) => self.champions.of(self.tree, self.scored, subgroup),
        };
        tie_key(self.scored.value(column), column)
    }
}
