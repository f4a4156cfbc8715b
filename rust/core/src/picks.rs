//! Where results go. The caller owns the memory, so decoding allocates none.

use std::cmp::Reverse;

use crate::parallel::Split;
use crate::simd::{Mask, Real, Simd, SimdBase, SimdMask, Vector};
use crate::{Method, Request};

/// The picks of a batch, row after row and best first within a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Picks {
    /// Picks per row.
    pub k: usize,
    /// Each pick's column, or -1 in an unused slot.
    pub columns: Vec<i64>,
    /// Each pick's probability.
    pub probabilities: Vec<f64>,
    /// The fall in expected loss that each pick adds to those before it.
    pub rewards: Vec<f64>,
    /// Each row's expected loss.
    pub expected_loss: Vec<f64>,
    /// For each row, a proven bound on how far its expected loss is above the
    /// best for as many picks: 0 on a tree, and NaN under a baseline method.
    pub gaps: Vec<f64>,
}

impl Picks {
    /// Room for `k` picks in each of `rows` rows.
    pub fn new(rows: usize, k: usize) -> Self {
        Self {
            k,
            columns: vec![0; rows * k],
            probabilities: vec![0.0; rows * k],
            rewards: vec![0.0; rows * k],
            expected_loss: vec![0.0; rows],
            gaps: vec![0.0; rows],
        }
    }

    /// A view to decode into.
    pub fn as_mut(&mut self) -> PicksMut<'_> {
        PicksMut {
            k: self.k,
            columns: &mut self.columns,
            probabilities: &mut self.probabilities,
            rewards: &mut self.rewards,
            expected_loss: &mut self.expected_loss,
            gaps: &mut self.gaps,
        }
    }
}

/// [`Picks`] in borrowed memory.
#[derive(Debug)]
#[allow(missing_docs, reason = "the fields are those of Picks")]
pub struct PicksMut<'a> {
    pub k: usize,
    pub columns: &'a mut [i64],
    pub probabilities: &'a mut [f64],
    pub rewards: &'a mut [f64],
    pub expected_loss: &'a mut [f64],
    /// May be empty, which saves the work of proving them.
    pub gaps: &'a mut [f64],
}

/// One class chosen for one row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pick {
    pub column: u32,
    pub probability: f64,
    pub reward: f64,
}

/// What decides between equal rewards: the higher probability, then the lower column.
/// The greater key wins.
pub(crate) type TieKey = (i64, Reverse<u32>);

#[inline]
pub(crate) fn tie_key(probability: impl Real, column: u32) -> TieKey {
    (probability.rank(), Reverse(column))
}

/// The lanes in which the class `a` goes before `b`, by reward and then as [`tie_key`]
/// says. Each is a reward, a probability and a column, and their bits are ranks.
#[inline(always)]
pub(crate) fn outranks<T: Real, S: Simd>(a: [Vector<T, S>; 3], b: [Vector<T, S>; 3]) -> Mask<T, S> {
    let mut wins = T::ranks::<S>(b[2]).simd_gt(T::ranks::<S>(a[2]));
    for field in [1, 0] {
        // A true lane is -1, so taking it away turns > into ≥.
        wins = (T::ranks::<S>(a[field]) - wins.to_vector()).simd_gt(T::ranks::<S>(b[field]));
    }
    wins
}

impl PicksMut<'_> {
    /// The same memory, for a while.
    pub(crate) fn reborrow(&mut self) -> PicksMut<'_> {
        let Self { k, columns, probabilities, rewards, expected_loss, gaps } = self;
        PicksMut { k: *k, columns, probabilities, rewards, expected_loss, gaps }
    }

    /// Fills `row` as one whose scope has no probability.
    pub(crate) fn fill_impossible(&mut self, row: usize) {
        self.fill(row, 0.0, &Request::new(0), || None);
        self.expected_loss[row] = f64::NAN;
    }

    /// Sets the gaps to what `method` proves on a tree.
    pub(crate) fn reset_gaps(&mut self, method: Method) {
        self.gaps.fill(if method == Method::Kh { 0.0 } else { f64::NAN });
    }

    /// Fills `row` from `next`, until the request is met or no pick is left. `loss` is
    /// the row's expected loss with no picks.
    #[inline(always)]
    pub(crate) fn fill(
        &mut self,
        row: usize,
        loss: f64,
        request: &Request,
        mut next: impl FnMut() -> Option<Pick>,
    ) {
        let (mut saved, mut open) = (0.0, true);
        for (place, slot) in (row * self.k..(row + 1) * self.k).enumerate() {
            let pick = if open && place < request.k { next() } else { None };
            let pick = pick.filter(|pick| pick.reward >= request.min_reward);
            open = pick.is_some();
            (self.columns[slot], self.probabilities[slot], self.rewards[slot]) =
                pick.map_or((-1, 0.0, 0.0), |p| (p.column.into(), p.probability, p.reward));
            saved += self.rewards[slot];
        }
        self.expected_loss[row] = (loss - saved).max(0.0);
    }
}

impl Split for PicksMut<'_> {
    fn split_rows(&mut self, rows: usize) -> Self {
        let (slots, gaps) = (rows * self.k, rows.min(self.gaps.len()));
        Self {
            k: self.k,
            columns: front(&mut self.columns, slots),
            probabilities: front(&mut self.probabilities, slots),
            rewards: front(&mut self.rewards, slots),
            expected_loss: front(&mut self.expected_loss, rows),
            gaps: front(&mut self.gaps, gaps),
        }
    }
}

/// A row-major matrix of results.
pub(crate) struct Table<'a> {
    pub width: usize,
    pub values: &'a mut [f64],
}

impl Table<'_> {
    pub(crate) fn row(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.width..][..self.width]
    }
}

impl Split for Table<'_> {
    fn split_rows(&mut self, rows: usize) -> Self {
        Self { width: self.width, values: front(&mut self.values, rows * self.width) }
    }
}

impl<T: Send> Split for &mut [T] {
    fn split_rows(&mut self, rows: usize) -> Self {
        front(self, rows)
    }
}

fn front<'a, T>(slice: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    slice.split_off_mut(..len).expect("the output has room for every row")
}
