//! A scope in the lazy search.
//!
//! Only the models above a named node are partly allowed. They are opened first, and their
//! slots get the probability that the scope leaves there. Every model that is still closed is
//! then allowed whole or not at all, so its bound holds and the search goes on as ever.

use super::tree::{ModelTree, NONE};
use super::{Conditionals, LazySearch};
use crate::simd::{self, Simd, WIDTH, dispatch};
use crate::{Result, Scope};

/// All under the lane is within the scope.
const WITHIN: u8 = 1;
/// The lane ends in an excluded class.
const EXCLUDED: u8 = 2;
/// A mark, shifted so far, says that a lane further down has it.
const BELOW: u8 = 2;

/// A scope as marks on a tree's lanes, for any number of rows.
pub struct Marks {
    /// In the order of the lanes, each of which is here once.
    lanes: Vec<(u32, u8)>,
    /// Whether `within` allows everything.
    everywhere: bool,
}

impl Marks {
    /// No scope.
    pub const ALL: Self = Self { lanes: vec![], everywhere: true };

    /// Takes time in the paths to the nodes that `scope` names.
    #[inline]
    pub fn new(tree: &ModelTree, scope: Scope<'_>) -> Result<Self> {
        let mut lanes = vec![];
        if !scope.is_all() {
            scope.check(tree.node_lanes.len(), tree.class_lanes.len())?;
            let within = scope.within.unwrap_or_default();
            lanes.reserve(WIDTH * (within.len() + scope.exclude.len()));
            let within = within.iter().map(|&node| (tree.node_lanes[node as usize], WITHIN));
            let excluded =
                scope.exclude.iter().map(|&at| (tree.class_lanes[at as usize], EXCLUDED));
            for (lane, mark) in within.chain(excluded).filter(|&(lane, _)| lane != NONE) {
                lanes.push((lane, mark));
                lanes.extend(tree.lanes_above(lane).map(|above| (above, mark << BELOW)));
            }
            lanes.sort_unstable_by_key(|&(lane, _)| lane);
            lanes.dedup_by(|next, kept| {
                kept.1 |= if next.0 == kept.0 { next.1 } else { 0 };
                next.0 == kept.0
            });
        }
        Ok(Self { lanes, everywhere: scope.within.is_none() })
    }

    #[inline]
    pub(super) fn allow_all(&self) -> bool {
        self.everywhere && self.lanes.is_empty()
    }
}

impl LazySearch {
    /// Opens the models that are partly allowed, and conditions the search on the scope.
    pub(super) fn restrict<C: Conditionals>(
        &mut self,
        tree: &ModelTree,
        row: &C,
        marks: &Marks,
    ) -> Result<(), C::Error> {
        dispatch!(simd => {
            self.partial.clear();
            self.partial.push((0, marks.everywhere));
            let mut frame = 0;
            while frame < self.frames.len() {
                self.mask(simd, tree, row, marks, frame)?;
                frame += 1;
            }
            for frame in (1..self.frames.len()).rev() {
                let (entry, open) = (self.partial[frame].0, &self.frames[frame]);
                // A sum of what is left, since a difference would lose a small scope's digits.
                let mass = simd::sum(simd, &self.probabilities[open.chunks.clone()]);
                let delta = self.edge(tree, open.above, entry).weight * mass;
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

    /// Empties the slots of `frame` that are not allowed, and opens those that partly are.
    #[inline(always)]
    fn mask<S: Simd, C: Conditionals>(
        &mut self,
        simd: S,
        tree: &ModelTree,
        row: &C,
        marks: &Marks,
        frame: usize,
    ) -> Result<(), C::Error> {
        let (open, inside) = (&self.frames[frame], self.partial[frame].1);
        let (slots, first) = (open.chunks.start * WIDTH..open.chunks.end * WIDTH, open.first_edge);
        let from = marks.lanes.partition_point(|&(lane, _)| (lane as usize) < first);
        let own = marks.lanes[from..].iter().map(|&(lane, mark)| (lane as usize - first, mark));
        let mut unmarked = slots.start;
        for (offset, mark) in own.take_while(|&(offset, _)| offset < slots.len()) {
            let slot = slots.start + offset;
            if !inside {
                self.forbid(std::mem::replace(&mut unmarked, slot + 1)..slot);
            }
            let inside = inside || mark & WITHIN != 0;
            if (mark >> BELOW) & (if inside { EXCLUDED } else { WITHIN }) != 0 {
                self.open(simd, tree, row, frame as u32, slot)?;
                self.partial.push((slot, inside));
            } else if !inside || mark & EXCLUDED != 0 {
                self.forbid(slot..slot + 1);
            }
        }
        if !inside {
            self.forbid(unmarked..slots.end);
        }
        Ok(())
    }

    #[inline(always)]
    fn forbid(&mut self, slots: std::ops::Range<usize>) {
        slots.for_each(|slot| self.set(slot, 0.0, f64::NEG_INFINITY));
    }

    #[inline(always)]
    fn set(&mut self, slot: usize, probability: f64, reward: f64) {
        self.probabilities.as_flattened_mut()[slot] = probability;
        self.rewards.as_flattened_mut()[slot] = reward;
    }
}
