//! Selects from narrow rows, with a whole block in SIMD lanes to the end.
//!
//! A walk costs about as much per pick on a hundred classes as on ten thousand.
//! With so few it is faster to finish every reward and scan them K times. A scan
//! cannot break ties, so a row that has one is left to the walk.

use crate::kh::flatten::{FlatTree, WeightedTree};
use crate::kh::propagate::{Propagated, TopTwo, leaf_reward, position_of};
use crate::simd::{Chunk, Lanes, Real, Simd, SimdBase, Vector, WIDTH, dispatch, load, splat};

/// The widest rows and the most picks for which scanning wins.
const MAX_CLASSES: usize = 256;
const MAX_PICKS: usize = 16;

/// One block's picks. Its memory is reused for the next.
#[derive(Default)]
pub struct Scan<T> {
    /// The final reward of each leaf, and of each group's champion.
    leaves: Vec<Chunk<T>>,
    groups: Vec<Chunk<T>>,
    picks: Chunk<[(usize, T); MAX_PICKS]>,
    count: usize,
    /// 1 in the lanes that met no tie, and 0 in the rest.
    untied: Chunk<T>,
}

/// Whether blocks of `tree` should be scanned. Runs are not in the tile.
pub fn suits(tree: &FlatTree, k: usize) -> bool {
    tree.columns().len() <= MAX_CLASSES && k <= MAX_PICKS && tree.runs() == 0
}

impl<T: Real> Scan<T> {
    /// Finds up to `k` picks for each row of the block that `first` starts.
    pub fn run(&mut self, tree: WeightedTree<'_, T>, first: Propagated<'_, T>, k: usize) {
        self.count = k.min(tree.columns().len());
        dispatch!(simd => self.run_with(simd, tree, first))
    }

    /// A row's leaves and rewards, best first, unless it had a tie.
    pub fn picks(&self, lane: usize) -> Option<&[(usize, T)]> {
        (self.untied[lane] > T::ZERO).then_some(&self.picks[lane][..self.count])
    }

    #[inline(always)]
    fn run_with<S: Simd>(&mut self, simd: S, tree: WeightedTree<'_, T>, first: Propagated<'_, T>) {
        let (tile, _) = first.tile.as_chunks();
        let (zero, floor) = (splat(simd, T::ZERO), splat(simd, -T::ONE));
        let mut untied = splat(simd, T::ONE);
        self.leaves.resize(tree.columns().len(), [T::ZERO; WIDTH]);
        self.groups.clear();
        self.groups.extend((0..=tree.root()).map(|group| first.block_cell(group).1));

        // From the top down, each group hands its champion's reward to its best child.
        for group in (0..tree.len()).rev() {
            let children = tree.children(group as u32);
            let leaves = &mut self.leaves[children.first_leaf..][..children.columns.len()];
            let mut rewards = TopTwo::new(floor);
            for (leaf, (&column, &weight)) in
                leaves.iter_mut().zip(children.columns.iter().zip(children.weights))
            {
                let reward = leaf_reward(load(simd, &tile[column as usize]), weight);
                rewards.push(reward);
                *leaf = reward.to_array();
            }
            for &subgroup in children.subgroups {
                rewards.push(load(simd, &self.groups[subgroup as usize]));
            }
            untied = rewards.best.if_above(rewards.second, untied, zero);

            let total = load(simd, &self.groups[group]);
            for leaf in leaves {
                award(simd, leaf, rewards.second, total);
            }
            for &subgroup in children.subgroups {
                award(simd, &mut self.groups[subgroup as usize], rewards.second, total);
            }
        }

        // A tie shows as a winner no lower than the one before, so look once more.
        let mut before = splat(simd, T::INFINITY);
        for slot in 0..self.count {
            let mut rewards = TopTwo::new(floor);
            for leaf in &self.leaves {
                rewards.push(load(simd, leaf));
            }
            (untied, before) = (before.if_above(rewards.best, untied, zero), rewards.best);
            let (winners, bests) = (rewards.winner.to_array(), rewards.best.to_array());
            for lane in 0..WIDTH {
                let leaf = position_of(winners[lane]).expect("a leaf is left");
                self.picks[lane][slot] = (leaf, bests[lane]);
                self.leaves[leaf][lane] = -T::ONE;
            }
        }
        let mut rest = floor;
        for leaf in &self.leaves {
            rest = rest.larger(load(simd, leaf));
        }
        self.untied = before.if_above(rest, untied, zero).to_array();
    }
}

/// Replaces `reward` by `total` in the lanes where it beats the runner-up.
#[inline(always)]
fn award<T: Real, S: Simd>(
    simd: S,
    reward: &mut Chunk<T>,
    second: Vector<T, S>,
    total: Vector<T, S>,
) {
    let own = load(simd, reward);
    // Not a plain blend, which compiles to a masked store: very slow on AMD.
    *reward = own.larger(own.if_above(second, total, splat(simd, T::ZERO))).to_array();
}
