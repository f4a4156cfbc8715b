//! Decoding on a DAG, where choosing K classes is weighted maximum coverage.
//!
//! Real DAGs are nearly trees, so the kernel sweeps a spanning tree. A node
//! whose classes are just its subtree's needs nothing more. The classes of any
//! other node, a *shared* one, are a union of disjoint subtrees, its *pieces*.
//! Its reward w(v)·p(v) waits at every piece and goes to the first pick in any
//! of them. [`board`] picks greedily under that rule, and [`bound`] proves how
//! close to optimal that is.

mod board;
mod bound;
mod cover;

pub use cover::Cover;

use self::board::{Board, Game};
use super::float::Real;
use super::layout::Layout;
use super::search::{self, Search};
use super::sweep::{Plan, Swept};
use super::{Method, Options};
use crate::picks::Pick;
use crate::taxonomy::Lists;
use crate::{PicksMut, Weights};

/// The shared nodes, in terms of the spanning tree's layout.
#[derive(Debug)]
pub struct Shared {
    /// Each shared node's weight, divided by `Layout::scale`.
    weights: Vec<f64>,
    /// The groups that are each shared node's pieces.
    pieces: Lists,
    /// The shared nodes that each group is a piece of.
    owners: Lists,
    /// The groups at or above a piece, in rising order.
    core: Vec<u32>,
}

/// Working memory, reused from row to row.
#[derive(Default)]
pub struct Memory {
    start: Board,
    board: Board,
    spare: Board,
    bound: bound::Memory,
}

impl Shared {
    /// `groups` has the layout's group for each node that is a piece.
    pub fn new(cover: &Cover, weights: &Weights, layout: &Layout, groups: &[u32]) -> Self {
        // Nodes with the same classes are covered together, so they count as one.
        let mut merged = std::collections::BTreeMap::<Vec<u32>, f64>::new();
        for (node, pieces) in cover.shared.iter().filter(|(node, _)| weights.of(*node) > 0.0) {
            let pieces = pieces.iter().map(|&piece| groups[piece as usize]).collect();
            *merged.entry(pieces).or_default() += weights.of(*node) / layout.scale;
        }
        let pairs =
            merged.keys().zip(0..).flat_map(|(list, node)| list.iter().map(move |&g| (node, g)));
        let mut is_core = vec![false; layout.groups.len()];
        for (_, mut group) in pairs.clone() {
            while !std::mem::replace(&mut is_core[group as usize], true) {
                group = layout.group_parent[group as usize];
            }
        }
        Self {
            weights: merged.values().copied().collect(),
            pieces: Lists::new(merged.len(), pairs.clone()),
            owners: Lists::new(layout.groups.len(), pairs.map(|(node, group)| (group, node))),
            core: (0..=layout.root()).filter(|&group| is_core[group as usize]).collect(),
        }
    }

    /// Writes one row's picks and their gap. `plans` are the loss's own and the
    /// one that the row was swept with, and `loss` leaves out the shared nodes.
    #[allow(clippy::too_many_arguments)]
    pub fn topk<T: Real>(
        &self,
        [plan, ranking]: [Plan<'_, T>; 2],
        swept: Swept<'_, T>,
        Options { method, min_reward, .. }: Options,
        memory: &mut search::Memory,
        loss: f64,
        out: &mut PicksMut<'_>,
        row: usize,
    ) {
        let (game, scale) = (Game { shared: self, plan, swept }, plan.layout.scale);
        let mut own = std::mem::take(&mut memory.dag);
        let Memory { start, board, spare, bound } = &mut own;
        start.set_up(game);
        board.copy_from(start);
        if method == Method::HOnly {
            spare.copy_from(start);
        }

        let loss = loss + start.shared_rewards().iter().sum::<f64>() * scale;
        let mut search = Search::new(ranking, swept, memory, out.k, false);
        out.fill(row, loss, min_reward, || {
            let champions = Some(&mut search.memory.champions);
            let leaf = match method {
                Method::Kh => board.best_leaf(game, champions),
                Method::KOnly => search.next().0,
                Method::HOnly => {
                    let leaf = spare.best_leaf(game, champions);
                    spare.remove(game, leaf);
                    leaf
                }
            };
            let column = plan.layout.columns[leaf];
            let probability = swept.row[column as usize].into();
            Pick { column, probability, reward: board.pick(game, leaf, true) * scale }
        });

        if method == Method::Kh && !out.gaps.is_empty() {
            let slots = row * out.k..(row + 1) * out.k;
            let count = out.columns[slots.clone()].iter().filter(|&&column| column >= 0).count();
            let saved = out.rewards[slots].iter().sum::<f64>() / scale;
            let gap = bound.gap(game, start, board, spare, count, saved) * scale;
            out.gaps[row] = gap.min(out.expected_loss[row]);
        }
        memory.dag = own;
    }

    /// Writes what each class adds when the greedy order reaches it.
    pub fn rewards<T: Real>(
        &self,
        plan: Plan<'_, T>,
        swept: Swept<'_, T>,
        memory: &mut search::Memory,
        out: &mut [f64],
    ) {
        let (game, board) = (Game { shared: self, plan, swept }, &mut memory.dag.board);
        board.set_up(game);
        out.fill(0.0);
        while board.best_reward() > 0.0 {
            let leaf = board.best_leaf(game, Some(&mut memory.champions));
            out[plan.layout.columns[leaf] as usize] =
                board.pick(game, leaf, true) * plan.layout.scale;
        }
    }
}
