//! Lazy K-H: the exact picks, from only the gates that can change them.
//!
//! No class under a closed gate v collects more than W(v)·p(v), where W(v) is the
//! heaviest path from v down, so the gate stands in with that bound. The search
//! walks down the best bounds and opens the gate that it meets. When it meets a
//! class instead, nothing can beat that class: it is picked, and the weights on
//! its path drop to zero.

use std::ops::Range;

use super::Result;
use super::error::ensure;
use super::file::File;
use super::gates::{Gates, Overflow};
use crate::picks::Pick;
use crate::{Decoder, Weights};

const NONE: u32 = u32::MAX;

/// Where an output leads, past any gates that have one output.
#[derive(Clone, Copy, Debug)]
struct Branch {
    /// The weight of the nodes on the way.
    weight: f64,
    /// `weight` plus the heaviest path that follows.
    heaviest: f64,
    /// The gate at the end, or `NONE` at a class.
    gate: u32,
    /// The lowest column at or under the end.
    column: u32,
}

/// How the gates of a per-parent model hang together.
///
/// Invariant: gate 0 is at the root, each other gate follows exactly one output
/// of an earlier gate, and each class ends exactly one output.
#[derive(Debug)]
pub struct Tree {
    root: Branch,
    branches: Vec<Branch>,
    /// The gates of the branches, each after the one that leads to it.
    order: Vec<u32>,
    /// The weight of the path to a class, if it is the same for all of them.
    pub path_weight: Option<f64>,
}

impl Tree {
    pub fn read(
        file: &File<'_>,
        gates: &Gates,
        decoder: &Decoder,
        weights: &Weights,
    ) -> Result<Self> {
        let taxonomy = decoder.taxonomy();
        ensure!(taxonomy.is_tree(), "a per-parent model needs a tree");
        let homes = file.indices("gates.nodes", taxonomy.node_count())?;
        let targets = file.indices("outputs.nodes", taxonomy.node_count())?;
        ensure!(homes.len() == gates.len(), "'gates.nodes' needs one node for each gate");
        ensure!(targets.len() == gates.output_count(), "'outputs.nodes' has the wrong length");
        ensure!(homes.first() == Some(&0), "the first gate must be at the root");

        // Deepest first. An output takes its class or its gate, so none is used twice.
        let mut columns = taxonomy.columns_of(decoder.classes())?;
        let mut entries: Vec<Option<(Branch, f64)>> = vec![None; taxonomy.node_count()];
        let unset = Branch { weight: 0.0, heaviest: 0.0, gate: NONE, column: NONE };
        let (mut branches, mut order) = (vec![unset; targets.len()], vec![]);
        for (gate, &home) in homes.iter().enumerate().rev() {
            let outputs = gates.outputs(gate as u32);
            let (mut entry, mut lightest) = (Branch { gate: gate as u32, ..unset }, f64::INFINITY);
            for output in outputs.clone() {
                let node = targets[output];
                let own = node == home;
                ensure!(own || taxonomy.parents(node) == [home], "output {output} skips a level");
                let class = || {
                    let (column, weight) = (columns[node as usize].take()?, weights.below(node));
                    Some((Branch { weight, heaviest: weight, gate: NONE, column }, weight))
                };
                let end = entries[node as usize].take_if(|_| !own).or_else(class);
                ensure!(end.is_some(), "output {output} leads to no later gate and no class");
                let (mut branch, light) = end.expect("checked above");
                let weight = if own { 0.0 } else { weights.of(node) };
                branch.weight += weight;
                branch.heaviest += weight;
                branches[output] = branch;
                entry.heaviest = entry.heaviest.max(branch.heaviest);
                entry.column = entry.column.min(branch.column);
                lightest = lightest.min(light + weight);
            }
            if outputs.len() == 1 {
                entry = branches[outputs.start];
            } else {
                order.push(gate as u32);
            }
            let vacant = entries[home as usize].replace((entry, lightest)).is_none();
            ensure!(vacant, "node {home} has two gates");
        }
        order.reverse();
        let (root, lightest) = entries[0].take().expect("the first gate is at the root");
        ensure!(entries.iter().all(Option::is_none), "no output leads to one of the gates");
        ensure!(columns.iter().all(Option::is_none), "no output leads to one of the classes");
        ensure!(root.heaviest.is_finite(), "the weights of a path overflow");

        let level = root.heaviest - lightest <= root.heaviest * 1e-14;
        let path_weight = (level || weights.is_level()).then_some(root.heaviest);
        Ok(Self { root, branches, order, path_weight })
    }

    /// The number of gates with a choice to make.
    pub fn gate_count(&self) -> usize {
        self.order.len()
    }

    /// Multiplies every gate's `shares` down the tree, into each class's `proba`.
    pub fn spread(&self, gates: &Gates, shares: &[f64], masses: &mut Vec<f64>, proba: &mut [f64]) {
        masses.resize(gates.len(), 0.0);
        let mut give = |masses: &mut [f64], branch: &Branch, mass| match branch.gate {
            NONE => proba[branch.column as usize] = mass,
            gate => masses[gate as usize] = mass,
        };
        give(masses, &self.root, 1.0);
        for &gate in &self.order {
            let (outputs, mass) = (gates.outputs(gate), masses[gate as usize]);
            for (branch, share) in self.branches[outputs.clone()].iter().zip(&shares[outputs]) {
                give(masses, branch, mass * share);
            }
        }
    }
}

/// A branch that the search has reached.
#[derive(Clone, Copy)]
struct Slot {
    /// The best reward at or under the branch, or a bound on it while the gate that
    /// leads there is closed. It is -inf once every class there is picked.
    reward: f64,
    /// What breaks a tie: the higher probability, then the lower column.
    probability: f64,
    column: u32,
    gate: u32,
    /// The frame of `gate`, once it is open.
    frame: u32,
    /// What the branch itself gives to the first pick under it.
    credit: f64,
}

impl Slot {
    #[inline]
    fn new(branch: &Branch, mass: f64) -> Self {
        let Branch { weight, heaviest, gate, column } = *branch;
        let (reward, credit) = (heaviest * mass, weight * mass);
        Self { reward, probability: mass, column, gate, frame: NONE, credit }
    }
}

/// An open gate.
struct Frame {
    slots: Range<usize>,
    best: usize,
}

/// One row's search. Its buffers serve row after row.
#[derive(Default)]
pub struct Search {
    /// The root's slot, and then each frame's.
    slots: Vec<Slot>,
    frames: Vec<Frame>,
    /// The slots with open gates on the way to the best bound.
    path: Vec<usize>,
    shares: Vec<f64>,
}

impl Search {
    pub fn start(&mut self, tree: &Tree) {
        self.slots.clear();
        self.frames.clear();
        self.slots.push(Slot::new(&tree.root, 1.0));
    }

    /// The number of gates opened since the start.
    pub fn opened(&self) -> usize {
        self.frames.len()
    }

    /// The next pick, of which there must be one. `evaluate` gives a gate's shares.
    #[inline]
    pub fn next(
        &mut self,
        tree: &Tree,
        gates: &Gates,
        mut evaluate: impl FnMut(u32, &mut Vec<f64>) -> Result<(), Overflow>,
    ) -> Result<Pick, Overflow> {
        loop {
            self.path.clear();
            let mut at = 0;
            while let Some(frame) = self.frames.get(self.slots[at].frame as usize) {
                self.path.push(at);
                at = frame.best;
            }
            let Slot { gate, probability, column, .. } = self.slots[at];
            if gate == NONE {
                let reward = self.slots[0].reward;
                self.slots[at].reward = f64::NEG_INFINITY;
                self.path.iter().for_each(|&above| self.slots[above].credit = 0.0);
                self.update();
                return Ok(Pick { column, probability, reward });
            }

            evaluate(gate, &mut self.shares)?;
            let first = self.slots.len();
            let branches = tree.branches[gates.outputs(gate)].iter().zip(&self.shares);
            self.slots.extend(branches.map(|(to, share)| Slot::new(to, probability * share)));
            self.slots[at].frame = self.frames.len() as u32;
            self.frames.push(Frame { slots: first..self.slots.len(), best: first });
            self.path.push(at);
            self.update();
        }
    }

    /// Works out the bounds along the path again, from the bottom up.
    #[inline]
    fn update(&mut self) {
        for &at in self.path.iter().rev() {
            let frame = &mut self.frames[self.slots[at].frame as usize];
            frame.best = frame.slots.start + best(&self.slots[frame.slots.clone()]);
            let Slot { reward, probability, column, .. } = self.slots[frame.best];
            let slot = &mut self.slots[at];
            *slot = Slot { reward: slot.credit + reward, probability, column, ..*slot };
        }
    }
}

/// The position of the greatest (reward, probability, lower column).
#[inline]
fn best(slots: &[Slot]) -> usize {
    // Rewards are -inf or not negative, so they sort as their bits do, and integers
    // compare without a branch to mispredict.
    let rank = |slot: &Slot| slot.reward.to_bits() as i64;
    let (mut best, mut top) = (0, rank(&slots[0]));
    for (at, slot) in slots.iter().enumerate().skip(1) {
        let mut better = rank(slot) > top;
        if rank(slot) == top {
            let lead = &slots[best];
            better = (slot.probability, lead.column) > (lead.probability, slot.column);
        }
        (best, top) = std::hint::select_unpredictable(better, (at, rank(slot)), (best, top));
    }
    best
}
