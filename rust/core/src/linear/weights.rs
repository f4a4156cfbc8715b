//! Where the weights are. A *span* is one feature's weights at one model.

use std::ops::Range;

use crate::format::{File, Result, Starts, ensure, make_room};
use crate::simd::{self, CACHE_LINE};

const PREFETCHED_BYTES: usize = 1024;
/// The bitmap may have this many words for each span, and this many more.
const WORDS_PER_SPAN: usize = 4;
const SPARE_WORDS: usize = 1 << 12;

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub model: u32,
    /// The position of its first weight among all the weights.
    pub offset: u32,
}

/// Which of 32 models have a span for one feature, and the first such span.
#[derive(Clone, Copy, Debug, Default)]
struct Word {
    models: u32,
    first: u32,
}

/// Invariant: a feature's spans are sorted by model and lie together, as do their
/// weights. A rare word then costs a few cache lines however many models look it up,
/// and a model that never saw it stores nothing.
#[derive(Debug)]
pub struct WeightIndex {
    /// Each feature's first span and first weight, and then where another's would be.
    firsts: Vec<(u32, u32)>,
    spans: Vec<Span>,
    /// `stride` words for each feature, which spare a search. Empty where they
    /// would be nearly all zeros.
    bitmap: Vec<Word>,
    stride: usize,
}

impl WeightIndex {
    /// `outputs` has each model's outputs, and `weight_count` is what they must add up to.
    pub fn read(
        file: &File<'_>,
        outputs: &Starts,
        feature_count: usize,
        weight_count: usize,
    ) -> Result<Self> {
        let models = file.indices("weights.gates", outputs.len())?;
        let features = file.starts("weights.starts", models.len())?;
        ensure!(
            features.len() == feature_count,
            "the weights are not for {feature_count} features"
        );
        let rising = |range: Range<usize>| models[range].is_sorted_by(|a, b| a < b);
        ensure!(features.iter().all(rising), "'weights.gates' must rise within a feature");

        make_room(models.len() + feature_count, size_of::<Span>())?;
        let (mut spans, mut offset) = (Vec::with_capacity(models.len()), 0);
        for model in models {
            spans.push(Span { model, offset: offset as u32 });
            let width = outputs.get(model as usize).len();
            ensure!(width <= weight_count - offset, "'weights.values' is too short");
            offset += width;
        }
        ensure!(offset == weight_count, "'weights.values' is too long");

        let (mut bitmap, stride) = (vec![], outputs.len().div_ceil(32));
        let words = feature_count.saturating_mul(stride);
        if words <= WORDS_PER_SPAN * spans.len() + SPARE_WORDS {
            make_room(words + feature_count, size_of::<Word>())?;
            bitmap.resize(words, Word::default());
            for (feature, range) in features.iter().enumerate() {
                for at in range.rev() {
                    let model = spans[at].model;
                    let word = &mut bitmap[feature * stride + model as usize / 32];
                    *word = Word { models: word.models | 1 << (model % 32), first: at as u32 };
                }
            }
        }
        let first = |at: usize| (at as u32, spans.get(at).map_or(offset as u32, |b| b.offset));
        let starts = features.iter().map(|range| range.start).chain([spans.len()]);
        Ok(Self { firsts: starts.map(first).collect(), spans, bitmap, stride })
    }

    /// Every span of `feature`.
    #[inline(always)]
    pub fn of(&self, feature: u32) -> &[Span] {
        let feature = feature as usize;
        &self.spans[self.firsts[feature].0 as usize..self.firsts[feature + 1].0 as usize]
    }

    /// Starts to load what [`Self::find`] needs, and returns where the weights are.
    #[inline(always)]
    pub fn prefetch(&self, feature: u32) -> Range<usize> {
        let at = feature as usize;
        prefetch(self.bitmap.get(at * self.stride..(at + 1) * self.stride).unwrap_or_default());
        prefetch(self.of(feature));
        self.firsts[at].1 as usize..self.firsts[at + 1].1 as usize
    }

    /// Whether `feature` has a span at `model`, and if so its offset. Each answer is
    /// about as likely as the other, so neither this nor its caller branches on it.
    #[inline(always)]
    pub fn find(&self, feature: u32, model: u32) -> (bool, u32) {
        let at = feature as usize * self.stride + model as usize / 32;
        let Some(&Word { models, first }) = self.bitmap.get(at) else {
            let spans = self.of(feature);
            let found = spans.binary_search_by_key(&model, |span| span.model);
            return found.map_or((false, 0), |at| (true, spans[at].offset));
        };
        let bit = 1 << (model % 32);
        let span = self.spans.get((first + (models & (bit - 1)).count_ones()) as usize);
        (models & bit != 0, span.map_or(0, |span| span.offset))
    }
}

/// Asks for the first cache lines of `items`, without waiting for them.
#[inline(always)]
pub fn prefetch<T>(items: &[T]) {
    for offset in (0..size_of_val(items).min(PREFETCHED_BYTES)).step_by(CACHE_LINE) {
        simd::prefetch(items.as_ptr().wrapping_byte_add(offset));
    }
}
