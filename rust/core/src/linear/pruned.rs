//! Pruned weights: each feature lists the outputs at which its weight is not 0.
//!
//! A rare feature has a short list, which is added to every output's score at once. A common
//! feature has weights nearly everywhere, and a lazy search needs few of them. So its list is
//! laid out as a full row on loading, and a model reads just its own part of that row.

use std::ops::Range;

use safetensors::Dtype;

use super::{Chunk, locate};
use crate::features::Feature;
use crate::format::{Bytes, Element, File, Half, Result, Starts, ensure, make_room};
use crate::simd::{self, Simd, SimdBase, WIDTH, by_lane};

/// A list of up to this many weights is added sooner than a search reads its full row.
const SHORT_LIST: usize = 96;
/// The full rows may take this many bytes, or a quarter of the file's size if that is more.
const ROW_BYTES: usize = 16 << 20;
const NO_ROW: u32 = u32::MAX;

pub struct PrunedWeights {
    file: Bytes,
    /// Where the lists' outputs and weights are in the file. They are most of it, so they stay.
    outputs: Range<usize>,
    values: Range<usize>,
    wide_outputs: bool,
    lists: Starts,
    output_count: usize,
    /// Where each feature's row starts in `rows`, or `NO_ROW`.
    row_starts: Vec<u32>,
    /// A chunk of zeros follows the last row, so that a chunk can be read from any output.
    rows: Vec<Half>,
}

/// One row's features, ready for any model. Its buffers serve row after row.
#[derive(Default)]
pub struct Sums {
    /// Each output's score from the features with no full row, and a chunk of zeros.
    listed: Vec<f32>,
    /// The start of each other feature's row, and its value.
    rows: Vec<(usize, f32)>,
}

impl PrunedWeights {
    pub fn read(file: &File<'_>, output_count: usize, feature_count: usize) -> Result<Self> {
        let (values, count) = locate::<Half>(file)?;
        let wide_outputs = file.dtype("weights.outputs") != Some(Dtype::U16);
        let (outputs, size) = match wide_outputs {
            true => (file.locate::<u32>("weights.outputs")?, size_of::<u32>()),
            false => (file.locate::<u16>("weights.outputs")?, size_of::<u16>()),
        };
        ensure!(outputs.len() == count * size, "'weights.outputs' needs one for each weight");
        let lists = file.starts("weights.starts", count)?;
        ensure!(lists.len() == feature_count, "the weights are not for {feature_count} features");
        let mut weights = Self {
            file: file.bytes().clone(),
            outputs,
            values,
            wide_outputs,
            lists,
            output_count,
            row_starts: vec![],
            rows: vec![],
        };
        for feature in 0..feature_count {
            let (mut next, mut rising) = (0, true);
            weights.for_each(feature, |output, _| {
                (next, rising) = (output + 1, rising & (output >= next))
            });
            ensure!(rising && next <= output_count, "'weights.outputs' must rise, and exist");
        }
        weights.lay_out_rows()?;
        Ok(weights)
    }

    /// Gives a full row to the features with the longest lists.
    fn lay_out_rows(&mut self) -> Result<()> {
        let bytes = ((*self.file).as_ref().len() / 4).clamp(ROW_BYTES, u32::MAX as usize);
        let length = |&feature: &usize| self.lists.get(feature).len();
        make_room(self.lists.len(), 3 * size_of::<usize>())?;
        let mut common = Vec::from_iter((0..self.lists.len()).filter(|f| length(f) > SHORT_LIST));
        common.sort_unstable_by_key(|feature| (usize::MAX - length(feature), *feature));
        common.truncate(bytes / size_of::<Half>() / self.output_count.max(1));

        let len = common.len() * self.output_count + WIDTH;
        make_room(len, size_of::<Half>())?;
        let mut rows = vec![Half::ZERO; len];
        self.row_starts = vec![NO_ROW; self.lists.len()];
        for (row, feature) in common.into_iter().enumerate() {
            let start = row * self.output_count;
            self.row_starts[feature] = start as u32;
            self.for_each(feature, |output, weight| rows[start + output] = weight);
        }
        self.rows = rows;
        Ok(())
    }

    /// Shows `visit` each output in the list of `feature`, and its weight.
    #[inline(always)]
    fn for_each(&self, feature: usize, mut visit: impl FnMut(usize, Half)) {
        let (file, Range { start, end }) = ((*self.file).as_ref(), self.lists.get(feature));
        let values = Half::read(&file[self.values.clone()][2 * start..2 * end]);
        let outputs = &file[self.outputs.clone()];
        if self.wide_outputs {
            u32::read(&outputs[4 * start..]).zip(values).for_each(|(at, w)| visit(at as usize, w));
        } else {
            u16::read(&outputs[2 * start..]).zip(values).for_each(|(at, w)| visit(at.into(), w));
        }
    }

    /// Adds up the lists of a row's `features`, and notes which have full rows.
    #[inline]
    pub fn prepare(&self, features: &[Feature], Sums { listed, rows }: &mut Sums) {
        let file = (*self.file).as_ref();
        rows.clear();
        for &Feature { index, value } in features {
            match self.row_starts[index as usize] {
                NO_ROW => {
                    let start = self.lists.get(index as usize).start;
                    let size = if self.wide_outputs { 4 } else { 2 };
                    simd::prefetch(file.as_ptr().wrapping_add(self.values.start + 2 * start));
                    simd::prefetch(file.as_ptr().wrapping_add(self.outputs.start + size * start));
                }
                start => {
                    simd::prefetch(&self.rows[start as usize]);
                    rows.push((start as usize, value as f32));
                }
            }
        }
        listed.clear();
        listed.resize(self.output_count + WIDTH, 0.0);
        let listed = &mut listed[..];
        for feature in features.iter().filter(|f| self.row_starts[f.index as usize] == NO_ROW) {
            let value = feature.value as f32;
            self.for_each(feature.index as usize, |at, w| listed[at] += f32::from(w) * value);
        }
    }

    /// Adds the row's features to `scores`, which start at the output `first`. Lanes of padding
    /// get the next outputs' sums.
    #[inline(always)]
    pub fn add<S: Simd>(&self, simd: S, sums: &Sums, first: usize, scores: &mut [Chunk]) {
        for (at, scores) in (first..).step_by(WIDTH).zip(scores) {
            let listed = sums.listed[at..].first_chunk().expect("zeros follow the last output");
            let mut total = simd::load::<f32, S>(simd, listed);
            for &(start, value) in &sums.rows {
                let weights = &self.rows[start + at..start + at + WIDTH];
                total += simd::load(simd, &by_lane(|i| f32::from(weights[i]))) * value;
            }
            let total = total.to_array();
            *scores = by_lane(|i| scores[i] + f64::from(total[i]));
        }
    }
}
