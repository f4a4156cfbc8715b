//! The conditional logit, on eight rows at a time: one in each lane.
//!
//! A class's logit is linear in features of its own, and in features of the best
//! score in each group that it belongs to. Every feature rises as the score falls.
//! Stored coefficients refer to these features, so they are a format.

use std::ops::Range;

use fearless_simd::f32x8 as Vector;
use ndarray::{ArrayView2, s};

use super::leads::Reader;
use crate::Result;
use crate::simd::ln;
use crate::simd::{
    self, Chunk, Lanes, Real, Simd, SimdBase, SimdFloat, SimdMask, Transpose, WIDTH, by_lane,
    dispatch, load, splat,
};

type Column = Chunk<f32>;

/// The ranks that are told apart. The rest of a row is its tail, and is never sorted.
const RANKS: usize = 20;
const OWN_FEATURES: usize = 7;
const GROUP_FEATURES: usize = 3;
const LEFT_OUT: f32 = f32::NEG_INFINITY;
/// What is added to a row's spread, so that a level row is not divided by 0.
const LEAST_SPREAD: f32 = 0.4;
/// Below e to this power, odds shrink `SLOW` times more slowly, down to e^`FLOOR`. So they
/// keep their order without turning subnormal, which is slow.
const KNEE: f32 = -50.0;
const SLOW: f32 = 256.0;
const FLOOR: f32 = -70.0;
/// How many odds are summed in `f32` before they join a total.
const SUMMED: usize = 4;

/// Nested groups of columns.
///
/// Invariant: places number the columns, then each level's groups, and last the
/// whole row. So a place comes before its parent.
#[derive(Debug)]
pub struct Groups {
    width: usize,
    parents: Vec<u32>,
    levels: Vec<Range<usize>>,
}

impl Groups {
    pub fn new(width: usize, levels: &[Vec<u32>]) -> Self {
        let (mut parents, mut ranges, mut count) = (Vec::new(), Vec::new(), width);
        for level in levels {
            assert_eq!(level.len(), count, "a level has an entry for each group below it");
            let start = parents.len() + count;
            parents.extend(level.iter().map(|&group| start as u32 + group));
            count = level.iter().max().map_or(0, |&last| last as usize + 1);
            ranges.push(start..start + count);
        }
        let whole = parents.len() + count;
        parents.resize(whole, whole as u32);
        Self { width, parents, levels: ranges }
    }

    pub fn feature_count(&self) -> usize {
        OWN_FEATURES + GROUP_FEATURES * self.levels.len()
    }
}

/// Where a score stands in its row.
#[derive(Clone, Copy)]
struct Standing<V> {
    /// How far it is below the best. A class that is left out is 1 below the lowest.
    gap: V,
    /// ln(1 + the number of scores that are at least as high), counting to `RANKS`.
    rank: V,
}

impl Standing<Column> {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> Standing<Vector<S>> {
        Standing { gap: load(simd, &self.gap), rank: load(simd, &self.rank) }
    }

    #[inline(always)]
    fn admit<S: Simd>(&mut self, simd: S, member: Standing<Vector<S>>) {
        self.gap = load(simd, &self.gap).smaller(member.gap).to_array();
        self.rank = load(simd, &self.rank).smaller(member.rank).to_array();
    }
}

#[inline(always)]
fn group_features<S: Simd>(
    Standing { gap, rank }: Standing<Vector<S>>,
) -> [Vector<S>; GROUP_FEATURES] {
    [gap, rank, gap.if_above(gap.filled(0.0), gap.filled(1.0), gap.filled(0.0))]
}

/// What the standings in a row are measured against.
struct Yardstick<S: Simd> {
    /// The highest leads, falling.
    top: [Vector<S>; RANKS],
    /// What each of those adds to the rank of the leads that it is not below, and their sum.
    steps: [f32; RANKS],
    last_rank: f32,
    /// The lowest lead that is not left out, or 0.
    lowest: Vector<S>,
    /// 1 over the gap to the last rank, roughly.
    narrowness: Vector<S>,
}

impl<S: Simd> Yardstick<S> {
    /// Finds the top by an insertion sort, which few leads are high enough to enter: it starts
    /// from a bar that the best leads of `RANKS` interleaved parts of the row have reached.
    /// `heads` gets the columns that are above that bar in any row. All others are in the tail.
    #[inline(always)]
    fn new(simd: S, leads: &[Column], steps: [f32; RANKS], heads: &mut Vec<u32>) -> Self {
        let (zero, left_out) = (splat(simd, 0.0_f32), splat(simd, LEFT_OUT));
        let (mut parts, mut lowest) = ([left_out; 2 * RANKS], zero);
        for stretch in leads.chunks(parts.len()) {
            for (part, lead) in parts.iter_mut().zip(stretch) {
                let lead = load(simd, lead);
                lowest = lowest.smaller(lead.if_above(left_out, lead, zero));
                *part = part.larger(lead);
            }
        }
        let mut top = [left_out; RANKS];
        for part in parts {
            insert(&mut top, part);
        }
        let bar = top[RANKS - 1];
        top.fill(bar);
        // Which columns those are is unpredictable, so do not branch on it.
        let mut count = 0;
        heads.resize(leads.len(), 0);
        for (column, lead) in (0..).zip(leads) {
            heads[count] = column;
            count += usize::from(load(simd, lead).simd_gt(bar).any_true());
        }
        heads.truncate(count);
        for &column in &*heads {
            insert(&mut top, load(simd, &leads[column as usize]));
        }
        let narrowness =
            zero.filled(1.0) / (zero.filled(LEAST_SPREAD) - top[RANKS - 1].larger(lowest));
        Self { top, steps, last_rank: steps.iter().sum(), lowest, narrowness }
    }

    /// A class's rank, and whether it is in the tail.
    #[inline(always)]
    fn rank(&self, lead: Vector<S>) -> (Vector<S>, Vector<S>) {
        let (zero, mut rank) = (lead.filled(0.0), lead.filled(0.0));
        for (&held, &step) in self.top.iter().zip(&self.steps) {
            rank += lead.if_above(held, zero, lead.filled(step));
        }
        (rank, lead.if_above(self.top[RANKS - 1], zero, lead.filled(1.0)))
    }

    /// A class's own features, given its [`Self::rank`]. The first two are its standing.
    #[inline(always)]
    fn features(
        &self,
        lead: Vector<S>,
        (rank, in_tail): (Vector<S>, Vector<S>),
    ) -> [Vector<S>; OWN_FEATURES] {
        let (zero, one) = (lead.filled(0.0), lead.filled(1.0));
        let left_out = lead.if_above(lead.filled(LEFT_OUT), zero, one);
        let gap = left_out - lead.larger(self.lowest);
        let [gap, rank, beaten] = group_features::<S>(Standing { gap, rank });
        [gap, rank, beaten, ln::<f32, S>(gap + one), gap * self.narrowness, in_tail, left_out]
    }
}

/// Probabilities, each row's times a number of its own.
#[derive(Clone, Copy)]
pub struct Odds<'a> {
    pub columns: &'a [Column],
    pub totals: Chunk<f64>,
}

/// A few rows on their way from scores to probabilities.
pub struct Block<'a> {
    groups: &'a Groups,
    coefficients: Vec<f32>,
    steps: [f32; RANKS],
    count: usize,
    /// Eight rows of leads, each padded to whole chunks.
    rows: Vec<Chunk<f32>>,
    /// By column: the leads, and later the odds.
    columns: Vec<Column>,
    /// By place.
    logits: Vec<Column>,
    peak: Column,
    /// By place, from the first group on: the standing of the best member.
    bests: Vec<Standing<Column>>,
    heads: Vec<u32>,
}

impl<'a> Block<'a> {
    pub fn new(groups: &'a Groups, coefficients: &[f64]) -> Self {
        let (padded, zero) = (groups.width.next_multiple_of(WIDTH), [0.0; WIDTH]);
        let places = groups.parents.len() + 1;
        let step = |above: usize| {
            let ratio = (above + 2) as f32 / (above + 1) as f32;
            dispatch!(simd => ln::<f32, _>(splat(simd, ratio))[0])
        };
        Self {
            groups,
            coefficients: coefficients.iter().map(|&value| value as f32).collect(),
            steps: std::array::from_fn(step),
            count: 0,
            rows: vec![zero; padded],
            columns: vec![zero; padded],
            logits: vec![zero; places.max(padded)],
            peak: zero,
            bests: vec![Standing { gap: zero, rank: zero }; places - groups.width],
            heads: vec![],
        }
    }

    /// Finds the logits of at most eight `rows`. A short block repeats its last.
    pub fn calibrate<T: Real>(
        &mut self,
        reader: &mut Reader<'_, T>,
        rows: Range<usize>,
    ) -> Result<()> {
        let (squares, count) = (self.rows.len() / WIDTH, rows.len());
        for (row, leads) in rows.zip(self.rows.chunks_exact_mut(squares)) {
            reader.leads(row, leads)?;
        }
        self.count = count;
        dispatch!(simd => {
            let starts = by_lane(|lane| lane.min(count - 1) * squares);
            for (at, square) in self.columns.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
                let rows = by_lane(|lane| load(simd, &self.rows[starts[lane] + at]));
                for (slot, column) in square.iter_mut().zip(Transpose::transpose(rows)) {
                    *slot = column.to_array();
                }
            }
            self.weigh(simd);
        });
        Ok(())
    }

    /// Leaves the probability to the `allowed` columns, which rise and are at least one.
    pub fn restrict(&mut self, allowed: &[u32]) {
        let mut allowed = allowed.iter().peekable();
        self.peak = [LEFT_OUT; WIDTH];
        for (column, logit) in (0..).zip(&mut self.logits[..self.groups.width]) {
            if allowed.next_if_eq(&&column).is_none() {
                *logit = [LEFT_OUT; WIDTH];
            }
            self.peak = by_lane(|lane| self.peak[lane].max(logit[lane]));
        }
    }

    /// The probabilities to the power of 1 over `temperature`. They sum to 1 only if that is 1.
    pub fn rows(&mut self, temperature: f64) -> ArrayView2<'_, f32> {
        let width = self.groups.width;
        if temperature == 1.0 {
            let factors = self.odds().totals.map(|total| (1.0 / total) as f32);
            dispatch!(simd => for odds in &mut self.columns[..width] {
                *odds = (load(simd, odds) * load(simd, &factors)).to_array();
            });
        } else {
            let power = (1.0 / temperature) as f32;
            dispatch!(simd => exponentiate(simd, &self.logits, &self.peak, power, &mut self.columns));
        }
        // The decoder reads rows that lie side by side as they are.
        let by_column =
            ArrayView2::from_shape((width, WIDTH), self.columns[..width].as_flattened());
        by_column.expect("there are eight rows").reversed_axes().slice_move(s![..self.count, ..])
    }

    /// The probabilities by column, before they are divided by their sum.
    pub fn odds(&mut self) -> Odds<'_> {
        let totals = dispatch!(simd => {
            exponentiate(simd, &self.logits, &self.peak, 1.0, &mut self.columns);
            let mut totals = [0.0; WIDTH];
            for odds in self.columns[..self.groups.width].chunks(SUMMED) {
                let sums = odds.iter().fold(splat(simd, 0.0_f32), #[inline(always)] |sum, odds| sum + load(simd, odds));
                totals = by_lane(|lane| totals[lane] + f64::from(sums[lane]));
            }
            totals
        });
        Odds { columns: &self.columns[..self.groups.width], totals }
    }

    /// Writes the features of each row's `wanted` columns. Call it before `rows` and `odds`.
    pub fn features(&self, wanted: ArrayView2<'_, i64>, out: &mut [f64]) {
        let Groups { width, parents, .. } = self.groups;
        let (leads, slots) = (&self.columns[..*width], self.groups.feature_count());
        dispatch!(simd => {
            let yardstick = Yardstick::new(simd, leads, self.steps, &mut vec![]);
            for (((lane, _), &column), out) in wanted.indexed_iter().zip(out.chunks_mut(slots)) {
                let (mut place, (own, shared)) = (column as usize, out.split_at_mut(OWN_FEATURES));
                let lead = load(simd, &leads[place]);
                for (slot, value) in own.iter_mut().zip(yardstick.features(lead, yardstick.rank(lead))) {
                    *slot = value[lane].into();
                }
                for slots in shared.chunks_mut(GROUP_FEATURES) {
                    place = parents[place] as usize;
                    let best = self.bests[place - width].load(simd);
                    for (slot, value) in slots.iter_mut().zip(group_features(best)) {
                        *slot = value[lane].into();
                    }
                }
            }
        });
    }

    /// Goes up the groups with the best standings, and back down with the logits.
    #[inline(always)]
    fn weigh<S: Simd>(&mut self, simd: S) {
        let (&Groups { width, ref parents, ref levels }, far) = (self.groups, [f32::MAX; WIDTH]);
        let (leads, logits, bests) =
            (&self.columns[..width], &mut self.logits[..], &mut *self.bests);
        let yardstick = Yardstick::new(simd, leads, self.steps, &mut self.heads);
        let (&own, shared) = self.coefficients.split_first_chunk().expect("they were counted");
        // Every class is taken to be in the tail, and then the few that are not are mended.
        let tail = (splat(simd, yardstick.last_rank), splat(simd, 1.0_f32));
        bests.fill(Standing { gap: far, rank: tail.0.to_array() });
        for ((lead, logit), &parent) in leads.iter().zip(logits.iter_mut()).zip(parents) {
            let features = yardstick.features(load(simd, lead), tail);
            *logit = dot(features, own).to_array();
            let best = &mut bests[parent as usize - width].gap;
            *best = load(simd, best).smaller(features[0]).to_array();
        }
        for column in self.heads.iter().map(|&column| column as usize) {
            let lead = load(simd, &leads[column]);
            let features @ [gap, rank, ..] = yardstick.features(lead, yardstick.rank(lead));
            logits[column] = dot(features, own).to_array();
            bests[parents[column] as usize - width].admit(simd, Standing { gap, rank });
        }
        for (places, &shared) in levels.iter().zip(shared.as_chunks().0) {
            for place in places.clone() {
                let best = bests[place - width].load(simd);
                logits[place] = dot(group_features(best), shared).to_array();
                bests[parents[place] as usize - width].admit(simd, best);
            }
        }
        let mut peak = splat(simd, f32::MIN);
        for (place, &parent) in parents.iter().enumerate().rev() {
            let logit = load(simd, &logits[place]) + load(simd, &logits[parent as usize]);
            logits[place] = logit.to_array();
            if place < width {
                peak = peak.larger(logit);
            }
        }
        self.peak = peak.to_array();
    }
}

/// Puts `lead` in its place among the falling `top`, and drops the lowest.
#[inline(always)]
fn insert<S: Simd>(top: &mut [Vector<S>; RANKS], lead: Vector<S>) {
    for at in (1..RANKS).rev() {
        top[at] = top[at].larger(top[at - 1].smaller(lead));
    }
    top[0] = top[0].larger(lead);
}

#[inline(always)]
fn dot<S: Simd, const N: usize>(features: [Vector<S>; N], coefficients: [f32; N]) -> Vector<S> {
    let mut sum = features[0] * coefficients[0];
    for at in 1..N {
        sum = features[at].mul_add_precise(sum.filled(coefficients[at]), sum);
    }
    sum
}

/// Sets `odds` to e to the power of `power` times each logit's gap to `peak`, but see `KNEE`.
#[inline(always)]
fn exponentiate<S: Simd>(
    simd: S,
    logits: &[Column],
    peak: &Column,
    power: f32,
    odds: &mut [Column],
) {
    let peak = load(simd, peak);
    for (odds, logits) in odds.as_chunks_mut::<4>().0.iter_mut().zip(logits.as_chunks::<4>().0) {
        let mut gaps = [peak; 4];
        for at in 0..4 {
            let x = (load(simd, &logits[at]) - peak) * power;
            gaps[at] = x.larger(x * (1.0 / SLOW) + KNEE).larger(x.filled(FLOOR));
        }
        for (odds, value) in odds.iter_mut().zip(simd::exp_each(gaps)) {
            *odds = value.to_array();
        }
    }
}
