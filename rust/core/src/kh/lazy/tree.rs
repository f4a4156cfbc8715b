//! The paths of a per-parent model, from node model to node model and on to the classes.

use std::ops::Range;

use crate::Decoder;
use crate::simd::{Chunk, WIDTH, by_lane};

pub const NONE: u32 = u32::MAX;

/// Where an output leads, past any models that have one output.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The weight of the nodes on the way.
    pub weight: f64,
    /// `weight` plus the heaviest path that follows.
    pub heaviest: f64,
    /// The model at the end, or `NONE` at a class.
    pub model: u32,
    /// The lowest column at or under the end.
    pub column: u32,
}

/// How the node models of a per-parent model hang together.
///
/// Invariant: model 0 is at the root, each other model follows exactly one output
/// of an earlier model, and each class ends exactly one output.
#[derive(Debug)]
pub struct ModelTree {
    pub(super) root: Edge,
    /// One for each lane of the models' chunks.
    pub(super) edges: Vec<Edge>,
    /// The edges' `heaviest` again, as chunks. It is negative in a lane of padding.
    pub(super) heaviest: Vec<Chunk<f64>>,
    /// Each model's lanes. They start a chunk.
    outputs: Vec<Range<usize>>,
    /// The models of the edges, each after the one that leads to it.
    order: Vec<u32>,
    /// Each model's node.
    homes: Vec<u32>,
    /// The lane that leads to each chunk's model. The root's lane comes after all the others.
    entries: Vec<u32>,
    /// The lane with just the classes at or under each node, or `NONE` where there are none.
    pub(super) node_lanes: Vec<u32>,
    /// The lane that ends in each column.
    pub(super) class_lanes: Vec<u32>,
    /// The weight of the path to a class, if it is the same for all of them.
    pub path_weight: Option<f64>,
}

impl ModelTree {
    /// Each of `models` is a node, and the node that each of its outputs leads to: a child,
    /// or the node itself for its own class. A parent with very many children may choose in two
    /// steps. Its *parts* are then numbered after the taxonomy's nodes, each with a model for
    /// some of its children. An error says how they break the invariant.
    pub fn new(models: &[(u32, &[u32])], decoder: &Decoder) -> Result<Self, String> {
        let (taxonomy, weights) = (decoder.taxonomy(), decoder.weights());
        if !taxonomy.is_tree() || models.first().is_none_or(|&(node, _)| node != 0) {
            return Err(
                "a per-parent model needs a tree, and its first node model at the root".into()
            );
        }
        let mut outputs: Vec<Range<usize>> = vec![];
        for (_, targets) in models {
            let start = outputs.last().map_or(0, |before| before.end.next_multiple_of(WIDTH));
            outputs.push(start..start + targets.len());
        }

        // The node that each model chooses at: a part's is its parent's.
        let count = taxonomy.node_count();
        let mut real =
            Vec::from_iter((0..count as u32).chain(std::iter::repeat_n(NONE, models.len())));
        for &(home, targets) in models {
            if real[home as usize] == NONE {
                return Err(format!("no earlier model leads to the part {home}"));
            }
            for &part in targets.iter().filter(|&&node| node as usize >= count) {
                real[part as usize] = real[home as usize];
            }
        }

        // Deepest first. An output takes its class or its model, so none is used twice.
        let mut columns =
            taxonomy.columns_of(decoder.classes()).expect("a decoder has checked them");
        let mut entries: Vec<Option<(Edge, f64)>> = vec![None; real.len()];
        let unset = Edge { weight: 0.0, heaviest: -1.0, model: NONE, column: NONE };
        let (mut edges, mut order) =
            (vec![unset; outputs[models.len() - 1].end.next_multiple_of(WIDTH)], vec![]);
        for (model, &(home, targets)) in models.iter().enumerate().rev() {
            let lanes = outputs[model].clone();
            let (mut entry, mut lightest) = (Edge { model: model as u32, ..unset }, f64::INFINITY);
            for (&node, lane) in targets.iter().zip(lanes.clone()) {
                let (own, is_part) = (node == real[home as usize], node as usize >= count);
                if !own && !is_part && taxonomy.parents(node) != [real[home as usize]] {
                    return Err(format!("an output of node {home} skips a level"));
                }
                let class = || {
                    let (column, weight) =
                        (columns.get_mut(node as usize)?.take()?, weights.below(node));
                    Some((Edge { weight, heaviest: weight, model: NONE, column }, weight))
                };
                let end = entries[node as usize].take_if(|_| !own).or_else(class);
                let (mut edge, light) = end.ok_or_else(|| {
                    format!("an output of node {home} leads to no later model and no class")
                })?;
                let weight = if own || is_part { 0.0 } else { weights.of(node) };
                edge.weight += weight;
                edge.heaviest += weight;
                edges[lane] = edge;
                entry.heaviest = entry.heaviest.max(edge.heaviest);
                entry.column = entry.column.min(edge.column);
                lightest = lightest.min(light + weight);
            }
            if lanes.len() == 1 {
                entry = edges[lanes.start];
            } else {
                order.push(model as u32);
            }
            if entries[home as usize].replace((entry, lightest)).is_some() {
                return Err(format!("node {home} has two models"));
            }
        }
        order.reverse();
        let (root, lightest) = entries[0].take().expect("the first model is at the root");
        if entries.iter().any(Option::is_some) || columns.iter().any(Option::is_some) {
            return Err("no output leads to one of the node models or classes".into());
        }
        if !root.heaviest.is_finite() {
            return Err("the weights of a path overflow".into());
        }

        let level = root.heaviest - lightest <= root.heaviest * 1e-14;
        let path_weight = (level || weights.is_level()).then_some(root.heaviest);
        let heaviest = edges.chunks(WIDTH).map(|part| by_lane(|i| part[i].heaviest)).collect();
        let mut tree = Self {
            root,
            entries: vec![NONE; edges.len() / WIDTH],
            edges,
            heaviest,
            outputs,
            order,
            homes: models.iter().map(|&(home, _)| real[home as usize]).collect(),
            node_lanes: vec![NONE; real.len()],
            class_lanes: vec![NONE; decoder.classes().len()],
            path_weight,
        };
        tree.find_lanes(models);
        tree.node_lanes.truncate(count);
        Ok(tree)
    }

    /// Notes the way back up, from each node, class and model to the lane that leads there.
    fn find_lanes(&mut self, models: &[(u32, &[u32])]) {
        self.node_lanes[0] = self.root_lane();
        for (model, &(home, targets)) in models.iter().enumerate() {
            let (entry, lanes) = (self.node_lanes[home as usize], self.outputs[model].clone());
            let chunks = self.chunks(model as u32);
            self.entries[chunks].fill(entry);
            for (&node, at) in targets.iter().zip(lanes) {
                let lane = if targets.len() == 1 { entry } else { at as u32 };
                if node != self.homes[model] {
                    self.node_lanes[node as usize] = lane;
                }
                if self.edges[at].model == NONE {
                    self.class_lanes[self.edges[at].column as usize] = lane;
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn root_lane(&self) -> u32 {
        self.edges.len() as u32
    }

    /// The lanes that lead to `lane`, from there up to the root's.
    #[inline]
    pub(super) fn lanes_above(&self, lane: u32) -> impl Iterator<Item = u32> {
        let above = |&lane: &u32| self.entries.get(lane as usize / WIDTH).copied();
        std::iter::successors(above(&lane), above)
    }

    /// The node at the end of `edge`.
    #[inline(always)]
    pub(super) fn end(&self, edge: Edge, classes: &[u32]) -> u32 {
        *self.homes.get(edge.model as usize).unwrap_or(&classes[edge.column as usize])
    }

    /// The number of models with a choice to make.
    pub fn model_count(&self) -> usize {
        self.order.len()
    }

    #[inline(always)]
    pub(super) fn chunks(&self, model: u32) -> Range<usize> {
        let lanes = &self.outputs[model as usize];
        lanes.start / WIDTH..lanes.end.div_ceil(WIDTH)
    }

    /// Lays out `shares`, one model's outputs after another's, as the models' chunks.
    pub fn pad(&self, mut shares: &[f64], out: &mut Vec<Chunk<f64>>) {
        out.resize(self.heaviest.len(), [0.0; WIDTH]);
        for lanes in &self.outputs {
            let own = shares.split_off(..lanes.len()).expect("there is a share for each output");
            out.as_flattened_mut()[lanes.clone()].copy_from_slice(own);
        }
    }

    /// Multiplies every model's `shares` down the tree, into each class's `proba`.
    pub fn spread(&self, shares: &[f64], reached: &mut Vec<f64>, proba: &mut [f64]) {
        reached.resize(self.outputs.len(), 0.0);
        let mut give = |reached: &mut [f64], edge: &Edge, probability| match edge.model {
            NONE => proba[edge.column as usize] = probability,
            model => reached[model as usize] = probability,
        };
        give(reached, &self.root, 1.0);
        for &model in &self.order {
            let (lanes, probability) =
                (self.outputs[model as usize].clone(), reached[model as usize]);
            for (edge, share) in self.edges[lanes.clone()].iter().zip(&shares[lanes]) {
                give(reached, edge, probability * share);
            }
        }
    }
}
