//! Theorem 3: the K classes with the largest rewards are the best K picks.
//!
//! The [`walk`] costs time in the picks, and the [`sieve`], with the knockout that
//! feeds it, in the classes. At K = 5 the sieve is 2.2 times as fast on 100 classes and
//! 1.5 times on ImageNet's 1,000, and the walk is 1.4 times as fast on 10,000.

mod champions;
mod covered;
mod sieve;
mod walk;

pub use champions::Champions;
pub use covered::Covered;
pub use walk::{Frontier, Walk};

use self::sieve::Sieve;
use super::blocks::{Block, MIN_BLOCK, NEVER};
use super::flatten::FlatTree;
use super::knockout::Knockout;
use super::totals::Totals;
use crate::picks::Table;
use crate::simd::Real;
use crate::{Method, PicksMut, Request};

/// The classes that a block's knockout finishes in the time of one row's walk to one pick.
const CLASSES_PER_PICK: usize = 80;
/// Up to this many picks, a row or two do not repay filling a block with copies.
const MAX_LONE_WALK: usize = 32;

/// Selects on a tree. Its memory is reused from row to row.
#[derive(Default)]
pub struct Selector<T> {
    frontier: Frontier,
    champions: Champions,
    covered: Covered,
    sieve: Sieve<T>,
}

impl<T: Real> Selector<T> {
    /// The memory that the number of picks does not bound.
    pub fn bytes(&self) -> usize {
        self.sieve.bytes()
    }

    /// Writes a block's picks to the rows of `out` from `first` on.
    pub fn select(
        &mut self,
        tree: &FlatTree,
        totals: &Totals,
        request: &Request,
        Block { rows: block, finished }: Block<'_, T>,
        out: &mut PicksMut<'_>,
        first: usize,
    ) {
        let Self { frontier, champions, covered, sieve } = self;
        let (weighted, ranking) = (tree.weighted(), tree.ranked_by(request.method));
        let baseline = request.method != Method::Kh;
        if let Some(finished) = finished {
            sieve.run(finished, block, request.k);
        }
        let losses = totals.loss_with_no_picks(block);
        for (lane, &scored) in block.iter().enumerate() {
            let (row, loss) = (first + lane, losses[lane]);
            if finished.is_some() {
                let picks = sieve.picks(lane);
                let mut picks = picks.map(|(column, r)| scored.pick(tree, column, r.into()));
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
                Some(scored.pick(tree, tree.columns()[leaf], reward.into()))
            });
        }
    }
}

/// Writes r₁, the algorithm's output, for every class of a finished block.
pub fn rewards<T: Real>(tree: &FlatTree, block: Block<'_, T>, out: &mut Table<'_>, first: usize) {
    let Knockout { rewards, columns, .. } = block.finished.expect("every block is finished");
    for (lane, scored) in block.rows.iter().enumerate() {
        let (out, scale) = (out.row(first + lane), scored.scale(tree));
        for (column, reward) in columns.iter().zip(rewards) {
            out[column.0[lane].rank() as usize] = reward.0[lane].into() * scale;
        }
    }
}

/// The fewest rows of a block for which finishing every reward beats walking.
pub fn finish_from(tree: &FlatTree, request: &Request) -> usize {
    if request.method != Method::Kh || request.k == 0 {
        return NEVER;
    }
    let rows = tree.columns().len().div_ceil(request.k.saturating_mul(CLASSES_PER_PICK));
    if request.k > MAX_LONE_WALK { rows } else { rows.max(MIN_BLOCK) }
}
