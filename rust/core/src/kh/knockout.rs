//! The pass that finishes every class's reward, as the paper writes it.
//!
//! Line 7 is played as a knockout. At each group the champions of its children meet,
//! and the winner goes up. A loser collects nothing more, so its reward is final. A
//! block's rows play in SIMD lanes, ties included, with no branch on the data.

use super::flatten::{Children, WeightedTree};
use super::propagate::{leaf_reward, node_probability, node_reward, propagate_reward, sum_run};
use crate::picks::outranks;
use crate::simd::{
    Aligned, Chunk, Lanes, Lookahead, Real, Select, Simd, SimdBase, Vector, apart, load, splat,
};

/// A class in each lane. Its column is held as a rank, to travel with the floats.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Entrant<V> {
    pub reward: V,
    pub probability: V,
    pub column: V,
}

impl<T: Real> Entrant<Chunk<T>> {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Entrant<Vector<T, S>> {
        Entrant {
            reward: load(simd, &self.reward),
            probability: load(simd, &self.probability),
            column: load(simd, &self.column),
        }
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, entrant: Entrant<Vector<T, S>>) {
        self.reward = entrant.reward.to_array();
        self.probability = entrant.probability.to_array();
        self.column = entrant.column.to_array();
    }
}

/// Line 7 for two classes: the winner and the loser, lane by lane.
#[inline(always)]
pub fn meet<T: Real, S: Simd>(
    a: Entrant<Vector<T, S>>,
    b: Entrant<Vector<T, S>>,
) -> [Entrant<Vector<T, S>>; 2] {
    let wins =
        outranks::<T, S>([a.reward, a.probability, a.column], [b.reward, b.probability, b.column]);
    let winner = Entrant {
        reward: a.reward.larger(b.reward),
        probability: wins.select(a.probability, b.probability),
        column: wins.select(a.column, b.column),
    };
    let loser = Entrant {
        reward: a.reward.smaller(b.reward),
        probability: wins.select(b.probability, a.probability),
        column: wins.select(b.column, a.column),
    };
    [winner, loser]
}

/// One block's rewards. Its memory is reused for the next.
#[derive(Default)]
pub struct Knockout<T> {
    /// Each group's probability and champion.
    groups: Vec<(Aligned<T>, Entrant<Chunk<T>>)>,
    /// Every class's final reward and its column, in the order of losing.
    pub rewards: Vec<Aligned<T>>,
    pub columns: Vec<Aligned<T>>,
}

impl<T: Real> Knockout<T> {
    pub fn bytes(&self) -> usize {
        (4 * self.groups.capacity() + 2 * self.rewards.capacity()) * size_of::<Chunk<T>>()
    }

    /// Goes up the tree with the block in `tile`. Returns the rows' sums, and a number
    /// that is negative if a value in any of them is.
    #[inline(always)]
    pub fn play<S: Simd>(
        &mut self,
        simd: S,
        tree: WeightedTree<'_, T>,
        tile: &[Chunk<T>],
        ahead: Lookahead,
    ) -> (Chunk<T>, T) {
        let width = tree.columns().len();
        self.groups.resize(tree.len(), Default::default());
        self.rewards.resize(width, Aligned::default());
        self.columns.resize(width, Aligned::default());
        let Self { groups, rewards, columns } = self;
        let (tile, low) = (&tile[..width], splat(simd, T::ZERO));
        apart!(simd => {
            let (groups, rewards, columns) = (&mut groups[..], &mut rewards[..], &mut columns[..]);
            let mut round = Round { simd, tile, groups, rewards, columns, losers: 0, low, ahead };
            for run in 0..tree.runs() {
                let (_, champion) = round.children(Children { even: true, ..tree.children(run as u32) });
                let probability = sum_run(simd, &tile[tree.run(run)]);
                round.finish(run, tree.group_weight(run as u32), (probability, champion));
            }
            tree.for_each_group(#[inline(always)] |group, weight, children| {
                let side = round.children(children);
                round.finish(group, weight, side);
            });
            let (sums, champion) = round.subgroup(tree.root());
            round.retire(champion.reward, champion.column);
            (sums.to_array(), round.low.reduce_min())
        })
    }
}

/// A knockout under way.
///
/// Invariant: `tile`, `rewards` and `columns` have a place for each of the tree's
/// columns, and `groups` for each group. Each group is played once, so no more
/// classes lose than there are.
struct Round<'a, T: Real, S: Simd> {
    simd: S,
    tile: &'a [Chunk<T>],
    groups: &'a mut [(Aligned<T>, Entrant<Chunk<T>>)],
    rewards: &'a mut [Aligned<T>],
    columns: &'a mut [Aligned<T>],
    losers: usize,
    /// The lowest leaf so far, or 0.
    low: Vector<T, S>,
    ahead: Lookahead,
}

/// A child's probability and champion.
type Side<T, S> = (Vector<T, S>, Entrant<Vector<T, S>>);

impl<T: Real, S: Simd> Round<'_, T, S> {
    /// The sum of the children's probabilities, and the winner among their champions.
    #[inline(always)]
    fn children(
        &mut self,
        Children { columns, weights, subgroups, even }: Children<'_, T>,
    ) -> Side<T, S> {
        let (mut side, subgroups) = match subgroups {
            [first, rest @ ..] if columns.is_empty() => (self.subgroup(*first), rest),
            all if even => (self.even_leaves(columns, weights[0]), all),
            all => (self.leaf(columns[0], weights[0]), all),
        };
        for at in 1..if even { 0 } else { columns.len() } {
            let leaf = self.leaf(columns[at], weights[at]);
            side = self.join(side, leaf);
        }
        for &subgroup in subgroups {
            side = self.join(side, self.subgroup(subgroup));
        }
        side
    }

    /// Among leaves of one weight, in rising columns, the first of the likeliest wins.
    #[inline(always)]
    fn even_leaves(&mut self, columns: &[u32], weight: T) -> Side<T, S> {
        let (mut sum, Entrant { mut probability, mut column, .. }) = self.leaf(columns[0], weight);
        for &next in &columns[1..] {
            let (_, leaf) = self.leaf(next, weight);
            let wins = leaf.probability.simd_gt(probability);
            let loser = probability.smaller(leaf.probability);
            self.retire(leaf_reward(loser, weight), wins.select(column, leaf.column));
            (probability, column) =
                (probability.larger(leaf.probability), wins.select(leaf.column, column));
            sum = node_probability(sum, leaf.probability);
        }
        (sum, Entrant { reward: leaf_reward(probability, weight), probability, column })
    }

    #[inline(always)]
    fn finish(&mut self, group: usize, weight: T, (probability, mut champion): Side<T, S>) {
        champion.reward = propagate_reward(champion.reward, node_reward(probability, weight));
        // SAFETY: the invariant.
        let cell = unsafe { self.groups.get_unchecked_mut(group) };
        cell.0 = Aligned(probability.to_array());
        cell.1.store::<S>(champion);
    }

    #[inline(always)]
    fn leaf(&mut self, column: u32, weight: T) -> Side<T, S> {
        self.ahead.step();
        // SAFETY: the invariant.
        let value = load(self.simd, unsafe { self.tile.get_unchecked(column as usize) });
        self.low = self.low.smaller(value);
        // Ranks are compared as they are, so -0 must become 0.
        let (probability, column) = (value.abs(), splat(self.simd, T::from_rank(column.into())));
        (probability, Entrant { reward: leaf_reward(probability, weight), probability, column })
    }

    #[inline(always)]
    fn subgroup(&self, group: u32) -> Side<T, S> {
        // SAFETY: the invariant.
        let (probability, champion) = unsafe { self.groups.get_unchecked(group as usize) };
        (load(self.simd, &probability.0), champion.load(self.simd))
    }

    #[inline(always)]
    fn join(&mut self, earlier: Side<T, S>, child: Side<T, S>) -> Side<T, S> {
        let [winner, loser] = meet::<T, S>(earlier.1, child.1);
        self.retire(loser.reward, loser.column);
        (node_probability(earlier.0, child.0), winner)
    }

    #[inline(always)]
    fn retire(&mut self, reward: Vector<T, S>, column: Vector<T, S>) {
        // SAFETY: the invariant.
        unsafe {
            self.rewards.get_unchecked_mut(self.losers).0 = reward.to_array();
            self.columns.get_unchecked_mut(self.losers).0 = column.to_array();
        }
        self.losers += 1;
    }
}
