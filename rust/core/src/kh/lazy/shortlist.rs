//! The likeliest classes, by best-first search, and new probabilities for them.
//!
//! No class under a closed model is likelier than the model itself, so only the models that
//! could hold a candidate are opened. All other classes keep their proportions. So a closed model
//! stays closed, with its bound times one factor, and the search goes on as ever.

use super::tree::{ModelTree, NONE};
use super::{Conditionals, LazySearch};
use crate::simd::{self, Simd, SimdBase, SimdMask, WIDTH, dispatch};

/// The most candidates: whole chunks.
pub const MOST_CANDIDATES: usize = 32;

/// One of a row's likeliest classes.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub column: u32,
    pub probability: f64,
    frame: u32,
    slot: u32,
}

/// A row's likeliest classes. Its buffers serve row after row.
#[derive(Default)]
pub struct Shortlist {
    /// The likeliest first, and of equals the lowest column.
    pub candidates: Vec<Candidate>,
    /// The probability of all the other classes.
    pub rest: f64,
    /// The closed models that may hold a candidate.
    pending: Vec<Candidate>,
}

impl Shortlist {
    /// What a class needs to become a candidate: `floor` times the likeliest's probability.
    #[inline(always)]
    fn bar(&self, floor: f64) -> f64 {
        let least = self.candidates.first().map_or(0.0, |top| top.probability * floor);
        self.candidates.get(MOST_CANDIDATES - 1).map_or(least, |last| last.probability.max(least))
    }

    #[inline(always)]
    fn admit(&mut self, new: Candidate) {
        let is_after = |old: &Candidate| {
            old.probability < new.probability
                || (old.probability == new.probability && old.column > new.column)
        };
        let mut at = self.candidates.len();
        self.candidates.push(new);
        while at > 0 && is_after(&self.candidates[at - 1]) {
            self.candidates[at] = self.candidates[at - 1];
            at -= 1;
        }
        self.candidates[at] = new;
        self.candidates.truncate(MOST_CANDIDATES);
    }

    #[inline(always)]
    fn take_likeliest_model(&mut self) -> Option<Candidate> {
        let (mut best, mut top) = (0, self.pending.first()?.probability);
        for (at, model) in self.pending.iter().enumerate() {
            best = std::hint::select_unpredictable(model.probability > top, at, best);
            top = top.max(model.probability);
        }
        Some(self.pending.swap_remove(best))
    }
}

impl LazySearch {
    /// Finds the likeliest classes straight after the start, down to `floor` times the first's
    /// probability, and takes their probabilities out of the search. [`Self::reshare`] must follow.
    pub fn shortlist<C: Conditionals>(
        &mut self,
        tree: &ModelTree,
        row: &C,
        floor: f64,
        list: &mut Shortlist,
    ) -> Result<(), C::Error> {
        list.candidates.clear();
        list.pending.clear();
        let root = Candidate { column: tree.root.column, probability: 1.0, frame: 0, slot: 0 };
        if tree.root.model == NONE { &mut list.candidates } else { &mut list.pending }.push(root);
        dispatch!(simd => {
            while let Some(model) = list.take_likeliest_model() {
                if model.probability < list.bar(floor) {
                    break;
                }
                self.open(simd, tree, row, model.frame, model.slot as usize)?;
                self.offer_slots(simd, tree, floor, list);
            }
            let bar = list.bar(floor);
            list.candidates.retain(|candidate| candidate.probability >= bar);
            // A sum of what is left, since a difference would lose a sure row's digits.
            let slots = self.probabilities.as_flattened_mut();
            self.frames[1..].iter().for_each(|frame| slots[frame.entry] = 0.0);
            list.candidates.iter().for_each(|candidate| slots[candidate.slot as usize] = 0.0);
            let end = self.frames[self.frames.len() - 1].chunks.end;
            list.rest = simd::sum(simd, &self.probabilities[1..end]);
            Ok(())
        })
    }

    /// Offers `list` the slots of the newest frame that reach its bar.
    #[inline(always)]
    fn offer_slots<S: Simd>(&self, simd: S, tree: &ModelTree, floor: f64, list: &mut Shortlist) {
        let frame = self.frames.len() as u32 - 1;
        for chunk in self.frames[frame as usize].chunks.clone() {
            // Padding has no probability, and nor does any candidate.
            let bar = simd::splat(simd, list.bar(floor).max(f64::MIN_POSITIVE));
            let mut lanes = simd::load(simd, &self.probabilities[chunk]).simd_ge(bar).to_bitmask();
            while lanes != 0 {
                let slot = chunk * WIDTH + lanes.trailing_zeros() as usize;
                let (edge, probability) = (self.edge(tree, frame, slot), self.probability(slot));
                let found =
                    Candidate { column: edge.column, probability, frame, slot: slot as u32 };
                if edge.model == NONE {
                    list.admit(found)
                } else {
                    list.pending.push(found)
                }
                lanes &= lanes - 1;
            }
        }
    }

    /// The probabilities of the last choice above a candidate, and of the first on the way to it.
    #[inline(always)]
    pub fn ancestors(&self, candidate: &Candidate) -> [f64; 2] {
        let frame = &self.frames[candidate.frame as usize];
        [frame.probability, if candidate.frame <= 1 { candidate.probability } else { frame.top }]
    }

    /// Gives the candidates their new probabilities, and multiplies all others by `factor`.
    pub fn reshare(&mut self, tree: &ModelTree, list: &Shortlist, factor: f64) {
        let end = self.frames[self.frames.len() - 1].chunks.end;
        dispatch!(simd => {
            let (zero, nothing) = (simd::splat(simd, 0.0_f64), simd::splat(simd, f64::NEG_INFINITY));
            for chunk in &mut self.probabilities[1..end] {
                *chunk = (simd::load(simd, chunk) * factor).to_array();
            }
            for candidate in &list.candidates {
                self.probabilities.as_flattened_mut()[candidate.slot as usize] = candidate.probability;
            }
            for frame in &self.frames[1..] {
                for (at, heaviest) in frame.chunks.clone().zip(&tree.heaviest[frame.first_edge / WIDTH..]) {
                    let heaviest = simd::load(simd, heaviest);
                    let bounds = heaviest * simd::load(simd, &self.probabilities[at]);
                    self.rewards[at] = simd::Lanes::if_above(zero, heaviest, nothing, bounds).to_array();
                }
            }
        });
    }
}
