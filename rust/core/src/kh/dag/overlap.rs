//! Cuts a DAG's spanning tree into the overlap and the subtrees that hang from it.

use std::collections::BTreeMap;

use super::spanning::SpanningTree;
use crate::kh::flatten::FlatTree;
use crate::kh::propagate::Propagated;
use crate::kh::totals::Totals;
use crate::taxonomy::Lists;
use crate::{Request, Taxonomy, Weights};

/// What a flat tree cannot say of a DAG.
#[derive(Debug)]
pub struct Dag {
    pub spanning: SpanningTree,
    overlap: Overlap,
}

/// A block of rows, and what to pick for them.
#[derive(Clone, Copy)]
pub struct Problem<'a, T> {
    pub overlap: &'a Overlap,
    pub tree: &'a FlatTree,
    pub request: &'a Request<'a>,
    pub rows: &'a [Propagated<'a, T>],
}

/// A node of the overlap, with any single-child chain above it.
#[derive(Clone, Copy, Debug)]
pub struct OverlapNode {
    /// The node above, which comes later. The root's is one past the last.
    pub parent: u32,
    /// The flat tree's group for the classes that hang here, if `classes` > 0.
    pub subtree: u32,
    pub classes: u32,
}

/// The nodes at or above a piece of a shared node.
///
/// Its rewards are *terms*: one for all the nodes that have the same classes.
#[derive(Debug)]
pub struct Overlap {
    pub nodes: Vec<OverlapNode>,
    /// Each term's weight, divided by the flat tree's scale.
    pub weights: Vec<f64>,
    /// How many terms have several pieces. They come first.
    pub split_terms: usize,
    /// Every (term, node) where the node is a piece of the term, by term.
    pub pieces: Vec<(u32, u32)>,
    /// The terms that each node is a piece of.
    pub terms: Lists,
}

impl Dag {
    /// Also returns the subtrees side by side, as one tree with its totals.
    pub fn new(
        dag: &Taxonomy,
        weights: &Weights,
        classes: &[u32],
        columns: &[Option<u32>],
    ) -> (Self, FlatTree, Totals) {
        let spanning = SpanningTree::new(dag, columns);
        let tree = &spanning.tree;
        let mut overlaps = vec![false; tree.node_count()];
        overlaps[0] = true;
        for &piece in spanning.shared.iter().flat_map(|(_, pieces)| pieces) {
            let mut node = piece;
            while !std::mem::replace(&mut overlaps[node as usize], true) {
                node = tree.parents(node)[0];
            }
        }

        // The subtrees go under a new root, so every node's number rises by one.
        let above = |v: u32| if overlaps[v as usize] { 0 } else { tree.parents(v)[0] + 1 };
        let edges: Vec<_> = tree.top_down().iter().map(|&v| (above(v), v + 1)).collect();
        let forest = Taxonomy::new(edges.len() + 1, &edges).expect("cutting edges leaves a forest");
        let hanging = weights.under_new_root(&overlaps);
        let (columns, anchors) = ([&[None], columns].concat(), [&[false], &overlaps[..]].concat());
        let (flat, groups) = FlatTree::new(&forest, &hanging, &columns, &anchors);
        let totals = Totals::new(&forest, &hanging, &Vec::from_iter(classes.iter().map(|v| v + 1)));

        let (mut nodes, mut place_of) = (Vec::<OverlapNode>::new(), vec![0; tree.node_count()]);
        for &node in tree.top_down().iter().rev().filter(|&&v| overlaps[v as usize]) {
            let below: Vec<_> =
                tree.children(node).iter().map(|&c| c as usize).filter(|&c| overlaps[c]).collect();
            let classes = spanning.counts[node as usize]
                - below.iter().map(|&c| spanning.counts[c]).sum::<u32>();
            if let (0, &[only]) = (classes, &below[..]) {
                place_of[node as usize] = place_of[only];
                continue;
            }
            let number = nodes.len() as u32;
            below.iter().for_each(|&child| nodes[place_of[child] as usize].parent = number);
            place_of[node as usize] = number;
            nodes.push(OverlapNode {
                parent: number + 1,
                subtree: groups[node as usize + 1].unwrap_or(0),
                classes,
            });
        }

        let mut pieces_of: BTreeMap<_, _> =
            (0..).zip(&overlaps).filter(|(_, is)| **is).map(|(v, _)| (v, vec![v])).collect();
        pieces_of.extend(spanning.shared.iter().cloned());
        let mut merged = BTreeMap::<(bool, Vec<u32>), f64>::new();
        for (node, pieces) in pieces_of.into_iter().filter(|&(node, _)| weights.of(node) > 0.0) {
            let nodes: Vec<_> = pieces.iter().map(|&piece| place_of[piece as usize]).collect();
            *merged.entry((nodes.len() == 1, nodes)).or_default() +=
                weights.of(node) / flat.scale();
        }
        let lists = merged.keys().zip(0..);
        let pieces: Vec<_> =
            lists.flat_map(|((_, nodes), term)| nodes.iter().map(move |&f| (term, f))).collect();
        let overlap = Overlap {
            weights: merged.values().copied().collect(),
            split_terms: merged.keys().filter(|(whole, _)| !whole).count(),
            terms: Lists::new(nodes.len(), pieces.iter().map(|&(term, node)| (node, term))),
            pieces,
            nodes,
        };
        (Self { spanning, overlap }, flat, totals)
    }

    pub fn overlap_len(&self) -> usize {
        self.overlap.nodes.len()
    }

    /// A rough cost of one greedy pick.
    pub fn pick_nanos(&self) -> usize {
        5 * self.overlap_len()
    }

    pub fn problem<'a, T>(
        &'a self,
        tree: &'a FlatTree,
        request: &'a Request<'a>,
        rows: &'a [Propagated<'a, T>],
    ) -> Problem<'a, T> {
        Problem { overlap: &self.overlap, tree, request, rows }
    }
}
