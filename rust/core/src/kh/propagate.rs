//! The p_d recursion and reward propagation, fused into one pass up the tree.
//!
//! It leaves two numbers per group: its probability p(v), and the *best* reward that
//! a leaf collects up to and including the group. Which leaf that is stays unknown
//! until selection asks, so the pass has no data-dependent branch.
//!
//! It validates as it goes: a NaN or an infinity reaches the root's probability,
//! and a running minimum catches a negative.

use super::flatten::{Children, FlatTree, WeightedTree};
use crate::picks::Pick;
use crate::simd::{self, Chunk, Lanes, Real, Simd, SimdBase, Transpose, Vector, WIDTH, apart};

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

/// Line 7, without the class: the best reward among a node's children.
#[inline(always)]
pub fn best_below<T, L: Lanes<T>>(earlier_children: L, child: L) -> L {
    earlier_children.larger(child)
}

/// The size of the groups' *cells* for `lanes` rows: a probability and a best each.
pub fn cells_len(tree: &FlatTree, lanes: usize) -> usize {
    2 * tree.len() * lanes
}

/// One row after the pass.
#[derive(Clone, Copy)]
pub struct Propagated<'a, T> {
    /// The row's values, `stride` apart.
    pub values: &'a [T],
    pub stride: usize,
    /// The sum of the values.
    pub sum: T,
    /// The probability that a value of 1 stands for. This leaves a softmax's
    /// division to the few numbers that are returned.
    pub unit: f64,
    /// The only columns that may be non-zero, in order, if the row is sparse.
    pub support: Option<&'a [u32]>,
    /// The cells, from this row's lane on.
    pub cells: &'a [T],
    pub lanes: usize,
}

impl<'a, T: Real> Propagated<'a, T> {
    /// A dense row after `propagate_row`.
    #[inline(always)]
    pub fn lone(tree: &FlatTree, values: &'a [T], cells: &'a [T]) -> Self {
        let sum = cells[2 * tree.root() as usize];
        Self { values, stride: 1, sum, unit: 1.0, support: None, cells, lanes: 1 }
    }

    #[inline(always)]
    pub fn value(&self, column: u32) -> T {
        self.values[column as usize * self.stride]
    }

    #[inline(always)]
    pub fn probability(&self, group: u32) -> T {
        self.cells[2 * group as usize * self.lanes]
    }

    #[inline(always)]
    pub fn best(&self, group: u32) -> T {
        self.cells[(2 * group as usize + 1) * self.lanes]
    }

    /// The expected loss that a reward of 1 stands for.
    #[inline(always)]
    pub fn scale(&self, tree: &FlatTree) -> f64 {
        tree.scale() * self.unit
    }

    /// `column` as a pick, given its reward as the pass counts it.
    #[inline(always)]
    pub fn pick(&self, tree: &FlatTree, column: u32, reward: f64) -> Pick {
        // Only some routes keep the sign of a -0.
        let probability = self.value(column).into().abs() * self.unit;
        Pick { column, probability, reward: reward.abs() * self.scale(tree) }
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
}

/// Goes up the tree with one row, or only up `groups`, in rising order. Returns a
/// number that is negative if a value under them is.
#[inline(always)]
pub fn propagate_row<T: Real, S: Simd>(
    simd: S,
    tree: WeightedTree<'_, T>,
    row: &[T],
    groups: Option<&[u32]>,
    cells: &mut [T],
) -> T {
    let mut pass = Pass::new(tree, T::ZERO, row, cells);
    let mut lows = simd::splat(simd, T::ZERO);
    for at in 0..groups.map_or(tree.runs(), <[u32]>::len) {
        let group = groups.map_or(at, |groups| groups[at] as usize);
        if group < tree.runs() {
            let (sums, tops) = read_run(simd, &row[tree.run(group)], &mut lows);
            pass.finish_run(group, sums.to_array(), tops.to_array());
        } else {
            pass.group(group, tree.group_weight(group as u32), tree.children(group as u32));
        }
    }
    if groups.is_none() {
        pass.other_groups();
    }
    pass.low.smaller(lows.reduce_min())
}

/// Goes up the tree with `WIDTH` rows, one per lane. Returns a number that is
/// negative if a value in any of them is.
///
/// One load from `tile` fetches a column for all rows, wherever it lies. Runs are
/// read from `rows` instead, if they are given.
#[inline(always)]
pub fn propagate_block<T: Real, S: Simd>(
    simd: S,
    tree: WeightedTree<'_, T>,
    tile: &[T],
    rows: Option<&[&[T]; WIDTH]>,
    cells: &mut [T],
) -> T {
    let zero = simd::splat(simd, T::ZERO);
    let low = apart!(simd => {
        let mut pass = Pass::new(tree, zero, tile, cells);
        let Some(rows) = rows else {
            for group in 0..tree.runs() {
                let (_, best) = pass.children(Children { even: true, ..tree.children(group as u32) });
                let probability = sum_run(simd, &tile.as_chunks().0[tree.run(group)]);
                pass.finish(group, tree.group_weight(group as u32), probability, best);
            }
            return pass.low;
        };
        assert!(rows.iter().all(|row| row.len() == tree.columns().len()));
        for group in 0..tree.runs() {
            let (mut sums, mut tops, run) = ([zero; WIDTH], [zero; WIDTH], tree.run(group));
            for lane in 0..WIDTH {
                // SAFETY: a run lies within the tree's columns, which each row holds.
                let values = unsafe { rows[lane].get_unchecked(run.clone()) };
                (sums[lane], tops[lane]) = read_run(simd, values, &mut pass.low);
            }
            pass.finish_run(group, Transpose::transpose(sums), Transpose::transpose(tops));
        }
        pass.low
    });
    apart!(simd => {
        let mut pass = Pass::new(tree, zero, tile, cells);
        pass.other_groups();
        pass.low.smaller(low).reduce_min()
    })
}

/// The pass over one row or one block.
///
/// Invariant: `values` has `L::LANES` values for each column, and `cells` has `cells_len`.
/// The private methods are given only this tree's groups and children.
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

    /// Fills the cells of all groups but the runs.
    #[inline(always)]
    fn other_groups(&mut self) {
        let tree = self.tree;
        tree.for_each_group(
            #[inline(always)]
            |group, weight, children| self.group(group, weight, children),
        );
    }

    /// Fills a group's cell from its children.
    #[inline(always)]
    fn group(&mut self, group: usize, weight: T, children: Children<'_, T>) {
        let (probability, best) = self.children(children);
        self.finish(group, weight, probability, best);
    }

    /// The sum of the children's probabilities, and the best of their rewards.
    #[inline(always)]
    fn children(
        &mut self,
        Children { columns, weights, subgroups, even }: Children<'_, T>,
    ) -> (L, L) {
        let zero = self.low.filled(T::ZERO);
        let (mut probability, mut best) = (zero, zero);
        if let Some((&first, columns)) = columns.split_first() {
            let mut low = self.leaf(first);
            (probability, best) = (low, if even { low } else { leaf_reward(low, weights[0]) });
            for (&column, &weight) in columns.iter().zip(&weights[1..]) {
                let leaf = self.leaf(column);
                probability = node_probability(probability, leaf);
                low = low.smaller(leaf);
                best = best_below(best, if even { leaf } else { leaf_reward(leaf, weight) });
            }
            self.low = self.low.smaller(low);
            best = if even { leaf_reward(best, weights[0]) } else { best };
        }
        for &subgroup in subgroups {
            // SAFETY: a subgroup is one of the tree's groups, and each has a cell.
            unsafe {
                let cell = self.cells.as_ptr().add(2 * subgroup as usize * L::LANES);
                probability = node_probability(probability, zero.read(cell));
                best = best_below(best, zero.read(cell.add(L::LANES)));
            }
        }
        (probability, best)
    }

    #[inline(always)]
    fn leaf(&self, column: u32) -> L {
        // SAFETY: the tree's columns are below their count, for which `values` has room.
        unsafe { self.low.read(self.values.as_ptr().add(column as usize * L::LANES)) }
    }

    /// Fills a run's cell from its partial sums and maxima.
    #[inline(always)]
    fn finish_run(&mut self, run: usize, sums: [L; WIDTH], mut tops: [L; WIDTH]) {
        for half in [4, 2, 1] {
            for i in 0..half {
                tops[i] = best_below(tops[i], tops[i + half]);
            }
        }
        let best = leaf_reward(tops[0], self.tree.children(run as u32).weights[0]);
        self.finish(run, self.tree.group_weight(run as u32), add_up(sums), best);
    }

    #[inline(always)]
    fn finish(&mut self, group: usize, weight: T, probability: L, best_below: L) {
        // SAFETY: each of the tree's groups has this cell.
        unsafe {
            let cell = self.cells.as_mut_ptr().add(2 * group * L::LANES);
            probability.write(cell);
            propagate_reward(best_below, node_reward(probability, weight))
                .write(cell.add(L::LANES));
        }
    }
}

/// A run's probability from its partial sums.
#[inline(always)]
fn add_up<T, L: Lanes<T>>([a, b, c, d, e, f, g, h]: [L; WIDTH]) -> L {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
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

/// The probability of a run in a tile, summed in the order of `read_run`.
#[inline(always)]
pub fn sum_run<T: Real, S: Simd>(simd: S, run: &[Chunk<T>]) -> Vector<T, S> {
    let (chunks, rest) = run[..run.len() - 1].as_chunks::<WIDTH>();
    let last: &Chunk<_> = run.last_chunk().expect("a run fills a vector");
    let fresh = |i: usize| if i + rest.len() + 1 < WIDTH { T::ZERO } else { T::ONE };
    let mut sums = [simd::splat(simd, T::ZERO); WIDTH];
    for (i, sum) in sums.iter_mut().enumerate() {
        *sum = simd::load(simd, &last[i]) * fresh(i);
    }
    for chunk in chunks {
        for (sum, values) in sums.iter_mut().zip(chunk) {
            *sum = node_probability(*sum, simd::load(simd, values));
        }
    }
    add_up(sums)
}
