//! From a row of scores, in its own precision and units, to `f32` leads over its best.

use super::Calibration;
use crate::simd::ln;
use crate::simd::{Chunk, Lanes, Real, Simd, SimdBase, SimdMask, WIDTH, by_lane, dispatch};
use crate::simd::{load, splat, widen_row};
use crate::{Error, Result, Scores};

/// The widest gap, so that a mask such as -1e30 overflows nothing.
const WIDEST: f64 = 1e4;

/// Reads the rows of one batch.
pub struct Reader<'a, T> {
    scores: Scores<'a, T>,
    log: bool,
    probabilities: bool,
    unit: T,
    /// These two are padded to whole chunks.
    centres: Vec<Chunk<T>>,
    adjusted: Vec<Chunk<T>>,
    /// A row that could not be read in place.
    staged: Vec<T>,
}

impl<'a, T: Real> Reader<'a, T> {
    pub fn new(scores: Scores<'a, T>, calibration: &Calibration) -> Self {
        let adjusted = vec![[T::ZERO; WIDTH]; calibration.centres.len().div_ceil(WIDTH)];
        let mut centres = adjusted.clone();
        for (slot, &centre) in centres.as_flattened_mut().iter_mut().zip(&calibration.centres) {
            *slot = T::narrow(centre);
        }
        let &Calibration { log, probabilities, unit, .. } = calibration;
        Self {
            scores,
            log,
            probabilities,
            unit: T::narrow(unit),
            centres,
            adjusted,
            staged: Vec::new(),
        }
    }

    /// A row as it was given, with -∞ where a sparse one has no entry.
    pub fn given(&mut self, row: usize) -> Result<&[T]> {
        given(self.scores, row, &mut self.staged)
    }

    /// Writes each score less the row's best, after the logarithm and the centres and in the
    /// calibration's unit. A class that is left out gets -∞.
    pub fn leads(&mut self, row: usize, out: &mut [Chunk<f32>]) -> Result<()> {
        let &mut Self { log, probabilities, unit, ref centres, ref mut adjusted, .. } = self;
        let scores = given(self.scores, row, &mut self.staged)?;
        dispatch!(simd => {
            let best = adjust(simd, scores, log, probabilities, centres, adjusted);
            let best = best.ok_or_else(|| fault(scores, probabilities, row))?;
            let (never, widest) = (splat(simd, -T::INFINITY), splat(simd, T::narrow(-WIDEST)));
            for (slot, score) in out.iter_mut().zip(adjusted.iter()) {
                let score = load(simd, score);
                let lead = score.if_above(never, ((score - best) * unit).larger(widest), never);
                let lead = lead.to_array();
                *slot = by_lane(|lane| lead[lane].into() as f32);
            }
            Ok(())
        })
    }
}

fn given<'a: 'b, 'b, T: Real>(
    scores: Scores<'a, T>,
    row: usize,
    staged: &'b mut Vec<T>,
) -> Result<&'b [T]> {
    staged.clear();
    match scores {
        Scores::Proba(view) | Scores::Logits(view) => {
            let row = view.index_axis_move(ndarray::Axis(0), row);
            if let Some(scores) = row.to_slice() {
                return Ok(scores);
            }
            staged.extend(row);
        }
        Scores::Half { bits, format, .. } => {
            staged.resize(bits.ncols(), T::ZERO);
            widen_row(bits.row(row), format, staged);
        }
        Scores::Sparse(csr) => {
            staged.resize(csr.width, -T::INFINITY);
            let read = csr.read_row(row, |column, &value| staged[column] = value);
            read.ok_or(Error::BadSparseRow { row })?;
        }
    }
    Ok(staged)
}

/// Takes logarithms and subtracts the centres. Returns the best result, if every score is valid.
#[inline(always)]
fn adjust<T: Real, S: Simd>(
    simd: S,
    scores: &[T],
    log: bool,
    probabilities: bool,
    centres: &[Chunk<T>],
    out: &mut [Chunk<T>],
) -> Option<T> {
    let (zero, never) = (splat(simd, T::ZERO), splat(simd, -T::INFINITY));
    let (chunks, rest) = scores.as_chunks();
    let mut last = [-T::INFINITY; WIDTH];
    last[..rest.len()].copy_from_slice(rest);
    let (mut finite, mut least, mut best) = (zero.simd_eq(zero), zero, never);
    for (at, (slot, centres)) in out.iter_mut().zip(centres).enumerate() {
        let mut score = load(simd, chunks.get(at).unwrap_or(&last));
        finite &= score.simd_lt(-never);
        least = least.smaller(score.if_above(never, score, zero));
        if log {
            score = score.if_above(zero, ln::<T, S>(score), never);
        }
        score -= load(simd, centres);
        (*slot, best) = (score.to_array(), best.larger(score));
    }
    let negative = probabilities && least.simd_lt(zero).any_true();
    (finite.all_true() && !negative).then_some(best.reduce_max())
}

#[cold]
fn fault<T: Real>(scores: &[T], probabilities: bool, row: usize) -> Error {
    let bad = scores.iter().enumerate().find_map(|(column, &value)| {
        let value: f64 = value.into();
        if value.is_nan() || value == f64::INFINITY {
            return Some(Error::BadLogit { row, column, value });
        }
        let negative = probabilities && value < 0.0 && value.is_finite();
        negative.then_some(Error::BadProbability { row, column, value })
    });
    bad.expect("a score was found to be invalid")
}
