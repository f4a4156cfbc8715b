//! What it costs to miss each node.

use crate::{Error, Result, Taxonomy};

/// The weight w(v) that a true class pays for each node on its path that no
/// pick covers.
///
/// A class at an inner node is a leaf of its own under that node, and that leaf
/// weighs as much as the heaviest path below the node.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    node: Vec<f64>,
    below: Vec<f64>,
    level: bool,
}

impl Weights {
    /// The paper's loss: `costs[d - 1]` for first leaving the true path at
    /// depth `d`. Costs past the taxonomy's depth are checked and unused.
    pub fn from_costs(taxonomy: &Taxonomy, costs: &[f64]) -> Result<Self> {
        for (index, &value) in costs.iter().enumerate() {
            if !(value.is_finite() && value >= 0.0) {
                return Err(Error::BadCost { index, value });
            }
            if index > 0 && value > costs[index - 1] {
                return Err(Error::RisingCosts { index, value, before: costs[index - 1] });
            }
        }
        if costs.len() < taxonomy.depth() {
            return Err(Error::TooFewCosts { given: costs.len(), depth: taxonomy.depth() });
        }
        let (node, below) = (0..taxonomy.node_count() as u32)
            .map(|v| {
                let depth = taxonomy.depth_of(v);
                let below = if taxonomy.children(v).is_empty() { 0.0 } else { costs[depth] };
                (if v == 0 { 0.0 } else { costs[depth - 1] - below }, below)
            })
            .unzip();
        Ok(Self { node, below, level: taxonomy.is_tree() })
    }

    /// The loss in which node `v` weighs `weights[v]`. The root is always
    /// covered, so its entry is not used.
    pub fn from_nodes(taxonomy: &Taxonomy, weights: &[f64]) -> Result<Self> {
        if weights.len() != taxonomy.node_count() {
            return Err(Error::WeightCount {
                given: weights.len(),
                expected: taxonomy.node_count(),
            });
        }
        let mut node = weights.to_vec();
        node[0] = 0.0;
        let (mut below, mut level) = (vec![0.0; node.len()], taxonomy.is_tree());
        for &v in taxonomy.top_down().iter().rev() {
            let paths = taxonomy.children(v).iter().map(|&c| node[c as usize] + below[c as usize]);
            let heaviest = paths.clone().fold(0.0, f64::max);
            level &= paths.clone().all(|path| path == heaviest);
            below[v as usize] = heaviest;
            let value = node[v as usize];
            if !(value >= 0.0 && (value + heaviest).is_finite()) {
                return Err(Error::BadWeight { node: v as usize, value });
            }
        }
        Ok(Self { node, below, level })
    }

    /// These weights on nodes numbered one higher, with those that `drop` marks
    /// at 0. The new root's `below` bounds any sum of the old weights.
    pub(crate) fn under_new_root(&self, drop: &[bool]) -> Self {
        let kept =
            self.node.iter().zip(drop).map(|(&weight, &drop)| if drop { 0.0 } else { weight });
        let total = (self.node.iter().sum::<f64>() + self.below[0]).min(f64::MAX);
        let below = [&[total], &self.below[..]].concat();
        Self { node: std::iter::once(0.0).chain(kept).collect(), below, level: false }
    }

    /// w(`node`): 0 at the root.
    #[inline]
    pub fn of(&self, node: u32) -> f64 {
        self.node[node as usize]
    }

    /// The weight of the heaviest path below `node`, which is also the weight
    /// of the node's own leaf where it is a class.
    #[inline]
    pub fn below(&self, node: u32) -> f64 {
        self.below[node as usize]
    }

    /// Whether all paths from a node down to a class weigh the same, as they do
    /// under costs on a tree. Then `below` gives a path's weight with no
    /// summing, so with no rounding.
    pub fn is_level(&self) -> bool {
        self.level
    }
}
