//! Pruned weights: each feature lists the outputs at which its weight is not 0.
//!
//! A rare feature has a short list, which is added to every output's score at once. A common
//! feature has weights nearly everywhere, and a lazy search needs few of them. So its list is
//! laid out as a full row on loading, and the rows are summed a block of outputs at a time, when a
//! model first needs that block.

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
const BLOCK_CHUNKS: usize = 4;
const BLOCK: usize = BLOCK_CHUNKS * WIDTH;
const NO_ROW: u32 = u32::MAX;

pub struct PrunedWeights {
    file: Bytes,
    /// Where the lists' outputs and weights are in the file. They are most of it, so they stay.
    outputs: Range<usize>,
    values: Range<usize>,
    wide_outputs: bool,
    lists: Starts,
    output_count: usize,
    /// The number of each feature's row, or `NO_ROW`.
    row_numbers: Vec<u32>,
    row_count: usize,
    /// Every row's first block, then every row's second, and so on.
    blocks: Vec<Block>,
}

/// One row's weights for some neighbouring outputs: a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([simd::Chunk<u16>; BLOCK_CHUNKS]);

/// One row's features, ready for any model. Its buffers serve row after row.
#[derive(Default)]
pub struct Sums {
    /// Each output's score, and then zeros. It lacks the full rows until its block is done.
    scores: Vec<f32>,
    done: Vec<bool>,
    /// The number of each full row, and its feature's value.
    rows: Vec<(u32, f32)>,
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
            row_numbers: vec![],
            row_count: 0,
            blocks: vec![],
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
        let blocks_per_row = self.output_count.div_ceil(BLOCK).max(1);
        common.truncate(bytes / size_of::<Block>() / blocks_per_row);

        self.row_count = common.len();
        make_room(self.row_count * blocks_per_row, size_of::<Block>())?;
        let zeros = Block([[0; WIDTH]; BLOCK_CHUNKS]);
        let mut blocks = vec![zeros; self.row_count * blocks_per_row];
        self.row_numbers = vec![NO_ROW; self.lists.len()];
        for (row, feature) in common.into_iter().enumerate() {
            self.row_numbers[feature] = row as u32;
            self.for_each(feature, |output, weight| {
                let Block(block) = &mut blocks[output / BLOCK * self.row_count + row];
                block.as_flattened_mut()[output % BLOCK] = weight.0;
            });
        }
        self.blocks = blocks;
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
    pub fn prepare(&self, features: &[Feature], Sums { scores, done, rows }: &mut Sums) {
        let file = (*self.file).as_ref();
        rows.clear();
        for &Feature { index, value } in features {
            match self.row_numbers[index as usize] {
                NO_ROW => {
                    let start = self.lists.get(index as usize).start;
                    let size = if self.wide_outputs { 4 } else { 2 };
                    simd::prefetch(file.as_ptr().wrapping_add(self.values.start + 2 * start));
                    simd::prefetch(file.as_ptr().wrapping_add(self.outputs.start + size * start));
                }
                row => {
                    simd::prefetch(&self.blocks[row as usize]);
                    rows.push((row, value as f32));
                }
            }
        }
        done.clear();
        done.resize(self.output_count.div_ceil(BLOCK), false);
        scores.clear();
        scores.resize(done.len() * BLOCK + WIDTH, 0.0);
        let listed = &mut scores[..];
        for feature in features.iter().filter(|f| self.row_numbers[f.index as usize] == NO_ROW) {
            let value = feature.value as f32;
            self.for_each(feature.index as usize, |at, w| listed[at] += f32::from(w) * value);
        }
    }

    /// Adds the row's features to `scores`, which are those of `outputs`. Lanes of padding get
    /// some finite sum.
    #[inline(always)]
    pub fn add<S: Simd>(
        &self,
        simd: S,
        sums: &mut Sums,
        outputs: Range<usize>,
        scores: &mut [Chunk],
    ) {
        for block in outputs.start / BLOCK..outputs.end.div_ceil(BLOCK) {
            if !std::mem::replace(&mut sums.done[block], true) {
                self.add_block(simd, block, sums);
            }
        }
        for (at, scores) in outputs.step_by(WIDTH).zip(scores) {
            let sums = &sums.scores[at..at + WIDTH];
            *scores = by_lane(|i| scores[i] + f64::from(sums[i]));
        }
    }

    #[inline(always)]
    fn add_block<S: Simd>(&self, simd: S, block: usize, sums: &mut Sums) {
        let blocks = &self.blocks[block * self.row_count..][..self.row_count];
        let (scores, _) = sums.scores[block * BLOCK..][..BLOCK].as_chunks_mut::<WIDTH>();
        let mut totals = [simd::splat(simd, 0.0_f32); BLOCK_CHUNKS];
        for &(row, value) in &sums.rows {
            let Block(weights) = &blocks[row as usize];
            for at in 0..BLOCK_CHUNKS {
                totals[at] += simd::widen_halves(simd, &weights[at]) * value;
            }
        }
        for at in 0..BLOCK_CHUNKS {
            scores[at] = (simd::load(simd, &scores[at]) + totals[at]).to_array();
        }
    }
}
