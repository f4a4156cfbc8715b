//! The trunk's state for a block of rows, one row per lane.

use super::streams::Streams;
use super::{Block, Lanes, Trunk};
use crate::decode::float::Real;
use crate::decode::sweep::Race;
use crate::decode::ties::tie_key;
use crate::decode::vector::{Lanes as _, Portable, Vector, WIDTH, by_lane};

/// Each vector has an entry per joint.
#[derive(Default)]
pub struct Board<T> {
    /// The best score in the joint's bundle before any pick: -∞ with no bundle.
    first: Vec<Lanes<T>>,
    /// The best score that is left in it, after `taken` picks.
    next: Vec<Lanes<T>>,
    taken: Vec<Lanes<u32>>,
    /// What a pick at or under the joint collects there.
    offered: Vec<Lanes<T>>,
    /// The sum of `offered` from the root down, with a 0 above the root.
    path: Vec<Lanes<T>>,
    /// One bit per lane.
    covered: Vec<u8>,
}

/// The best joint to pick from, in each lane.
pub struct Standings<T> {
    pub best: Lanes<T>,
    second: Lanes<T>,
    joints: Lanes<usize>,
}

impl<T: Real> Standings<T> {
    /// The best joint, unless several tie.
    pub fn winner(&self, lane: usize) -> Option<usize> {
        (self.best[lane] > self.second[lane]).then_some(self.joints[lane])
    }

    /// One of the best joints.
    pub fn any_winner(&self, lane: usize) -> usize {
        self.joints[lane]
    }
}

#[inline(always)]
fn add<T: Real>(a: Lanes<T>, b: Lanes<T>) -> Lanes<T> {
    by_lane(|lane| a[lane] + b[lane])
}

pub fn reset<X: Clone>(vector: &mut Vec<X>, len: usize, value: X) {
    vector.clear();
    vector.resize(len, value);
}

impl<T: Real> Board<T> {
    /// Starts a block, and writes each term's w(v)·p(v) to `rewards`.
    pub fn set_up(&mut self, block: Block<'_, T>, rewards: &mut Vec<Lanes<T>>) {
        let (trunk, zero) = (block.trunk, [T::ZERO; WIDTH]);
        // Until the first race, `path` holds the joints' masses.
        let masses = &mut self.path;
        reset(masses, trunk.joints.len() + 1, zero);
        reset(&mut self.first, trunk.joints.len(), [T::ZERO - T::INFINITY; WIDTH]);
        for (number, joint) in trunk.joints.iter().enumerate() {
            if joint.classes > 0 {
                let (mass, best) = block.rows[0].block_cell(joint.bundle);
                (masses[number], self.first[number]) = (add(masses[number], mass), best);
            }
            masses[joint.parent as usize] = add(masses[joint.parent as usize], masses[number]);
        }
        reset(rewards, trunk.weights.len(), zero);
        for &(term, joint) in &trunk.pieces {
            rewards[term as usize] = add(rewards[term as usize], masses[joint as usize]);
        }
        for (reward, &weight) in rewards.iter_mut().zip(&trunk.weights) {
            *reward = by_lane(|lane| reward[lane] * T::narrow(weight));
        }
        masses[trunk.joints.len()] = zero;
        self.restart();
    }

    /// Takes every pick back.
    pub fn restart(&mut self) {
        self.next.clone_from(&self.first);
        reset(&mut self.taken, self.first.len(), [0; WIDTH]);
        reset(&mut self.covered, self.first.len(), 0);
    }

    /// Offers each term's reward at each of its pieces: nothing, if `rewards` is empty.
    pub fn offer(&mut self, trunk: &Trunk, rewards: &[Lanes<T>]) {
        reset(&mut self.offered, trunk.joints.len(), [T::ZERO; WIDTH]);
        let offered = &mut self.offered[..];
        for &(term, joint) in if rewards.is_empty() { &[][..] } else { &trunk.pieces } {
            offered[joint as usize] = add(offered[joint as usize], rewards[term as usize]);
        }
    }

    /// Finds the joint whose next leaf collects the most.
    pub fn race(&mut self, trunk: &Trunk) -> Standings<T> {
        let (count, path) = (trunk.joints.len(), &mut self.path[..]);
        let mut race = Race::new(Portable::splat(T::ZERO - T::INFINITY));
        let joints = trunk.joints.iter().zip(&self.offered).zip(&self.next);
        for (number, ((joint, &offered), &next)) in joints.enumerate().rev() {
            let above = add(path[joint.parent as usize], offered);
            path[number] = above;
            race.enter(Portable(add(above, next)));
        }
        Standings {
            best: race.best.to_array(),
            second: race.second.to_array(),
            joints: race
                .winner
                .to_array()
                .map(|entrant| count.wrapping_sub(entrant.rank() as usize)),
        }
    }

    /// Decides a tied race as on a tree: by probability, then by column.
    #[cold]
    pub fn untie(
        &self,
        block: Block<'_, T>,
        lane: usize,
        streams: &mut Streams<T>,
        race: &Standings<T>,
    ) -> usize {
        let score = |joint: usize| self.path[joint][lane] + self.next[joint][lane];
        let tied = (0..self.next.len()).filter(|&joint| score(joint) == race.best[lane]);
        let key = |&joint: &usize| {
            let (leaf, _) = streams.get(block, lane, joint, self.taken[joint][lane]);
            tie_key(block.rows[lane], block.ranking.layout.columns[leaf])
        };
        tied.max_by_key(key).expect("a tie")
    }

    /// Removes the next leaf of a joint's bundle, and returns it with its score there.
    #[inline]
    pub fn take(
        &mut self,
        block: Block<'_, T>,
        lane: usize,
        streams: &mut Streams<T>,
        joint: usize,
    ) -> (usize, T) {
        let rank = self.taken[joint][lane];
        self.taken[joint][lane] += 1;
        self.next[joint][lane] = if rank + 1 < block.trunk.joints[joint].classes {
            streams.get(block, lane, joint, rank + 1).1
        } else {
            T::ZERO - T::INFINITY
        };
        streams.get(block, lane, joint, rank)
    }

    /// Covers `joint` and those above it, and shows `hit` each term that has a
    /// piece among the newly covered.
    #[inline]
    pub fn cover(
        &mut self,
        trunk: &Trunk,
        lane: usize,
        mut joint: usize,
        mut hit: impl FnMut(usize),
    ) {
        while let Some(covered) = self.covered.get_mut(joint).filter(|bits| **bits >> lane & 1 == 0)
        {
            *covered |= 1 << lane;
            trunk.terms.get(joint as u32).iter().for_each(|&term| hit(term as usize));
            joint = trunk.joints[joint].parent as usize;
        }
    }

    /// Ends the offers at `joint` and above it.
    pub fn withdraw(&mut self, trunk: &Trunk, lane: usize, mut joint: usize) {
        while self.covered.get(joint).is_some_and(|bits| bits >> lane & 1 == 0) {
            self.offered[joint][lane] = T::ZERO;
            joint = trunk.joints[joint].parent as usize;
        }
    }
}
