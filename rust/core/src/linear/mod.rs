//! Linear models, each of which shares one unit of probability among its outputs.
//!
//! A per-parent model has one at each parent, and a flat model has one in all. Most have
//! a handful of outputs. Padded to whole chunks, each loop over them runs once, and so
//! has no exit to mispredict: that, and not the arithmetic, is where the time would go.

mod dense;
mod pruned;
pub mod train;
mod weights;

use std::cell::RefCell;
use std::hint::select_unpredictable;
use std::ops::Range;

pub use dense::dot;
use pruned::PrunedWeights;
pub use pruned::Sums;
use safetensors::Dtype;
use weights::{WeightIndex, prefetch};

use crate::features::{Feature, Features, Row};
use crate::format::{Bytes, Element, File, Half, Result, Starts, ensure, make_room};
use crate::kh::lazy::Conditionals;
use crate::simd::{self, Simd, SimdBase, Vector, WIDTH, by_lane, dispatch};

type Chunk = simd::Chunk<f64>;

const PREFETCHED_FEATURES: usize = 16;
/// The most memory that an output takes, with its padding and its share of its model.
const OUTPUT_BYTES: usize = 256;

/// Evaluates `$body` with `$T` as the type of weights of that precision.
macro_rules! with_weight {
    ($precision:expr, $T:ident => $body:expr) => {
        with_weight!($precision, $T => $body; Dtype::F16 => Half, Dtype::F64 => f64, _ => f32)
    };
    ($precision:expr, $T:ident => $body:expr; $($dtype:pat => $type:ty),*) => {
        match $precision {
            $($dtype => {
                type $T = $type;
                $body
            })*
        }
    };
}

/// From an output's score to its share, before the shares are scaled to sum to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Link {
    /// eᶻ: a softmax.
    Exp,
    /// 1 / (1 + e⁻ᶻ): one model for each output against the rest.
    Logistic,
    /// z itself, which is not scaled: a margin for a calibrator to read.
    Margin,
}

#[derive(Clone, Debug)]
struct LinearModel {
    /// Its place among the chunks of all the models.
    chunks: Range<usize>,
    outputs: Range<usize>,
    link: Link,
    power: f64,
}

/// Every linear model of a compiled one.
///
/// Invariant: each model's outputs are padded to whole chunks by lanes with an intercept
/// of -inf. Whatever finite weight is added to such a lane, its share is 0.
pub struct LinearModels {
    models: Vec<LinearModel>,
    /// Those with several outputs, and the first, whatever it has.
    choices: Vec<LinearModel>,
    outputs: Starts,
    intercepts: Vec<Chunk>,
    weights: FeatureWeights,
    /// The weights of an embedding, for one output after another.
    embedding: Vec<f32>,
}

/// The two ways in which a file holds the weights of features.
enum FeatureWeights {
    Spans(SpanWeights),
    Pruned(PrunedWeights),
}

/// Weights for every output of each model that has any for a feature.
struct SpanWeights {
    index: WeightIndex,
    file: Bytes,
    /// Where the weights are in the file. They are most of it, so they stay there.
    values: Range<usize>,
    precision: Dtype,
}

impl SpanWeights {
    fn read(file: &File<'_>, outputs: &Starts, feature_count: usize) -> Result<Self> {
        let precision = file.dtype("weights.values").unwrap_or(Dtype::F32);
        let (values, count) = with_weight!(precision, T => locate::<T>(file)?);
        let index = WeightIndex::read(file, outputs, feature_count, count)?;
        Ok(Self { index, file: file.bytes().clone(), values, precision })
    }

    #[inline(always)]
    fn values(&self) -> &[u8] {
        &(*self.file).as_ref()[self.values.clone()]
    }
}

/// A row's scores are not finite.
pub struct Overflow;

impl LinearModels {
    /// With `allows_margins`, a model's outputs need not be probabilities.
    pub fn read(file: &File<'_>, features: &Features, allows_margins: bool) -> Result<Self> {
        let given: Vec<f64> = file.vector("outputs.intercepts")?;
        ensure!(given.iter().all(|&b| b < f64::INFINITY), "an intercept is NaN or +inf");
        let outputs = file.starts("gates.starts", given.len())?;
        let powers = file.finite("gates.powers", outputs.len())?;
        let links: Vec<u8> = file.sized("gates.links", outputs.len())?;
        make_room(given.len(), OUTPUT_BYTES)?;
        let (mut models, mut intercepts) = (vec![], vec![]);
        for (model, range) in outputs.iter().enumerate() {
            let (own, power, first) = (&given[range.clone()], powers[model], intercepts.len());
            ensure!(
                own.iter().any(|b| b.is_finite()),
                "linear model {model} has no finite intercept"
            );
            ensure!(power > 0.0, "the power of linear model {model} is not positive");
            ensure!(
                links[model] < 2 + u8::from(allows_margins),
                "linear model {model} has an unknown link"
            );
            let pad = |part: &[f64]| by_lane(|i| part.get(i).copied().unwrap_or(f64::NEG_INFINITY));
            intercepts.extend(own.chunks(WIDTH).map(pad));
            let link = [Link::Exp, Link::Logistic, Link::Margin][links[model] as usize];
            models.push(LinearModel {
                chunks: first..intercepts.len(),
                outputs: range,
                link,
                power,
            });
        }
        ensure!(intercepts.len() * WIDTH < u32::MAX as usize, "it has too many outputs");

        let wanted = (0..models.len()).filter(|&model| model == 0 || outputs.get(model).len() > 1);
        let choices = wanted.map(|model| models[model].clone()).collect();

        let weights = match file.dtype("weights.outputs") {
            Some(_) => {
                FeatureWeights::Pruned(PrunedWeights::read(file, given.len(), features.len())?)
            }
            None => FeatureWeights::Spans(SpanWeights::read(file, &outputs, features.len())?),
        };
        let embedding = dense::read(file, given.len().saturating_mul(features.embedding_size()))?;
        Ok(Self { models, choices, outputs, intercepts, weights, embedding })
    }

    pub fn len(&self) -> usize {
        self.models.len()
    }

    /// The outputs of `model`, as the file numbers them.
    #[inline(always)]
    pub fn outputs(&self, model: u32) -> Range<usize> {
        self.outputs.get(model as usize)
    }

    #[inline(always)]
    fn chunks(&self, model: u32) -> Range<usize> {
        self.models[model as usize].chunks.clone()
    }

    /// The models on one row. This starts to load what they will need: a search opens one
    /// after another, and would otherwise wait for memory at each.
    #[inline]
    pub fn on<'a>(&'a self, row: Row<'a>, sums: &'a mut Sums) -> RowModels<'a> {
        let mut values: &[u8] = &[];
        match &self.weights {
            FeatureWeights::Pruned(weights) => weights.prepare(row.features, sums),
            FeatureWeights::Spans(spans) => {
                values = spans.values();
                let size = spans.precision.bitsize() / 8;
                for feature in row.features.iter().take(PREFETCHED_FEATURES) {
                    let span = spans.index.prefetch(feature.index);
                    prefetch(&values[span.start * size..span.end * size]);
                }
            }
        }
        RowModels { models: self, values, sums: sums.into(), row }
    }

    /// Sets `shares` to the probabilities at every model with several outputs. The sums
    /// run in the order of [`RowModels`], so the two agree to the bit.
    pub fn evaluate_all(
        &self,
        row: Row<'_>,
        sums: &mut Sums,
        shares: &mut Vec<Chunk>,
    ) -> Result<(), Overflow> {
        shares.clone_from(&self.intercepts);
        dispatch!(simd => {
            match &self.weights {
                FeatureWeights::Spans(spans) => with_weight!(spans.precision, T => {
                    self.score_all::<T, _>(simd, spans, row.features, shares);
                }),
                FeatureWeights::Pruned(weights) => {
                    weights.prepare(row.features, sums);
                    for model in &self.choices {
                        weights.add(simd, sums, model.outputs.clone(), &mut shares[model.chunks.clone()]);
                    }
                }
            }
            if !row.embedding.is_empty() {
                for model in 0..self.len() as u32 {
                    self.add_embedding(simd, model, row, &mut shares[self.chunks(model)]);
                }
            }
            if self.models[0].link == Link::Margin {
                let margins = &shares.as_flattened()[self.outputs(0)];
                return if margins.iter().all(|z| z.is_finite()) { Ok(()) } else { Err(Overflow) };
            }
            // Step by step over all the models, so that none waits for its own last step.
            for model in &self.choices {
                model.shift(simd, &mut shares[model.chunks.clone()]);
            }
            for model in &self.choices {
                exponentiate(simd, &mut shares[model.chunks.clone()]);
            }
            for model in &self.choices {
                normalize(simd, &mut shares[model.chunks.clone()])?;
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn add_embedding<S: Simd>(&self, simd: S, model: u32, row: Row<'_>, scores: &mut [Chunk]) {
        let (outputs, size) = (self.outputs(model), row.embedding.len());
        let weights = &self.embedding[outputs.start * size..outputs.end * size];
        dense::add_scores(simd, weights, row.embedding, scores.as_flattened_mut());
    }

    #[inline(always)]
    fn score_all<T: Weight, S: Simd>(
        &self,
        simd: S,
        spans: &SpanWeights,
        row: &[Feature],
        scores: &mut [Chunk],
    ) {
        let weights = spans.values();
        for feature in row {
            for span in spans.index.of(feature.index) {
                for (at, sums) in scores[self.chunks(span.model)].iter_mut().enumerate() {
                    let weights = load::<T, S>(simd, weights, span.offset as usize + at * WIDTH);
                    *sums = (simd::load(simd, sums) + weights * feature.value).to_array();
                }
            }
        }
    }
}

/// The linear models and one row's features.
pub struct RowModels<'a> {
    models: &'a LinearModels,
    /// The bytes of span weights, or else the sums of pruned ones.
    values: &'a [u8],
    sums: RefCell<&'a mut Sums>,
    row: Row<'a>,
}

impl Conditionals for RowModels<'_> {
    type Error = Overflow;

    #[inline(always)]
    fn evaluate<S: Simd>(&self, simd: S, model: u32, shares: &mut [Chunk]) -> Result<(), Overflow> {
        match &self.models.weights {
            FeatureWeights::Spans(SpanWeights { index, precision, .. }) => {
                with_weight!(precision, T => self.score::<T, S>(simd, index, model, shares));
            }
            FeatureWeights::Pruned(weights) => {
                shares.copy_from_slice(&self.models.intercepts[self.models.chunks(model)]);
                weights.add(simd, &mut self.sums.borrow_mut(), self.models.outputs(model), shares);
            }
        }
        if !self.row.embedding.is_empty() {
            self.models.add_embedding(simd, model, self.row, shares);
        }
        self.models.models[model as usize].shift(simd, shares);
        exponentiate(simd, shares);
        normalize(simd, shares)
    }
}

impl RowModels<'_> {
    #[inline(always)]
    fn score<T: Weight, S: Simd>(
        &self,
        simd: S,
        index: &WeightIndex,
        model: u32,
        scores: &mut [Chunk],
    ) {
        let intercepts = &self.models.intercepts[self.models.chunks(model)];
        for (at, (scores, intercepts)) in scores.iter_mut().zip(intercepts).enumerate() {
            let mut sums = simd::load(simd, intercepts);
            for feature in self.row.features {
                let (found, offset) = index.find(feature.index, model);
                let value = f64::from_bits(select_unpredictable(found, feature.value.to_bits(), 0));
                sums += load::<T, S>(simd, self.values, offset as usize + at * WIDTH) * value;
            }
            *scores = sums.to_array();
        }
    }
}

impl LinearModel {
    /// Turns scores into the logarithms of shares, of which the greatest is 1.
    #[inline(always)]
    fn shift<S: Simd>(&self, simd: S, scores: &mut [Chunk]) {
        if self.link == Link::Logistic {
            for score in scores.as_flattened_mut().iter_mut().filter(|z| **z > f64::NEG_INFINITY) {
                // The logarithm of the logistic function, in a form that cannot overflow.
                *score = score.min(0.0) - libm::log1p(libm::exp(-score.abs()));
            }
        }
        let top = simd::max(simd, scores);
        for chunk in scores {
            *chunk = ((simd::load(simd, chunk) - top) * self.power).to_array();
        }
    }
}

#[inline(always)]
fn exponentiate<S: Simd>(simd: S, chunks: &mut [Chunk]) {
    for chunk in chunks {
        *chunk = simd::exp::<f64, S>(simd::load(simd, chunk)).to_array();
    }
}

/// Scales shares to sum to 1.
#[inline(always)]
fn normalize<S: Simd>(simd: S, shares: &mut [Chunk]) -> Result<(), Overflow> {
    let factor = 1.0 / simd::sum(simd, shares);
    for chunk in shares {
        *chunk = (simd::load(simd, chunk) * factor).to_array();
    }
    if factor.is_nan() { Err(Overflow) } else { Ok(()) }
}

trait Weight: Element + Into<f64> {
    /// The least magnitude that is not a finite number's.
    const BEYOND: f64 = f64::INFINITY;
}
impl Weight for Half {
    const BEYOND: f64 = 65536.0;
}
impl Weight for f32 {}
impl Weight for f64 {}

/// A chunk of weights from number `at` on. It may run into the next span, or past
/// the last, where it is zeros.
#[inline(always)]
fn load<T: Weight, S: Simd>(simd: S, weights: &[u8], at: usize) -> Vector<f64, S> {
    let (start, size) = (at * size_of::<T>(), size_of::<T>());
    let chunk = match weights.get(start..start + WIDTH * size) {
        Some(whole) => by_lane(|i| T::from_bytes(&whole[i * size..][..size]).into()),
        None => load_last::<T>(weights.get(start..).unwrap_or_default()),
    };
    simd::load(simd, &chunk)
}

#[cold]
fn load_last<T: Weight>(rest: &[u8]) -> Chunk {
    by_lane(|i| T::read(rest).nth(i).map_or(0.0, T::into))
}

/// Where the weights lie in the file, and how many there are.
fn locate<T: Weight>(file: &File<'_>) -> Result<(Range<usize>, usize)> {
    let range = file.locate::<T>("weights.values")?;
    let weights = T::read(&(**file.bytes()).as_ref()[range.clone()]);
    let count = weights.len();
    let finite = weights.fold(true, |finite, weight| finite & (weight.into().abs() < T::BEYOND));
    ensure!(finite, "'weights.values' is not all finite");
    Ok((range, count))
}
