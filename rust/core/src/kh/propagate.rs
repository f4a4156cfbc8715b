//! The p_d recursion and reward propagation, fused into one pass up the tree: the
//! only code that reads every probability.
//!
//! It leaves two numbers per group: its probability p(v), and the *best* reward that
//! a leaf collects up to and including the group. Which leaf that is stays unknown
//! until selection asks, so the pass has no data-dependent branch. For an *upper*
//! group, one with subgroups, it also notes which child wins and the runner-up's
//! reward, so that selection passes through with one load. That pays only when a
//! block's rows share the cost, so a lone row goes without.
//!
//! It validates as it goes: a NaN or an infinity reaches the root's probability,
//! and a running minimum catches a negative.

use super::flatten::{FlatTree, WeightedTree};
use crate::picks::Pick;
use crate::simd::{self, CACHE_LINE, Chunk, Lanes, Real, Simd, SimdBase, Transpose, Vector, WIDTH};

/// How far ahead of its reads the pass asks for a row, in bytes.
const PREFETCH_DISTANCE: usize = 448;

/// Equation 2: a node's probability is the sum of its children's.
#[inline(always)]
pub fn node_probability<T, L: Lanes<T>>(earlier_children: L, child: L) -> L {
    earlier_children + child
}

/// Line 3: what a class saves when it is the true one.
#[inline(always)]
pub fn leaf_reward<T, L: Lanes<T>>(probability: L, weight: T) -> L {
    probability * probability.filled(weight)
}

/// Line 6: δ, what the first pick under a node saves there.
#[inline(always)]
pub fn node_reward<T, L: Lanes<T>>(probability: L, weight: T) -> L {
    probability * probability.filled(weight)
}

/// Lines 8 to 11: δ goes to the best class below the node, and to no other.
#[inline(always)]
pub fn propagate_reward<T, L: Lanes<T>>(best_below: L, delta: L) -> L {
    best_below + delta
}

/// Line 7: the best of some rewards, and the runner-up, lane by lane.
pub struct TopTwo<L> {
    pub best: L,
    pub second: L,
    /// The best reward's position, for `position_of` to read.
    pub winner: L,
    next: L,
}

impl<L> TopTwo<L> {
    /// Before any reward. One above `floor`, which is not positive, will lead.
    #[inline(always)]
    pub fn new<T: Real>(floor: L) -> Self
    where
        L: Lanes<T>,
    {
        Self {
            best: floor,
            second: floor,
            winner: floor.filled(T::ZERO),
            next: floor.filled(T::ONE),
        }
    }

    #[inline(always)]
    pub fn push<T: Real>(&mut self, reward: L)
    where
        L: Lanes<T>,
    {
        // Positions rise, so a maximum keeps the latest leader, and sooner than a blend would.
        let leader = reward.if_above(self.best, self.next, reward.filled(T::ZERO));
        (self.winner, self.next) = (self.winner.larger(leader), self.next.successor());
        self.second = self.second.larger(reward.smaller(self.best));
        self.best = self.best.larger(reward);
    }
}

/// A winner's position. They are counted in the floats from 1 up, and 0 is no winner.
#[inline(always)]
pub fn position_of<T: Real>(winner: T) -> Option<usize> {
    (winner.rank() - T::ONE.rank()).try_into().ok()
}

/// The size of the groups' numbers for `lanes` rows. Each is a pair: first every
/// group's probability and best, then every upper group's winner and runner-up.
pub fn cells_len(tree: &FlatTree, lanes: usize) -> usize {
    if lanes == 1 { 2 * tree.len() } else { lead_cell(tree, tree.len()) * lanes }
}

/// Where an upper group's winner and runner-up are, among one row's cells.
#[inline(always)]
fn lead_cell(tree: &FlatTree, group: usize) -> usize {
    2 * (tree.len() + group - tree.first_upper())
}

/// One row after the pass.
#[derive(Clone, Copy)]
pub struct Propagated<'a, T> {
    pub row: &'a [T],
    /// The only columns that may be non-zero, in order, if the row is sparse.
    pub support: Option<&'a [u32]>,
    /// The cells, from this row's lane on.
    pub cells: &'a [T],
    pub lanes: usize,
    /// The block's transposed columns, but for runs. Empty for a lone row.
    pub tile: &'a [T],
}

impl<T: Real> Propagated<'_, T> {
    #[inline(always)]
    pub fn probability(&self, group: u32) -> T {
        self.cells[2 * group as usize * self.lanes]
    }

    #[inline(always)]
    pub fn best(&self, group: u32) -> T {
        self.cells[(2 * group as usize + 1) * self.lanes]
    }

    /// `leaf` as a pick, given its reward in the tree's scale.
    #[inline(always)]
    pub fn pick(&self, tree: &FlatTree, leaf: usize, reward: f64) -> Pick {
        let column = tree.columns()[leaf];
        let probability = self.row[column as usize].into();
        Pick { column, probability, reward: reward * tree.scale() }
    }

    /// A group's probabilities and bests in the block that this row starts. A lone
    /// row fills every lane.
    #[inline(always)]
    pub fn block_cell(&self, group: u32) -> (Chunk<T>, Chunk<T>) {
        if self.lanes == 1 {
            return ([self.probability(group); WIDTH], [self.best(group); WIDTH]);
        }
        let (cells, _) = self.cells.as_chunks();
        (cells[2 * group as usize], cells[2 * group as usize + 1])
    }

    /// The position of the best child of `group` and the reward of the next
    /// best, if the pass noted them and they do not tie.
    #[inline(always)]
    pub fn lead(&self, tree: &FlatTree, group: u32) -> Option<(usize, T)> {
        if self.lanes == 1 || (group as usize) < tree.first_upper() {
            return None;
        }
        let cell = lead_cell(tree, group as usize) * self.lanes;
        let position = position_of(self.cells[cell])?;
        Some((position, self.cells[cell + self.lanes]))
    }
}

/// Goes up `groups` of one row, in rising order. Returns a number that is negative
/// if a value under them is.
#[inline(always)]
pub fn propagate_row<T: Real, S: Simd>(
    simd: S,
    tree: WeightedTree<'_, T>,
    row: &[T],
    groups: impl Iterator<Item = usize>,
    cells: &mut [T],
) -> T {
    let mut pass = Pass::new(tree, T::ZERO, row, cells);
    let mut lows = simd::splat(simd, T::ZERO);
    for group in groups {
        if group < tree.runs() {
            let (sums, tops) = read_run(simd, &row[tree.run(group)], &mut lows);
            pass.finish_run(group, sums.to_array(), tops.to_array());
        } else {
            pass.group(group);
        }
    }
    pass.low.smaller(lows.reduce_min())
}

/// Goes up the tree with `WIDTH` rows, one per lane. Returns a number that is
/// negative if a value in any of them is.
///
/// Runs are read in place. Other leaves are first transposed into `tile`, after
/// which one load fetches a column for all rows, wherever it lies. `ahead` is the
/// next block, to fetch while this one is worked on.
#[inline(always)]
pub fn propagate_block<T: Real, S: Simd>(
    simd: S,
    tree: WeightedTree<'_, T>,
    rows: [&[T]; WIDTH],
    ahead: &[T],
    tile: &mut [T],
    cells: &mut [T],
) -> T {
    let width = tree.columns().len();
    assert!(width >= WIDTH && rows.iter().all(|row| row.len() == width));
    assert!(tile.len() == width * WIDTH);
    let zero = simd::splat(simd, T::ZERO);
    for &start in tree.tiles() {
        // SAFETY: a tile is `WIDTH` of the tree's columns, and the lengths are asserted above.
        unsafe {
            let mut block = [zero; WIDTH];
            for lane in 0..WIDTH {
                block[lane] = zero.read(rows[lane].as_ptr().add(start as usize));
            }
            for (offset, column) in Transpose::transpose(block).into_iter().enumerate() {
                column.write(tile.as_mut_ptr().add((start as usize + offset) * WIDTH));
            }
        }
    }

    let mut pass = Pass::new(tree, zero, tile, cells);
    for group in 0..tree.runs() {
        let (mut sums, mut tops, mut low, run) =
            ([zero; WIDTH], [zero; WIDTH], zero, tree.run(group));
        for lane in 0..WIDTH {
            // SAFETY: a run lies within the tree's columns, which each row holds.
            let values = unsafe { rows[lane].get_unchecked(run.clone()) };
            (sums[lane], tops[lane]) = read_run(simd, values, &mut low);
        }
        pass.low = pass.low.smaller(low);
        pass.finish_run(group, Transpose::transpose(sums), Transpose::transpose(tops));
    }
    let groups = tree.runs()..tree.len();
    let lines = (size_of_val(ahead) / CACHE_LINE).div_ceil(groups.len().max(1));
    let mut ahead = ahead.as_ptr();
    for group in groups {
        for _ in 0..lines {
            simd::prefetch(ahead);
            ahead = ahead.wrapping_byte_add(CACHE_LINE);
        }
        pass.group(group);
    }
    pass.low.reduce_min()
}

/// The pass over one row or one block.
///
/// Invariant: `values` has `L::LANES` values for each column, and `cells` has `cells_len`.
struct Pass<'a, T, L> {
    tree: WeightedTree<'a, T>,
    values: &'a [T],
    cells: &'a mut [T],
    /// The lowest leaf so far, or 0.
    low: L,
}

impl<'a, T: Real, L: Lanes<T>> Pass<'a, T, L> {
    #[inline(always)]
    fn new(tree: WeightedTree<'a, T>, zero: L, values: &'a [T], cells: &'a mut [T]) -> Self {
        let values = &values[..tree.columns().len() * L::LANES];
        Self { tree, values, cells: &mut cells[..cells_len(&tree, L::LANES)], low: zero }
    }

    /// Fills a group's cell from its children.
    #[inline(always)]
    fn group(&mut self, group: usize) {
        if L::LANES > 1 && group >= self.tree.first_upper() {
            let (children, lead) = (self.children(group), lead_cell(&self.tree, group));
            let rewards = &children.1;
            let winner =
                rewards.best.if_above(rewards.second, rewards.winner, self.low.filled(T::ZERO));
            // SAFETY: `children` has checked the group, and an upper one has this cell.
            unsafe { self.write(lead, winner, rewards.second) };
            self.finish(group, children.0, rewards.best);
        } else {
            // Here the compiler drops the work on the winner and the runner-up.
            let (probability, rewards) = self.children(group);
            self.finish(group, probability, rewards.best);
        }
    }

    /// The sum of the children's probabilities, and the best of their rewards.
    #[inline(always)]
    fn children(&mut self, group: usize) -> (L, TopTwo<L>) {
        let (children, zero) = (self.tree.children(group as u32), self.low.filled(T::ZERO));
        let (mut probability, mut rewards, mut low) = (zero, TopTwo::new(zero), zero);
        for (&column, &weight) in children.columns.iter().zip(children.weights) {
            // SAFETY: the tree's columns are below their count, for which `values` has room.
            let leaf = unsafe { zero.read(self.values.as_ptr().add(column as usize * L::LANES)) };
            probability = node_probability(probability, leaf);
            low = low.smaller(leaf);
            rewards.push(leaf_reward(leaf, weight));
        }
        for &subgroup in children.subgroups {
            // SAFETY: a subgroup is one of the tree's groups, and each has a cell.
            unsafe {
                let cell = self.cells.as_ptr().add(2 * subgroup as usize * L::LANES);
                probability = node_probability(probability, zero.read(cell));
                rewards.push(zero.read(cell.add(L::LANES)));
            }
        }
        self.low = self.low.smaller(low);
        (probability, rewards)
    }

    /// Fills a run's cell from its partial sums and maxima.
    #[inline(always)]
    fn finish_run(&mut self, run: usize, mut sums: [L; WIDTH], mut tops: [L; WIDTH]) {
        for half in [4, 2, 1] {
            for i in 0..half {
                sums[i] = node_probability(sums[i], sums[i + half]);
                tops[i] = tops[i].larger(tops[i + half]);
            }
        }
        self.finish(run, sums[0], leaf_reward(tops[0], self.tree.children(run as u32).weights[0]));
    }

    #[inline(always)]
    fn finish(&mut self, group: usize, probability: L, best_below: L) {
        let delta = node_reward(probability, self.tree.group_weight(group as u32));
        // SAFETY: `group_weight` has checked the group, and each has this cell.
        unsafe { self.write(2 * group, probability, propagate_reward(best_below, delta)) };
    }

    /// # Safety
    /// `cell` and the one after it must exist.
    #[inline(always)]
    unsafe fn write(&mut self, cell: usize, first: L, second: L) {
        // SAFETY: the caller's contract.
        unsafe {
            let pair = self.cells.as_mut_ptr().add(cell * L::LANES);
            first.write(pair);
            second.write(pair.add(L::LANES));
        }
    }
}

/// Reduces a run of one row to `WIDTH` partial sums and maxima, and lowers `low`
/// to its minima.
#[inline(always)]
fn read_run<T: Real, S: Simd>(
    simd: S,
    run: &[T],
    low: &mut Vector<T, S>,
) -> (Vector<T, S>, Vector<T, S>) {
    // The last vector may overlap the one before: sum only its new lanes.
    let (chunks, rest) = run[..run.len() - 1].as_chunks();
    let mask = const { [[T::ZERO; WIDTH], [T::ONE; WIDTH]] };
    let fresh = Vector::<T, S>::from_slice(simd, &mask.as_flattened()[rest.len() + 1..][..WIDTH]);
    let last = simd::load(simd, run.last_chunk().expect("a run fills a vector"));
    let (mut sum, mut top, mut bottom) = (last * fresh, last, last);
    for chunk in chunks {
        simd::prefetch(chunk.as_ptr().wrapping_byte_add(PREFETCH_DISTANCE));
        let values = simd::load(simd, chunk);
        sum = node_probability(sum, values);
        top = top.larger(values);
        bottom = bottom.smaller(values);
    }
    *low = low.smaller(bottom);
    (sum, top)
}
