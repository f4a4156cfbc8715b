//! Lazy K-H: the exact picks, from only the gates that can change them.
//!
//! No class under a closed gate v collects more than W(v)·p(v), where W(v) is the
//! heaviest path from v down, so the gate stands in with that bound. The search
//! walks down the best bounds and opens the gate that it meets. When it meets a
//! class instead, nothing can beat that class: it is picked, and the weights on
//! its path drop to zero.

use std::ops::Range;

use super::features::Feature;
use super::gates::{Gates, Overflow};
use super::lanes::{self, Chunk, LANES, chunk};
use super::tree::{Branch, NONE, Tree};
use crate::picks::Pick;

/// What a search reads: a model, and one row's features.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub tree: &'a Tree,
    pub gates: &'a Gates,
    pub file: &'a [u8],
    pub row: &'a [Feature],
}

/// An open gate. A *slot* is one of its lanes in the search's chunks.
struct Frame {
    chunks: Range<usize>,
    /// The branch of its first slot.
    first_branch: usize,
    /// The slot with the greatest (reward, probability, lower column).
    best: usize,
    /// The greatest reward of the other slots. Only the best slot's ever changes, so it
    /// stays the best for as long as it is above this.
    runner_up: f64,
    /// The frame that leads here.
    above: u32,
    /// What the branch that leads here gives to the first pick under it.
    credit: f64,
}

/// One row's search. Its buffers serve row after row.
///
/// Invariant: each open gate's slot holds its frame's credit plus its best reward. The
/// first frame has one slot, for the root, which so bounds the next pick's reward.
#[derive(Default)]
pub struct Search {
    frames: Vec<Frame>,
    /// Each slot's probability.
    masses: Vec<Chunk>,
    /// The best reward at or under each slot, or a bound on it while a closed gate
    /// leads. It is -inf once every class there is picked, and in padding.
    rewards: Vec<Chunk>,
    /// The frame that each slot leads to, or `NONE` at a class or a closed gate.
    below: Vec<[u32; LANES]>,
}

impl Search {
    pub fn start(&mut self, Query { tree, gates, file, row }: Query<'_>) {
        gates.prefetch(file, row);
        self.frames.clear();
        self.reserve(1);
        (self.masses[0][0], self.rewards[0][0], self.below[0][0]) = (1.0, tree.root.heaviest, NONE);
        let (chunks, above) = (0..1, NONE);
        self.frames.push(Frame {
            chunks,
            first_branch: 0,
            best: 0,
            runner_up: 0.0,
            above,
            credit: 0.0,
        });
    }

    /// The number of gates opened since the start.
    pub fn opened(&self) -> usize {
        self.frames.len() - 1
    }

    /// The next pick, of which there must be one.
    pub fn next(&mut self, query: Query<'_>) -> Result<Pick, Overflow> {
        lanes::vectorized(
            #[inline(always)]
            || loop {
                let (frame, slot) = self.descend(0, 0);
                let branch = self.branch(query.tree, frame, slot);
                if branch.gate == NONE {
                    let (probability, reward) = (self.mass(slot), self.rewards[0][0]);
                    self.ascend(query.tree, frame, f64::NEG_INFINITY, true);
                    return Ok(Pick { column: branch.column, probability, reward });
                }
                let reward = self.open(query, branch, frame, slot)?;
                self.ascend(query.tree, frame, reward, false);
            },
        )
    }

    /// Follows the best slots from `slot` of `frame` to a class or a closed gate.
    #[inline(always)]
    fn descend(&self, mut frame: u32, mut slot: usize) -> (u32, usize) {
        loop {
            match self.below.as_flattened()[slot] {
                NONE => return (frame, slot),
                next => (frame, slot) = (next, self.frames[next as usize].best),
            }
        }
    }

    /// Evaluates the gate at the end of `branch`, which is `entry` in the frame `above`.
    /// Returns that slot's new reward.
    #[inline(always)]
    fn open(
        &mut self,
        Query { tree, gates, file, row }: Query<'_>,
        branch: Branch,
        above: u32,
        entry: usize,
    ) -> Result<f64, Overflow> {
        let (own, mass, frame) = (gates.chunks(branch.gate), self.mass(entry), self.frames.len());
        let first = self.frames[frame - 1].chunks.end;
        let chunks = first..first + own.len();
        self.reserve(chunks.end);
        gates.one(file, branch.gate, row, &mut self.masses[chunks.clone()])?;
        for (at, heaviest) in chunks.clone().zip(&tree.heaviest[own.clone()]) {
            let shares = self.masses[at];
            let masses = chunk(|i| mass * shares[i]);
            let bound =
                |i| if heaviest[i] < 0.0 { f64::NEG_INFINITY } else { heaviest[i] * masses[i] };
            (self.masses[at], self.rewards[at], self.below[at]) =
                (masses, chunk(bound), [NONE; LANES]);
        }
        self.below.as_flattened_mut()[entry] = frame as u32;
        let (first_branch, credit) = (own.start * LANES, branch.weight * mass);
        self.frames.push(Frame { chunks, first_branch, best: 0, runner_up: 0.0, above, credit });
        Ok(credit + self.rank(tree, frame as u32))
    }

    /// Sets the reward of the best slot of `frame`, and works out the best slots from
    /// there up. After a pick, `covered` is true.
    #[inline(always)]
    fn ascend(&mut self, tree: &Tree, mut frame: u32, mut reward: f64, covered: bool) {
        loop {
            let Frame { best, runner_up, .. } = self.frames[frame as usize];
            self.rewards.as_flattened_mut()[best] = reward;
            if frame == 0 {
                return;
            }
            if reward <= runner_up {
                reward = self.rank(tree, frame);
            }
            let open = &mut self.frames[frame as usize];
            if covered {
                open.credit = 0.0;
            }
            (frame, reward) = (open.above, open.credit + reward);
        }
    }

    /// Finds the best slot of `frame`, and returns its reward.
    #[inline(always)]
    fn rank(&mut self, tree: &Tree, frame: u32) -> f64 {
        let chunks = self.frames[frame as usize].chunks.clone();
        let (top, runner_up) = lanes::top_two(&self.rewards[chunks.clone()]);
        let best = if top == runner_up && top >= 0.0 {
            self.break_tie(tree, frame, top)
        } else {
            chunks.start * LANES + lanes::find(&self.rewards[chunks], top)
        };
        let open = &mut self.frames[frame as usize];
        (open.best, open.runner_up) = (best, runner_up);
        top
    }

    /// Among the slots of `frame` whose reward is `top`, the one that leads to the highest
    /// probability, and then to the lowest column. A closed gate bounds both.
    #[cold]
    fn break_tie(&self, tree: &Tree, frame: u32, top: f64) -> usize {
        let chunks = &self.frames[frame as usize].chunks;
        let slots = chunks.start * LANES..chunks.end * LANES;
        let tied = slots.filter(|&slot| self.rewards.as_flattened()[slot] == top);
        let key = |&slot: &usize| {
            let (frame, end) = self.descend(frame, slot);
            (self.mass(end).to_bits(), std::cmp::Reverse(self.branch(tree, frame, end).column))
        };
        tied.max_by_key(key).expect("the top reward is a slot's")
    }

    #[inline(always)]
    fn branch(&self, tree: &Tree, frame: u32, slot: usize) -> Branch {
        let Frame { chunks, first_branch, .. } = &self.frames[frame as usize];
        if frame == 0 {
            tree.root
        } else {
            tree.branches[first_branch + slot - chunks.start * LANES]
        }
    }

    #[inline(always)]
    fn mass(&self, slot: usize) -> f64 {
        self.masses.as_flattened()[slot]
    }

    #[inline(always)]
    fn reserve(&mut self, chunks: usize) {
        if self.masses.len() < chunks {
            self.masses.resize(chunks, [0.0; LANES]);
            self.rewards.resize(chunks, [0.0; LANES]);
            self.below.resize(chunks, [NONE; LANES]);
        }
    }
}
