//! Theorem 3: the K classes with the largest rewards are the best K picks.
//!
//! The [`walk`] serves any row, and the [`scan`] is faster for blocks of narrow ones.

mod champions;
mod covered;
mod scan;
mod walk;

pub use champions::Champions;
pub use covered::Covered;
pub use walk::{Frontier, Walk};

use super::flatten::{FlatTree, WeightedTree};
use super::propagate::{Propagated, leaf_reward};
use super::totals::Totals;
use crate::simd::Real;
use crate::{Method, PicksMut, Request};

/// Selects on a tree. Its memory is reused from row to row.
#[derive(Default)]
pub struct Selector<T> {
    frontier: Frontier,
    champions: Champions,
    covered: Covered,
    scan: scan::Scan<T>,
}

impl<T: Real> Selector<T> {
    /// Writes a block's picks to the rows of `out` from `first` on.
    pub fn select(
        &mut self,
        tree: &FlatTree,
        totals: &Totals,
        request: &Request,
        block: &[Propagated<'_, T>],
        out: &mut PicksMut<'_>,
        first: usize,
    ) {
        let Self { frontier, champions, covered, scan } = self;
        let (weighted, ranking) = (tree.weighted(), tree.ranked_by(request.method));
        let baseline = request.method != Method::Kh;
        let scanned = !baseline && block.len() > 1 && scan::suits(tree, request.k);
        if scanned {
            scan.run(weighted, block[0], request.k);
        }
        for (lane, &scored) in block.iter().enumerate() {
            let (row, loss) = (first + lane, totals.loss_with_no_picks(scored, tree.root()));
            if let Some(picks) = scan.picks(lane).filter(|_| scanned) {
                let mut picks = picks.iter().map(|&(leaf, r)| scored.pick(tree, leaf, r.into()));
                out.fill(row, loss, request, || picks.next());
                continue;
            }
            frontier.start(tree.root(), request);
            champions.clear();
            if baseline {
                covered.reset(tree.len());
            }
            let mut walk = Walk { tree: ranking, scored, frontier, champions };
            out.fill(row, loss, request, || {
                let (leaf, score) = walk.next()?;
                let reward = if baseline { covered.cover(weighted, scored, leaf) } else { score };
                Some(scored.pick(tree, leaf, reward.into()))
            });
        }
    }

    /// Writes r₁, the algorithm's output, for every class of a row.
    pub fn rewards(
        &mut self,
        tree: WeightedTree<'_, T>,
        scored: Propagated<'_, T>,
        out: &mut [f64],
    ) {
        for (leaf, &column) in tree.columns().iter().enumerate() {
            let reward = leaf_reward(scored.row[column as usize], tree.leaf_weight(leaf));
            out[column as usize] = reward.into() * tree.scale();
        }
        self.champions.clear();
        for group in 0..=tree.root() {
            let champion = self.champions.of(tree, scored, group);
            out[champion as usize] = scored.best(group).into() * tree.scale();
        }
    }
}
