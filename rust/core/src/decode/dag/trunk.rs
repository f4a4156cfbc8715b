//! Cuts a DAG's spanning tree into a trunk and the bundles that hang from it.

use std::collections::BTreeMap;

use super::Cover;
use crate::decode::layout::Layout;
use crate::decode::totals::Totals;
use crate::taxonomy::Lists;
use crate::{Taxonomy, Weights};

/// A node of the trunk, with any single-child chain above it.
#[derive(Clone, Copy, Debug)]
pub struct Joint {
    /// The joint above, which comes later. The root's is one past the last.
    pub parent: u32,
    /// The layout's group for the classes that hang here, if `classes` > 0.
    pub bundle: u32,
    pub classes: u32,
}

/// The nodes at or above a piece of a shared node.
///
/// Its rewards are *terms*: one for all the nodes that have the same classes.
#[derive(Debug)]
pub struct Trunk {
    pub joints: Vec<Joint>,
    /// Each term's weight, divided by `Layout::scale`.
    pub weights: Vec<f64>,
    /// How many terms have several pieces. They come first.
    pub split_terms: usize,
    /// Every (term, joint) where the joint is a piece of the term, by term.
    pub pieces: Vec<(u32, u32)>,
    /// The terms that each joint is a piece of.
    pub terms: Lists,
}

impl Trunk {
    /// Returns the trunk, and the layout and totals of the bundles side by side.
    pub fn new(
        cover: &Cover,
        weights: &Weights,
        classes: &[u32],
        columns: &[Option<u32>],
    ) -> (Self, Layout, Totals) {
        let tree = &cover.tree;
        let mut in_trunk = vec![false; tree.node_count()];
        in_trunk[0] = true;
        for &piece in cover.shared.iter().flat_map(|(_, pieces)| pieces) {
            let mut node = piece;
            while !std::mem::replace(&mut in_trunk[node as usize], true) {
                node = tree.parents(node)[0];
            }
        }

        // The bundles go under a new root, so every node's number rises by one.
        let above = |v: u32| if in_trunk[v as usize] { 0 } else { tree.parents(v)[0] + 1 };
        let edges: Vec<_> = tree.top_down().iter().map(|&v| (above(v), v + 1)).collect();
        let forest = Taxonomy::new(edges.len() + 1, &edges).expect("cutting edges leaves a forest");
        let hanging = weights.under_new_root(&in_trunk);
        let (columns, anchors) = ([&[None], columns].concat(), [&[false], &in_trunk[..]].concat());
        let (layout, groups) = Layout::new(&forest, &hanging, &columns, &anchors);
        let totals = Totals::new(&forest, &hanging, &Vec::from_iter(classes.iter().map(|v| v + 1)));

        let (mut joints, mut joint_of) = (Vec::<Joint>::new(), vec![0; tree.node_count()]);
        for &node in tree.top_down().iter().rev().filter(|&&v| in_trunk[v as usize]) {
            let below: Vec<_> =
                tree.children(node).iter().map(|&c| c as usize).filter(|&c| in_trunk[c]).collect();
            let classes =
                cover.counts[node as usize] - below.iter().map(|&c| cover.counts[c]).sum::<u32>();
            if let (0, &[only]) = (classes, &below[..]) {
                joint_of[node as usize] = joint_of[only];
                continue;
            }
            let number = joints.len() as u32;
            below.iter().for_each(|&child| joints[joint_of[child] as usize].parent = number);
            joint_of[node as usize] = number;
            joints.push(Joint { parent: number + 1, bundle: groups[node as usize + 1], classes });
        }

        let mut pieces_of: BTreeMap<_, _> =
            (0..).zip(&in_trunk).filter(|(_, is)| **is).map(|(v, _)| (v, vec![v])).collect();
        pieces_of.extend(cover.shared.iter().cloned());
        let mut merged = BTreeMap::<(bool, Vec<u32>), f64>::new();
        for (node, pieces) in pieces_of.into_iter().filter(|&(node, _)| weights.of(node) > 0.0) {
            let joints: Vec<_> = pieces.iter().map(|&piece| joint_of[piece as usize]).collect();
            *merged.entry((joints.len() == 1, joints)).or_default() +=
                weights.of(node) / layout.scale;
        }
        let lists = merged.keys().zip(0..);
        let pieces: Vec<_> =
            lists.flat_map(|((_, joints), term)| joints.iter().map(move |&f| (term, f))).collect();
        let trunk = Self {
            weights: merged.values().copied().collect(),
            split_terms: merged.keys().filter(|(whole, _)| !whole).count(),
            terms: Lists::new(joints.len(), pieces.iter().map(|&(term, joint)| (joint, term))),
            pieces,
            joints,
        };
        (trunk, layout, totals)
    }
}
