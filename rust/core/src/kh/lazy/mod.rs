//! Lazy K-H: the exact picks, from only the node models that can change them.
//!
//! No class under a node v collects more than W(v)·p(v), where W(v) is the heaviest
//! path from v down, so a model that is still *closed* stands in with that bound. The
//! search walks down the best bounds and opens the model that it meets. When it meets
//! a class instead, nothing can beat that class: it is picked, and the weights on its
//! path drop to zero.

mod scope;
mod shortlist;
#[cfg(test)]
mod tests;
mod tree;

use std::convert::Infallible;
use std::ops::Range;

pub use scope::Marks;
pub use shortlist::{MOST_CANDIDATES, Shortlist};
pub use tree::ModelTree;
use tree::{Edge, NONE};

use crate::picks::{Pick, tie_key};
use crate::simd::{self, Chunk, Lanes, Simd, SimdBase, WIDTH, dispatch};
use crate::{Decoder, Deepest};

/// One row's p(child | parent), a parent at a time.
pub trait Conditionals {
    type Error;

    /// Sets `shares` to the probabilities of the outputs of `model`, and 0 in padding.
    fn evaluate<S: Simd>(
        &self,
        simd: S,
        model: u32,
        shares: &mut [Chunk<f64>],
    ) -> Result<(), Self::Error>;
}

/// An open model. A *slot* is one of its lanes in the search's chunks.
struct Frame {
    chunks: Range<usize>,
    /// The edge of its first slot.
    first_edge: usize,
    /// The slot with the greatest (reward, probability, lower column).
    best: usize,
    /// The greatest reward of the other slots. Only the best slot's ever changes, so it
    /// stays the best for as long as it is above this.
    runner_up: f64,
    /// The frame that leads here, and its slot that does.
    above: u32,
    entry: usize,
    /// That slot's probability when this was opened, and that of the first choice on the way.
    probability: f64,
    top: f64,
    /// Whether all of it is within the scope.
    inside: bool,
    /// δ: what the edge that leads here gives to the first pick under it.
    delta: f64,
}

/// Shares that are already known, laid out as the models' chunks.
pub struct Evaluated<'a>(pub &'a ModelTree, pub &'a [Chunk<f64>]);

impl Conditionals for Evaluated<'_> {
    type Error = Infallible;

    #[inline(always)]
    fn evaluate<S: Simd>(
        &self,
        _: S,
        model: u32,
        out: &mut [Chunk<f64>],
    ) -> Result<(), Infallible> {
        out.copy_from_slice(&self.1[self.0.chunks(model)]);
        Ok(())
    }
}

/// One row's search. Its buffers serve row after row.
///
/// Invariant: each open model's slot holds its frame's delta plus its best reward. The
/// first frame has one slot, for the root, which so bounds the next pick's reward.
#[derive(Default)]
pub struct LazySearch {
    frames: Vec<Frame>,
    /// Each slot's probability.
    probabilities: Vec<Chunk<f64>>,
    /// The best reward at or under each slot, or a bound on it while a closed model
    /// leads. It is -inf once every class there is picked, and in padding.
    rewards: Vec<Chunk<f64>>,
    /// The frame that each slot leads to, or `NONE` at a class or a closed model.
    below: Vec<Chunk<u32>>,
}

impl LazySearch {
    /// Forgets the last row. [`Self::settle`] must come before any answer.
    #[inline]
    pub fn start(&mut self, tree: &ModelTree) {
        self.frames.clear();
        self.reserve(1);
        (self.probabilities[0][0], self.rewards[0][0], self.below[0][0]) =
            (1.0, tree.root.heaviest, NONE);
        self.frames.push(Frame {
            chunks: 0..1,
            first_edge: tree.root_lane() as usize,
            best: 0,
            runner_up: 0.0,
            above: NONE,
            entry: 0,
            probability: 1.0,
            top: 1.0,
            inside: true,
            delta: 0.0,
        });
    }

    /// Conditions the search on a scope, and restores the invariant in the open models.
    #[inline]
    pub fn settle<C: Conditionals>(
        &mut self,
        tree: &ModelTree,
        row: &C,
        marks: &Marks,
    ) -> Result<(), C::Error> {
        if marks.allow_all() && self.frames.len() == 1 {
            return Ok(());
        }
        dispatch!(simd => {
            let mut frame = 0;
            while frame < self.frames.len() && !marks.allow_all() {
                self.mask(simd, tree, row, marks, frame)?;
                frame += 1;
            }
            for frame in (1..self.frames.len()).rev() {
                let Frame { entry, above, ref chunks, .. } = self.frames[frame];
                // A sum of what is left, since a difference would lose a small scope's digits.
                let mass = simd::sum(simd, &self.probabilities[chunks.clone()]);
                let delta = self.edge(tree, above, entry).weight * mass;
                self.frames[frame].delta = delta;
                let reward = delta + self.rank(simd, tree, frame as u32);
                self.set(entry, mass, reward);
            }
            if self.mass() == 0.0 {
                self.set(0, 0.0, f64::NEG_INFINITY);
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn set(&mut self, slot: usize, probability: f64, reward: f64) {
        self.probabilities.as_flattened_mut()[slot] = probability;
        self.rewards.as_flattened_mut()[slot] = reward;
    }

    /// The probability of the scope, which every answer is divided by.
    #[inline(always)]
    pub fn mass(&self) -> f64 {
        self.probability(0)
    }

    /// The deepest node with a probability of at least `confidence`, before any pick.
    /// It opens only the models of such nodes.
    pub fn deepest<C: Conditionals>(
        &mut self,
        tree: &ModelTree,
        row: &C,
        decoder: &Decoder,
        confidence: f64,
    ) -> Result<Deepest, C::Error> {
        let (mut best, mass, mut frame) = (Deepest::ROOT, self.mass(), 0);
        dispatch!(simd => {
            while let Some(Frame { chunks, .. }) = self.frames.get(frame as usize) {
                let slots = if frame == 0 { 0..1 } else { chunks.start * WIDTH..chunks.end * WIDTH };
                for slot in slots {
                    let probability = self.probability(slot) / mass;
                    if probability >= confidence {
                        let edge = self.edge(tree, frame, slot);
                        let node = tree.end(edge, decoder.classes());
                        best.offer(decoder.taxonomy(), node, probability);
                        if edge.model != NONE && self.below.as_flattened()[slot] == NONE {
                            self.open(simd, tree, row, frame, slot)?;
                        }
                    }
                }
                frame += 1;
            }
            Ok(best)
        })
    }

    /// The number of models opened since the start.
    pub fn opened(&self) -> usize {
        self.frames.len() - 1
    }

    /// The next pick, if a class is left.
    pub fn next<C: Conditionals>(
        &mut self,
        tree: &ModelTree,
        row: &C,
    ) -> Result<Option<Pick>, C::Error> {
        if self.rewards[0][0] == f64::NEG_INFINITY {
            return Ok(None);
        }
        dispatch!(simd => loop {
            let (frame, slot) = self.descend(0, 0);
            let edge = self.edge(tree, frame, slot);
            if edge.model == NONE {
                let probability = self.probability(slot) / self.mass();
                let reward = self.rewards[0][0] / self.mass();
                self.ascend(simd, tree, frame, f64::NEG_INFINITY, true);
                return Ok(Some(Pick { column: edge.column, probability, reward }));
            }
            let delta = self.open(simd, tree, row, frame, slot)?;
            let reward = delta + self.rank(simd, tree, self.frames.len() as u32 - 1);
            self.ascend(simd, tree, frame, reward, false);
        })
    }

    /// Follows the best slots from `slot` of `frame` to a class or a closed model.
    #[inline(always)]
    fn descend(&self, mut frame: u32, mut slot: usize) -> (u32, usize) {
        loop {
            match self.below.as_flattened()[slot] {
                NONE => return (frame, slot),
                next => (frame, slot) = (next, self.frames[next as usize].best),
            }
        }
    }

    /// Evaluates the model that the slot `entry` of the frame `above` leads to, and returns
    /// the new frame's delta.
    #[inline(always)]
    fn open<S: Simd, C: Conditionals>(
        &mut self,
        simd: S,
        tree: &ModelTree,
        row: &C,
        above: u32,
        entry: usize,
    ) -> Result<f64, C::Error> {
        let edge = self.edge(tree, above, entry);
        let (own, probability, frame) =
            (tree.chunks(edge.model), self.probability(entry), self.frames.len());
        let first = self.frames[frame - 1].chunks.end;
        let chunks = first..first + own.len();
        self.reserve(chunks.end);
        row.evaluate(simd, edge.model, &mut self.probabilities[chunks.clone()])?;
        let (zero, nothing) = (simd::splat(simd, 0.0_f64), simd::splat(simd, f64::NEG_INFINITY));
        for (at, heaviest) in chunks.clone().zip(&tree.heaviest[own.clone()]) {
            // Equation 2 read downwards, and then the bound W(v)·p(v).
            let probabilities = simd::load(simd, &self.probabilities[at]) * probability;
            let heaviest = simd::load(simd, heaviest);
            self.probabilities[at] = probabilities.to_array();
            self.rewards[at] =
                zero.if_above(heaviest, nothing, heaviest * probabilities).to_array();
            self.below[at] = [NONE; WIDTH];
        }
        self.below.as_flattened_mut()[entry] = frame as u32;
        let (first_edge, delta) = (own.start * WIDTH, edge.weight * probability);
        let top = if above <= 1 { probability } else { self.frames[above as usize].top };
        let (best, runner_up, inside) = (0, 0.0, true);
        self.frames.push(Frame {
            chunks,
            first_edge,
            best,
            runner_up,
            above,
            entry,
            probability,
            top,
            inside,
            delta,
        });
        Ok(delta)
    }

    /// Sets the reward of the best slot of `frame`, and works out the best slots from
    /// there up. After a pick, `covered` is true.
    #[inline(always)]
    fn ascend<S: Simd>(
        &mut self,
        simd: S,
        tree: &ModelTree,
        mut frame: u32,
        mut reward: f64,
        covered: bool,
    ) {
        loop {
            let Frame { best, runner_up, .. } = self.frames[frame as usize];
            self.rewards.as_flattened_mut()[best] = reward;
            if frame == 0 {
                return;
            }
            if reward <= runner_up {
                reward = self.rank(simd, tree, frame);
            }
            let open = &mut self.frames[frame as usize];
            if covered {
                open.delta = 0.0;
            }
            (frame, reward) = (open.above, open.delta + reward);
        }
    }

    /// Finds the best slot of `frame`, and returns its reward.
    #[inline(always)]
    fn rank<S: Simd>(&mut self, simd: S, tree: &ModelTree, frame: u32) -> f64 {
        let chunks = self.frames[frame as usize].chunks.clone();
        let (top, runner_up) = simd::top_two(simd, &self.rewards[chunks.clone()]);
        let best = if top == runner_up && top >= 0.0 {
            self.break_tie(tree, frame, top)
        } else {
            chunks.start * WIDTH + simd::position(simd, &self.rewards[chunks], top)
        };
        let open = &mut self.frames[frame as usize];
        (open.best, open.runner_up) = (best, runner_up);
        top
    }

    /// Among the slots of `frame` whose reward is `top`, the one that leads to the highest
    /// probability, and then to the lowest column. A closed model bounds both.
    #[cold]
    fn break_tie(&self, tree: &ModelTree, frame: u32, top: f64) -> usize {
        let chunks = &self.frames[frame as usize].chunks;
        let slots = chunks.start * WIDTH..chunks.end * WIDTH;
        let tied = slots.filter(|&slot| self.rewards.as_flattened()[slot] == top);
        let key = |&slot: &usize| {
            let (frame, end) = self.descend(frame, slot);
            tie_key(self.probability(end), self.edge(tree, frame, end).column)
        };
        tied.max_by_key(key).expect("the top reward is a slot's")
    }

    #[inline(always)]
    fn edge(&self, tree: &ModelTree, frame: u32, slot: usize) -> Edge {
        let Frame { chunks, first_edge, .. } = &self.frames[frame as usize];
        if frame == 0 { tree.root } else { tree.edges[first_edge + slot - chunks.start * WIDTH] }
    }

    #[inline(always)]
    fn probability(&self, slot: usize) -> f64 {
        self.probabilities.as_flattened()[slot]
    }

    #[inline(always)]
    fn reserve(&mut self, chunks: usize) {
        if self.probabilities.len() < chunks {
            self.probabilities.resize(chunks, [0.0; WIDTH]);
            self.rewards.resize(chunks, [0.0; WIDTH]);
            self.below.resize(chunks, [NONE; WIDTH]);
        }
    }
}
