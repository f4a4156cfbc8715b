//! Where the weights are. A *block* is one feature's weights at one gate.

use std::ops::Range;

use super::Result;
use super::error::ensure;
use super::file::{File, Starts};
use super::lanes::prefetch;

/// The bitmap may have this many words for each block, and this many more.
const WORDS_PER_BLOCK: usize = 4;
const SPARE_WORDS: usize = 1 << 12;

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub gate: u32,
    /// The position of its first weight among all the weights.
    pub offset: u32,
}

/// Which of 32 gates have a block for one feature, and the first such block.
#[derive(Clone, Copy, Debug, Default)]
struct Word {
    gates: u32,
    first: u32,
}

/// Invariant: a feature's blocks are sorted by gate and lie together, as do their
/// weights. A rare word then costs a few cache lines however many gates look it up,
/// and a gate that never saw it stores nothing.
#[derive(Debug)]
pub struct Blocks {
    /// Each feature's first block and first weight, and then where another's would be.
    firsts: Vec<(u32, u32)>,
    blocks: Vec<Block>,
    /// `stride` words for each feature, which spare a search. Empty where they
    /// would be nearly all zeros.
    bitmap: Vec<Word>,
    stride: usize,
}

impl Blocks {
    /// `outputs` has each gate's outputs, and `weight_count` is what they must add up to.
    pub fn read(
        file: &File<'_>,
        outputs: &Starts,
        feature_count: usize,
        weight_count: usize,
    ) -> Result<Self> {
        let gates = file.indices("weights.gates", outputs.len())?;
        let features = file.starts("weights.starts", gates.len())?;
        ensure!(
            features.len() == feature_count,
            "the weights are not for {feature_count} features"
        );
        let rising = |range: Range<usize>| gates[range].is_sorted_by(|a, b| a < b);
        ensure!(features.iter().all(rising), "'weights.gates' must rise within a feature");

        let (mut blocks, mut offset) = (Vec::with_capacity(gates.len()), 0);
        for gate in gates {
            blocks.push(Block { gate, offset: offset as u32 });
            let width = outputs.get(gate as usize).len();
            ensure!(width <= weight_count - offset, "'weights.values' is too short");
            offset += width;
        }
        ensure!(offset == weight_count, "'weights.values' is too long");

        let (mut bitmap, stride) = (vec![], outputs.len().div_ceil(32));
        let words = feature_count.saturating_mul(stride);
        if words <= WORDS_PER_BLOCK * blocks.len() + SPARE_WORDS {
            bitmap.resize(words, Word::default());
            for (feature, range) in features.iter().enumerate() {
                for at in range.rev() {
                    let gate = blocks[at].gate;
                    let word = &mut bitmap[feature * stride + gate as usize / 32];
                    *word = Word { gates: word.gates | 1 << (gate % 32), first: at as u32 };
                }
            }
        }
        let first = |at: usize| (at as u32, blocks.get(at).map_or(offset as u32, |b| b.offset));
        let starts = features.iter().map(|range| range.start).chain([blocks.len()]);
        Ok(Self { firsts: starts.map(first).collect(), blocks, bitmap, stride })
    }

    /// Every block of `feature`.
    #[inline(always)]
    pub fn of(&self, feature: u32) -> &[Block] {
        let feature = feature as usize;
        &self.blocks[self.firsts[feature].0 as usize..self.firsts[feature + 1].0 as usize]
    }

    /// Starts to load what [`Self::find`] needs, and returns where the weights are.
    #[inline(always)]
    pub fn prefetch(&self, feature: u32) -> Range<usize> {
        let at = feature as usize;
        prefetch(self.bitmap.get(at * self.stride..(at + 1) * self.stride).unwrap_or_default());
        prefetch(self.of(feature));
        self.firsts[at].1 as usize..self.firsts[at + 1].1 as usize
    }

    /// Whether `feature` has a block at `gate`, and if so its offset. Each answer is
    /// about as likely as the other, so neither this nor its caller branches on it.
    #[inline(always)]
    pub fn find(&self, feature: u32, gate: u32) -> (bool, u32) {
        let at = feature as usize * self.stride + gate as usize / 32;
        let Some(&Word { gates, first }) = self.bitmap.get(at) else {
            let blocks = self.of(feature);
            let found = blocks.binary_search_by_key(&gate, |block| block.gate);
            return found.map_or((false, 0), |at| (true, blocks[at].offset));
        };
        let bit = 1 << (gate % 32);
        let block = self.blocks.get((first + (gates & (bit - 1)).count_ones()) as usize);
        (gates & bit != 0, block.map_or(0, |block| block.offset))
    }
}
