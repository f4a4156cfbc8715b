//! The bottom-up pass: the only code that reads every probability.
//!
//! It leaves two numbers per group: its *mass* p(v), and the *best* reward that
//! a leaf collects up to and including the group. Which leaf that is stays
//! unknown until `search` asks, so the pass has no data-dependent branch. For an
//! *upper* group, one with subgroups, it also notes which child wins and the
//! runner-up's reward, so that the search passes through with one load. That
//! pays only when a block's rows share the cost, so a lone row goes without.
//!
//! It validates as it goes: a NaN or an infinity reaches the root's mass, and a
//! running minimum catches a negative.

use super::float::Real;
use super::layout::{Coefficients, Layout};
use super::vector::{Lanes, Scalar, Vector, WIDTH, by_lane, prefetch};
use crate::picks::Pick;

/// How far ahead of its reads a sweep asks for a row, in bytes.
const PREFETCH_DISTANCE: usize = 448;
const CACHE_LINE: usize = 64;

/// The size of the groups' numbers for `lanes` rows. Each is a pair: first every
/// group's mass and best, then every upper group's winner and runner-up.
pub const fn cells_len(layout: &Layout, lanes: usize) -> usize {
    if lanes == 1 {
        2 * layout.groups.len()
    } else {
        lead_cell(layout, layout.groups.len()) * lanes
    }
}

/// Where an upper group's winner and runner-up are, among one row's cells.
#[inline(always)]
const fn lead_cell(layout: &Layout, group: usize) -> usize {
    2 * (layout.groups.len() + group - layout.first_upper)
}

/// One row after the sweep.
#[derive(Clone, Copy)]
pub struct Swept<'a, T> {
    pub row: &'a [T],
    /// The only columns that may be non-zero, in order, if the row is sparse.
    pub support: Option<&'a [u32]>,
    /// The cells, from this row's lane on.
    pub cells: &'a [T],
    pub lanes: usize,
    /// The block's transposed columns, but for runs. Empty for a lone row.
    pub tile: &'a [T],
}

impl<T: Real> Swept<'_, T> {
    #[inline(always)]
    pub fn mass(&self, group: u32) -> T {
        self.cells[2 * group as usize * self.lanes]
    }

    #[inline(always)]
    pub fn best(&self, group: u32) -> T {
        self.cells[(2 * group as usize + 1) * self.lanes]
    }

    /// `leaf` as a pick, given its reward in the layout's scale.
    #[inline(always)]
    pub fn pick(&self, layout: &Layout, leaf: usize, reward: f64) -> Pick {
        let column = layout.columns[leaf];
        Pick {
            column,
            probability: self.row[column as usize].into(),
            reward: reward * layout.scale,
        }
    }

    /// A group's masses and bests in the block that this row starts. A lone
    /// row fills every lane.
    #[inline(always)]
    pub fn block_cell(&self, group: u32) -> ([T; WIDTH], [T; WIDTH]) {
        if self.lanes == 1 {
            return ([self.mass(group); WIDTH], [self.best(group); WIDTH]);
        }
        let (cells, _) = self.cells.as_chunks();
        (cells[2 * group as usize], cells[2 * group as usize + 1])
    }

    /// The position of the best child of `group` and the reward of the next
    /// best, if the sweep noted them and they do not tie.
    #[inline(always)]
    pub fn lead(&self, layout: &Layout, group: u32) -> Option<(usize, T)> {
        if self.lanes == 1 || (group as usize) < layout.first_upper {
            return None;
        }
        let cell = lead_cell(layout, group as usize) * self.lanes;
        let position = (self.cells[cell].rank() as usize).checked_sub(1)?;
        Some((position, self.cells[cell + self.lanes]))
    }
}

/// The two best rewards among some entrants so far, lane by lane.
pub struct Race<L> {
    pub best: L,
    pub second: L,
    /// The best entrant's position, counted from 1, as a float's bits.
    pub winner: L,
    entrants: i64,
}

impl<L: Copy> Race<L> {
    /// A race that any reward above `floor` leads.
    #[inline(always)]
    pub fn new(floor: L) -> Self {
        Self { best: floor, second: floor, winner: floor, entrants: 0 }
    }

    #[inline(always)]
    pub fn enter<T: Real>(&mut self, reward: L)
    where
        L: Lanes<T>,
    {
        self.entrants += 1;
        self.enter_as(T::from_rank(self.entrants), reward);
    }

    /// Like `enter`, for a caller that has the entrants' numbers in memory: from
    /// there, broadcasting one takes no arithmetic unit.
    #[inline(always)]
    pub fn enter_as<T: Real>(&mut self, number: T, reward: L)
    where
        L: Lanes<T>,
    {
        let entrant = L::splat(number);
        self.winner = reward.if_above(self.best, entrant, self.winner);
        self.second = self.second.larger(reward.smaller(self.best));
        self.best = self.best.larger(reward);
    }
}

/// A layout with its coefficients in one precision.
#[derive(Clone, Copy)]
pub struct Plan<'a, T> {
    pub layout: &'a Layout,
    pub weights: &'a Coefficients<T>,
}

impl<T: Real> Plan<'_, T> {
    /// Sweeps `groups` of one row, in rising order. Returns a number that is
    /// negative if a value under them is.
    #[inline(always)]
    pub fn sweep_row<V: Vector<T>>(
        self,
        row: &[T],
        groups: impl Iterator<Item = usize>,
        cells: &mut [T],
    ) -> T {
        let layout = self.layout;
        assert!(row.len() == layout.columns.len() && cells.len() >= cells_len(layout, 1));
        let (mut low, mut lows) = (Scalar(T::ZERO), V::splat(T::ZERO));
        for group in groups {
            assert!(group < layout.groups.len());
            // SAFETY: the lengths are asserted above.
            unsafe {
                if group < layout.runs {
                    let (sums, tops) = self.read_run(group, row.as_ptr(), &mut lows);
                    let (sums, tops) = (sums.to_array(), tops.to_array());
                    let (sums, tops) = (by_lane(|i| Scalar(sums[i])), by_lane(|i| Scalar(tops[i])));
                    self.close_run(group, sums, tops, cells.as_mut_ptr());
                } else {
                    low = low.smaller(self.reduce(group, row.as_ptr(), cells.as_mut_ptr()));
                }
            }
        }
        lows.to_array().map(Scalar).into_iter().fold(low, Scalar::smaller).0
    }

    /// Sweeps `WIDTH` rows, one per lane. Returns a number that is negative if
    /// a value in any of them is.
    ///
    /// Runs are read in place. Other leaves are first transposed into `tile`,
    /// after which one load fetches a column for all rows, wherever it lies.
    /// `ahead` is the next block, to fetch while this one is worked on.
    #[inline(always)]
    pub fn sweep_block<V: Vector<T>>(
        self,
        rows: [&[T]; WIDTH],
        ahead: &[T],
        tile: &mut [T],
        cells: &mut [T],
    ) -> T {
        let (layout, width) = (self.layout, self.layout.columns.len());
        assert!(width >= WIDTH && rows.iter().all(|row| row.len() == width));
        assert!(tile.len() >= width * WIDTH && cells.len() >= cells_len(layout, WIDTH));
        let (tile, cells) = (tile.as_mut_ptr(), cells.as_mut_ptr());
        let zero = V::splat(T::ZERO);
        let mut lows = zero;

        // SAFETY: the lengths are asserted above, and `Layout` keeps its tiles,
        // runs and children within them.
        unsafe {
            for group in 0..layout.runs {
                let (mut sums, mut tops, mut low) = ([zero; WIDTH], [zero; WIDTH], zero);
                for lane in 0..WIDTH {
                    (sums[lane], tops[lane]) = self.read_run(group, rows[lane].as_ptr(), &mut low);
                }
                lows = lows.smaller(low);
                self.close_run(group, V::transpose(sums), V::transpose(tops), cells);
            }
            for &start in &layout.tiles {
                let mut block = [zero; WIDTH];
                for lane in 0..WIDTH {
                    block[lane] = V::load(rows[lane].as_ptr().add(start as usize));
                }
                for (offset, column) in V::transpose(block).into_iter().enumerate() {
                    column.store(tile.add((start as usize + offset) * WIDTH));
                }
            }
            let groups = layout.runs..layout.groups.len();
            let lines = (size_of_val(ahead) / CACHE_LINE).div_ceil(groups.len().max(1));
            let mut ahead = ahead.as_ptr();
            for group in groups {
                for _ in 0..lines {
                    prefetch(ahead);
                    ahead = ahead.wrapping_byte_add(CACHE_LINE);
                }
                lows = lows.smaller(self.reduce(group, tile, cells));
            }
        }
        lows.to_array().map(Scalar).into_iter().fold(Scalar(T::ZERO), Scalar::smaller).0
    }

    /// Fills a group's cell from its children. Returns its lowest leaf, or 0.
    ///
    /// # Safety
    /// `group` must exist, `values` must hold `L::LANES` values per column, and
    /// `cells` must hold `cells_len(layout, L::LANES)`.
    #[inline(always)]
    unsafe fn reduce<L: Lanes<T>>(self, group: usize, values: *const T, cells: *mut T) -> L {
        // SAFETY: the caller's contract.
        unsafe {
            if L::LANES == 1 || group < self.layout.first_upper {
                self.reduce_as::<L, false>(group, values, cells)
            } else {
                self.reduce_as::<L, true>(group, values, cells)
            }
        }
    }

    /// # Safety
    /// As for `reduce`, and `NOTE_LEAD` is only for an upper group of a block.
    #[inline(always)]
    unsafe fn reduce_as<L: Lanes<T>, const NOTE_LEAD: bool>(
        self,
        group: usize,
        values: *const T,
        cells: *mut T,
    ) -> L {
        let zero = L::splat(T::ZERO);
        let (mut mass, mut low) = (zero, zero);
        let mut race = Race::new(zero);
        // SAFETY: the caller's contract and the invariants of `Layout`.
        unsafe {
            let children = *self.layout.groups.get_unchecked(group);
            for leaf in children.leaves() {
                let column = *self.layout.columns.get_unchecked(leaf) as usize;
                let value = L::load(values.add(column * L::LANES));
                mass = mass.plus(value);
                low = low.smaller(value);
                race.enter(value.times(L::splat(*self.weights.leaf.get_unchecked(leaf))));
            }
            for &subgroup in self.layout.subgroups.get_unchecked(children.subgroups()) {
                let cell = cells.add(2 * subgroup as usize * L::LANES);
                mass = mass.plus(L::load(cell));
                race.enter(L::load(cell.add(L::LANES)));
            }
            if NOTE_LEAD {
                let cell = cells.add(lead_cell(self.layout, group) * L::LANES);
                race.best.if_above(race.second, race.winner, zero).store(cell);
                race.second.store(cell.add(L::LANES));
            }
            self.close(group, mass, race.best, cells);
        }
        low
    }

    /// Reduces a run of one row to `WIDTH` partial sums and maxima.
    ///
    /// # Safety
    /// `run` must be a run, and `row` must hold every column.
    #[inline(always)]
    unsafe fn read_run<V: Vector<T>>(self, run: usize, row: *const T, low: &mut V) -> (V, V) {
        // SAFETY: a run has at least `WIDTH` columns, all within the row.
        unsafe {
            let len = self.layout.groups.get_unchecked(run).leaves().len();
            let start = row.add(*self.layout.lowest.get_unchecked(run) as usize);
            // The last vector may overlap the one before: sum only its new lanes.
            let whole = (len - 1) / WIDTH * WIDTH;
            let mask = const { [[T::ZERO; WIDTH], [T::ONE; WIDTH]] };
            let fresh = V::load(mask.as_flattened().as_ptr().add(len - whole));
            let last = V::load(start.add(len - WIDTH));
            let (mut sum, mut top, mut bottom) = (last.times(fresh), last, last);
            for offset in (0..whole).step_by(WIDTH) {
                prefetch(start.add(offset).wrapping_byte_add(PREFETCH_DISTANCE));
                let values = V::load(start.add(offset));
                sum = sum.plus(values);
                top = top.larger(values);
                bottom = bottom.smaller(values);
            }
            *low = low.smaller(bottom);
            (sum, top)
        }
    }

    /// Fills a run's cell from its partial sums and maxima.
    ///
    /// # Safety
    /// `run` must be a run, and `cells` as for `reduce`.
    #[inline(always)]
    unsafe fn close_run<L: Lanes<T>>(
        self,
        run: usize,
        mut sums: [L; WIDTH],
        mut tops: [L; WIDTH],
        cells: *mut T,
    ) {
        for half in [4, 2, 1] {
            for i in 0..half {
                sums[i] = sums[i].plus(sums[i + half]);
                tops[i] = tops[i].larger(tops[i + half]);
            }
        }
        // SAFETY: the caller's contract; a run has a first leaf.
        unsafe {
            let first = self.layout.groups.get_unchecked(run).leaves().start;
            let weight = L::splat(*self.weights.leaf.get_unchecked(first));
            self.close(run, sums[0], tops[0].times(weight), cells);
        }
    }

    /// The step of K-H: the group's w(v)·p(v) goes to the best leaf below it.
    ///
    /// # Safety
    /// `group` and `cells` as for `reduce`.
    #[inline(always)]
    unsafe fn close<L: Lanes<T>>(self, group: usize, mass: L, best: L, cells: *mut T) {
        // SAFETY: the caller's contract.
        unsafe {
            let weight = L::splat(*self.weights.group.get_unchecked(group));
            let cell = cells.add(2 * group * L::LANES);
            mass.store(cell);
            best.plus(mass.times(weight)).store(cell.add(L::LANES));
        }
    }
}
