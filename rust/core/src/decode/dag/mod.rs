//! Decoding on a DAG, where choosing K classes is weighted maximum coverage.
//!
//! Real DAGs are nearly trees. [`cover`] finds a spanning tree, in which the
//! classes of any node are a few disjoint subtrees, its *pieces*. A node's
//! reward w(v)·p(v) waits at each piece and goes to the first pick in any.
//!
//! Only a small [`trunk`] at the top of the tree lies above pieces of a node
//! with several. What hangs from it are plain trees, the *bundles*: the kernel
//! sweeps them, and [`streams`] ranks each lazily by exact K-H. Each greedy step
//! on the [`board`] then adds the trunk's rewards to the bundles' best, for a
//! block of rows at once, and [`bound`] proves how near optimal the picks are.

mod board;
mod bound;
mod cover;
mod streams;
mod trunk;

pub use cover::Cover;
pub use trunk::Trunk;

use self::board::Board;
use self::streams::Streams;
use super::float::Real;
use super::marginal::Covered;
use super::sweep::{Plan, Swept};
use super::vector::{WIDTH, by_lane};
use super::{Method, Options};
use crate::picks::Pick;

/// One value for each row of a block.
type Lanes<T> = [T; WIDTH];

/// A block of swept rows, and what they are to be ranked by.
#[derive(Clone, Copy)]
pub struct Block<'a, T> {
    pub trunk: &'a Trunk,
    /// The loss's own weights.
    pub weighted: Plan<'a, T>,
    /// The weights that the rows were swept with.
    pub ranking: Plan<'a, T>,
    pub rows: &'a [Swept<'a, T>],
    pub k: usize,
    pub options: Options,
}

/// The greedy picks of one block. Its memory is reused for the next.
#[derive(Default)]
pub struct Greedy<T> {
    board: Board<T>,
    streams: Lanes<Streams<T>>,
    covered: Lanes<Covered>,
    picks: Lanes<Vec<Pick>>,
    /// Each term's reward w(v)·p(v), and what is left of it.
    full: Vec<Lanes<T>>,
    unpaid: Vec<Lanes<T>>,
    bound: bound::Memory<T>,
}

impl<T: Real> Greedy<T> {
    /// Picks for every row, until `k` or a reward below `min_reward`.
    pub fn run(&mut self, block: Block<'_, T>) {
        let Block { trunk, weighted, rows, options: Options { method, min_reward, .. }, .. } =
            block;
        let Self { board, streams, covered, picks, full, unpaid, .. } = self;
        let layout = weighted.layout;
        board.set_up(block, full);
        unpaid.clone_from(full);
        for lane in 0..rows.len() {
            streams[lane].reset(trunk);
            covered[lane].reset(layout.groups.len());
            picks[lane].clear();
        }

        for step in 0..block.k {
            if picks[..rows.len()].iter().all(|picks| picks.len() < step) {
                break;
            }
            match method {
                Method::Kh => board.offer(trunk, unpaid),
                Method::HOnly if step == 0 => board.offer(trunk, full),
                Method::KOnly if step == 0 => board.offer(trunk, &[]),
                _ => {}
            }
            let race = board.race(trunk);
            for (lane, &swept) in rows.iter().enumerate() {
                if picks[lane].len() < step {
                    continue;
                }
                let streams = &mut streams[lane];
                let joint =
                    race.winner(lane).unwrap_or_else(|| board.untie(block, lane, streams, &race));
                let (leaf, mut reward) = board.take(block, lane, streams, joint);
                if method != Method::Kh {
                    reward = covered[lane].cover(weighted, swept, leaf);
                }
                let mut reward: f64 = reward.into();
                board.cover(trunk, lane, joint, |term| {
                    reward += std::mem::take(&mut unpaid[term][lane]).into();
                });

                let pick = swept.pick(layout, leaf, reward);
                picks[lane].extend((pick.reward >= min_reward).then_some(pick));
            }
        }
    }

    /// A row's picks, in order.
    pub fn picks(&self, lane: usize) -> &[Pick] {
        &self.picks[lane]
    }

    /// The trunk's share of each row's expected loss with no picks, in the layout's scale.
    pub fn trunk_loss(&self) -> Lanes<f64> {
        let add = |sums: Lanes<f64>, term: &Lanes<T>| by_lane(|i| sums[i] + term[i].into());
        self.full.iter().fold([0.0; WIDTH], add)
    }
}
