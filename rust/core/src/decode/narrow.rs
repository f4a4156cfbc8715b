//! K-H on narrow rows, with a whole block in SIMD lanes to the end.
//!
//! A search costs about as much per pick on a hundred classes as on ten
//! thousand. With so few it is faster to work out every reward and scan them K
//! times. A scan cannot break ties, so a row that has one goes to the search.

use super::float::Real;
use super::layout::Layout;
use super::sweep::{Plan, Race, Swept};
use super::vector::{Portable, Vector, WIDTH};

/// The widest rows and the most picks for which scanning wins.
const MAX_CLASSES: usize = 256;
const MAX_PICKS: usize = 16;

/// One block's picks. Its memory is reused for the next.
#[derive(Default)]
pub struct Scan<T> {
    /// The final reward of each leaf, and of each group's champion.
    leaves: Vec<[T; WIDTH]>,
    groups: Vec<[T; WIDTH]>,
    /// Each leaf's number in a race.
    numbers: Vec<T>,
    picks: [[(usize, T); MAX_PICKS]; WIDTH],
    /// 1 in the lanes where no race was tied, and 0 in the rest.
    untied: [T; WIDTH],
}

/// Whether blocks of `layout` should be scanned. Runs are not in the tile.
pub fn suits(layout: &Layout, k: usize) -> bool {
    layout.columns.len() <= MAX_CLASSES && k <= MAX_PICKS && layout.runs == 0
}

impl<T: Real> Scan<T> {
    /// Finds `k` picks for each row of the block that `first` starts.
    pub fn run(&mut self, plan: Plan<'_, T>, first: Swept<'_, T>, k: usize) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: AVX2 was just detected.
            return unsafe { self.run_avx2(plan, first, k) };
        }
        self.run_with::<Portable<T>>(plan, first, k);
    }

    /// A row's leaves and rewards, best first, unless it had a tie.
    pub fn picks(&self, lane: usize) -> Option<&[(usize, T)]> {
        (self.untied[lane] > T::ZERO).then_some(&self.picks[lane])
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn run_avx2(&mut self, plan: Plan<'_, T>, first: Swept<'_, T>, k: usize) {
        self.run_with::<T::Avx>(plan, first, k);
    }

    #[inline(always)]
    fn run_with<V: Vector<T>>(&mut self, plan: Plan<'_, T>, first: Swept<'_, T>, k: usize) {
        let Plan { layout, weights } = plan;
        let (tile, _) = first.tile.as_chunks();
        let (zero, floor) = (V::splat(T::ZERO), V::splat(T::ZERO - T::ONE));
        let mut untied = V::splat(T::ONE);
        self.leaves.resize(layout.columns.len(), [T::ZERO; WIDTH]);
        self.numbers
            .extend((self.numbers.len()..MAX_CLASSES).map(|leaf| T::from_rank(leaf as i64 + 1)));
        self.groups.clear();
        self.groups.extend((0..=layout.root()).map(|group| first.block_cell(group).1));

        // From the top down, each group hands its champion's reward to its best child.
        for (group, children) in layout.groups.iter().enumerate().rev() {
            let leaves = &mut self.leaves[children.leaves()];
            let sources =
                layout.columns[children.leaves()].iter().zip(&weights.leaf[children.leaves()]);
            let subgroups = &layout.subgroups[children.subgroups()];
            let mut race = Race::new(floor);
            for (leaf, (&column, &weight)) in leaves.iter_mut().zip(sources) {
                let reward = V::from_array(&tile[column as usize]).times(V::splat(weight));
                race.enter(reward);
                *leaf = reward.to_array();
            }
            for &subgroup in subgroups {
                race.enter(V::from_array(&self.groups[subgroup as usize]));
            }
            untied = race.best.if_above(race.second, untied, zero);

            let prize = V::from_array(&self.groups[group]);
            for leaf in leaves {
                award(leaf, race.second, prize);
            }
            for &subgroup in subgroups {
                award(&mut self.groups[subgroup as usize], race.second, prize);
            }
        }

        // A tie shows as a winner no lower than the one before, so look once more.
        let mut before = V::splat(T::INFINITY);
        for slot in 0..k {
            let mut race = Race::new(floor);
            for (leaf, &number) in self.leaves.iter().zip(&self.numbers) {
                race.enter_as(number, V::from_array(leaf));
            }
            (untied, before) = (before.if_above(race.best, untied, zero), race.best);
            let (winners, rewards) = (race.winner.to_array(), race.best.to_array());
            for lane in 0..WIDTH {
                let leaf = winners[lane].rank() as usize - 1;
                self.picks[lane][slot] = (leaf, rewards[lane]);
                self.leaves[leaf][lane] = T::ZERO - T::ONE;
            }
        }
        let mut rest = floor;
        for leaf in &self.leaves {
            rest = rest.larger(V::from_array(leaf));
        }
        untied = before.if_above(rest, untied, zero);
        self.untied = untied.to_array();
    }
}

/// Replaces `reward` by `prize` in the lanes where it beats the runner-up.
#[inline(always)]
fn award<T: Real, V: Vector<T>>(reward: &mut [T; WIDTH], second: V, prize: V) {
    let own = V::from_array(reward);
    // Not a plain blend, which compiles to a masked store: very slow on AMD.
    *reward = own.larger(own.if_above(second, prize, V::splat(T::ZERO))).to_array();
}
