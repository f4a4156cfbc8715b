//! From any scores to probabilities that are fit for K-H, and on to picks.
//!
//! K-H adds up the small probabilities under a parent, which most models get
//! wrong. A conditional logit over the classes mends them. This module applies
//! one that was fitted elsewhere: [`leads`] reads the rows, [`block`] has the
//! features, and [`restate`] says what picks are worth when they came from another
//! row than the probabilities.

mod block;
mod leads;
mod restate;
#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2, s};

use self::block::{Block, Groups, Odds};
use self::leads::Reader;
use self::restate::{Coverage, Scratch};
use crate::kh::Scoped;
use crate::parallel::{self, Split};
use crate::picks::Table;
use crate::simd::WIDTH;
use crate::{
    Decoder, Deepest, Error, Float, Method, PicksMut, Request, Result, Scope, Scores, Taxonomy,
    Weights,
};

/// A rough cost of calibrating one score.
const SCORE_NANOS: usize = 4;

/// What was learned from held-out rows.
#[derive(Clone, Debug)]
pub struct Calibration {
    /// Whether to take each score's logarithm first. A score of 0 or less is then left out.
    pub log: bool,
    /// Whether the scores are probabilities, so that a negative one is an error.
    pub probabilities: bool,
    /// What is then subtracted from each column.
    pub centres: Vec<f64>,
    /// What the gap to a row's best score is multiplied by.
    pub unit: f64,
    /// One for each of [`Calibrator::feature_count`] features.
    pub coefficients: Vec<f64>,
    /// K-H runs on the probabilities to the power of 1 over this. At 0, the picks are the
    /// highest scores as they were given.
    pub temperature: f64,
    /// What true classes that are no column add to the expected loss.
    pub unlisted_loss: f64,
}

/// Applies a [`Calibration`] to rows of scores. Any number of threads may share one.
///
/// Every form of [`Scores`] is read as plain numbers, of which higher is likelier. A
/// class is *left out* of a row by a score of -∞, or by having no entry in a sparse row.
#[derive(Debug)]
pub struct Calibrator {
    decoder: Decoder,
    groups: Groups,
    coverage: Coverage,
}

/// What a thread keeps from block to block.
struct Work<'a, 'b, T> {
    reader: Reader<'a, T>,
    block: Block<'b>,
    scratch: Scratch,
}

impl Calibrator {
    /// A calibrator for rows whose column `j` scores the node `classes[j]`.
    ///
    /// `levels[0]` numbers each column's group from 0, `levels[1]` each of those
    /// groups' group, and so on up.
    ///
    /// # Panics
    /// If a level does not have one entry for each group of the level before.
    pub fn new(
        taxonomy: Arc<Taxonomy>,
        weights: &Weights,
        classes: &[u32],
        levels: &[Vec<u32>],
    ) -> Result<Self> {
        let decoder = Decoder::new(taxonomy, weights, classes)?;
        let coverage = Coverage::new(decoder.taxonomy(), weights, classes);
        Ok(Self { decoder, groups: Groups::new(classes.len(), levels), coverage })
    }

    /// The decoder that the calibrated rows go to.
    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    /// The number of features that a class has in a row.
    pub fn feature_count(&self) -> usize {
        self.groups.feature_count()
    }

    /// Writes the features of some `columns` of each row, one column's after another's.
    ///
    /// # Panics
    /// If `out` or `columns` is too short, or a column is out of range.
    pub fn features<T: Float>(
        &self,
        calibration: &Calibration,
        scores: Scores<'_, T>,
        columns: ArrayView2<'_, i64>,
        out: &mut [f64],
    ) -> Result<()> {
        let out = Table { width: columns.ncols() * self.feature_count(), values: out };
        self.for_blocks(calibration, scores, None, out, |work, rows, out| {
            work.block.features(columns.slice(s![rows, ..]), out.values);
            Ok(())
        })
    }

    /// Writes every class's probability, row after row.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn proba<T: Float>(
        &self,
        calibration: &Calibration,
        scores: Scores<'_, T>,
        threads: Option<NonZeroUsize>,
        out: &mut [f64],
    ) -> Result<()> {
        let out = Table { width: self.decoder.classes().len(), values: out };
        self.for_blocks(calibration, scores, threads, out, |work, rows, mut out| {
            let Odds { columns, totals } = work.block.odds();
            for lane in 0..rows.len() {
                let factor = 1.0 / totals[lane];
                for (slot, odds) in out.row(lane).iter_mut().zip(columns) {
                    *slot = f64::from(odds[lane]) * factor;
                }
            }
            Ok(())
        })
    }

    /// Writes the deepest sure node of each row, as [`Decoder::deepest`] of [`Self::proba`].
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn deepest<T: Float>(
        &self,
        calibration: &Calibration,
        scores: Scores<'_, T>,
        confidence: f64,
        scope: Scope<'_>,
        threads: Option<NonZeroUsize>,
        out: &mut [Deepest],
    ) -> Result<()> {
        Deepest::check(self.decoder.taxonomy(), confidence)?;
        let scoped = Scoped::new(&self.decoder, scope, Method::Kh)?;
        self.for_blocks(calibration, scores, threads, out, |work, rows, out| {
            let Odds { columns, totals } = work.block.odds();
            let proba = Array2::from_shape_fn((rows.len(), columns.len()), |(lane, column)| {
                f64::from(columns[column][lane]) * (1.0 / totals[lane])
            });
            scoped.deepest(Scores::Proba(proba.view()), confidence, Some(NonZeroUsize::MIN), out)
        })
    }

    /// Whether the picks are sure to be the best under [`Self::proba`], so that every gap is 0.
    pub fn is_optimal(&self, calibration: &Calibration, method: Method) -> bool {
        calibration.temperature == 1.0 && self.decoder.is_optimal(method)
    }

    /// Writes the picks of each row. Their probabilities, rewards and expected loss are
    /// those under [`Self::proba`], whatever the temperature. It applies to K-H alone, and
    /// unless it is 1 the gaps are NaN.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn topk<T: Float>(
        &self,
        calibration: &Calibration,
        scores: Scores<'_, T>,
        request: Request<'_>,
        out: PicksMut<'_>,
    ) -> Result<()> {
        let (threads, temperature) = (request.threads, calibration.temperature);
        let request = Request { threads: Some(NonZeroUsize::MIN), ..request.at_most(out.k) };
        let scoped = Scoped::new(&self.decoder, request.scope, request.method)?;
        let (allowed, nothing) = (scoped.allowed(), scoped.allowed() == Some(&[]));
        self.for_blocks(calibration, scores, threads, out, |work, rows, mut out| {
            let Work { reader, block, scratch } = work;
            allowed.filter(|_| !nothing).inspect(|allowed| block.restrict(allowed));
            if request.method != Method::Kh || temperature == 1.0 || nothing {
                scoped.topk(Scores::Proba(block.rows(1.0)), request, out.reborrow())?;
            } else {
                if temperature > 0.0 {
                    let sharpened = Scores::Proba(block.rows(temperature));
                    let whole = Request { min_reward: 0.0, ..request };
                    scoped.topk(sharpened, whole, out.reborrow())?;
                } else {
                    for (row, picks) in rows.zip(out.columns.chunks_mut(out.k.max(1))) {
                        scratch.pick_highest(reader.given(row)?, allowed, picks);
                    }
                }
                self.coverage.restate(&self.decoder, block.odds(), &request, scratch, &mut out);
            }
            // A scope says that the true class is one of its columns.
            if allowed.is_none() {
                out.expected_loss.iter_mut().for_each(|loss| *loss += calibration.unlisted_loss);
            }
            Ok(())
        })
    }

    /// Calibrates the rows, and calls `write` with each block, its rows and its part of `out`.
    fn for_blocks<T: Float, O: Split>(
        &self,
        calibration: &Calibration,
        scores: Scores<'_, T>,
        threads: Option<NonZeroUsize>,
        out: O,
        write: impl Fn(&mut Work<'_, '_, T>, Range<usize>, O) -> Result<()> + Sync,
    ) -> Result<()> {
        let (rows, width) = self.decoder.check_shape(scores)?;
        let sizes = (calibration.centres.len(), calibration.coefficients.len());
        if sizes != (width, self.feature_count()) {
            return Err(Error::ForeignCalibration);
        }
        parallel::for_rows(rows, SCORE_NANOS * width, threads, out, |range, mut out| {
            let mut work = Work {
                reader: Reader::new(scores, calibration),
                block: Block::new(&self.groups, &calibration.coefficients),
                scratch: Scratch::default(),
            };
            range.clone().step_by(WIDTH).try_for_each(|first| {
                let rows = first..range.end.min(first + WIDTH);
                work.block.calibrate(&mut work.reader, rows.clone())?;
                write(&mut work, rows.clone(), out.split_rows(rows.len()))
            })
        })
    }
}
