//! The paths of a per-parent model, from gate to gate and on to the classes.

use super::Result;
use super::error::ensure;
use super::file::File;
use super::gates::Gates;
use super::lanes::{Chunk, LANES, chunk};
use crate::{Decoder, Weights};

pub const NONE: u32 = u32::MAX;

/// Where an output leads, past any gates that have one output.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    /// The weight of the nodes on the way.
    pub weight: f64,
    /// `weight` plus the heaviest path that follows.
    pub heaviest: f64,
    /// The gate at the end, or `NONE` at a class.
    pub gate: u32,
    /// The lowest column at or under the end.
    pub column: u32,
}

/// How the gates of a per-parent model hang together.
///
/// Invariant: gate 0 is at the root, each other gate follows exactly one output
/// of an earlier gate, and each class ends exactly one output.
#[derive(Debug)]
pub struct Tree {
    pub root: Branch,
    /// One for each lane of the gates' chunks.
    pub branches: Vec<Branch>,
    /// The branches' `heaviest` again, as chunks. It is negative in a lane of padding.
    pub heaviest: Vec<Chunk>,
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
        ensure!(homes.first() == Some(&0), "the first gate must be at the root");
        let output_count = gates.outputs(gates.len() as u32 - 1).end;
        ensure!(targets.len() == output_count, "'outputs.nodes' has the wrong length");

        // Deepest first. An output takes its class or its gate, so none is used twice.
        let mut columns = taxonomy.columns_of(decoder.classes())?;
        let mut entries: Vec<Option<(Branch, f64)>> = vec![None; taxonomy.node_count()];
        let unset = Branch { weight: 0.0, heaviest: -1.0, gate: NONE, column: NONE };
        let (mut branches, mut order) = (vec![unset; gates.chunk_count() * LANES], vec![]);
        for (gate, &home) in homes.iter().enumerate().rev() {
            let (outputs, lanes) = (gates.outputs(gate as u32), gates.lanes(gate as u32));
            let (mut entry, mut lightest) = (Branch { gate: gate as u32, ..unset }, f64::INFINITY);
            for (output, lane) in outputs.zip(lanes.clone()) {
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
                branches[lane] = branch;
                entry.heaviest = entry.heaviest.max(branch.heaviest);
                entry.column = entry.column.min(branch.column);
                lightest = lightest.min(light + weight);
            }
            if lanes.len() == 1 {
                entry = branches[lanes.start];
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
        let heaviest = branches.chunks(LANES).map(|part| chunk(|i| part[i].heaviest)).collect();
        Ok(Self { root, branches, heaviest, order, path_weight })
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
            let (lanes, mass) = (gates.lanes(gate), masses[gate as usize]);
            for (branch, share) in self.branches[lanes.clone()].iter().zip(&shares[lanes]) {
                give(masses, branch, mass * share);
            }
        }
    }
}
