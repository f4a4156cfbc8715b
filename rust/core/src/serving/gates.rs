//! The linear models. A *gate* shares one unit of probability among its outputs.
//!
//! A per-parent model has a gate at each parent, and a flat model has one in all.

use std::hint::select_unpredictable;
use std::ops::Range;

use safetensors::Dtype;

use super::Result;
use super::blocks::Blocks;
use super::error::ensure;
use super::features::Feature;
use super::file::{Element, File, Starts};
use super::lanes::{self, Chunk, LANES, chunk, exp_negative};

const PREFETCHED_FEATURES: usize = 16;

/// From an output's score to its share, before the shares are scaled to sum to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Link {
    /// eᶻ: a softmax.
    Exp,
    /// 1 / (1 + e⁻ᶻ): one model for each output against the rest.
    Logistic,
}

#[derive(Clone, Debug)]
struct Gate {
    /// Its place among the chunks of all the gates.
    chunks: Range<usize>,
    link: Link,
    power: f64,
}

/// Every gate of a model.
///
/// Invariant: each gate's outputs are padded to whole chunks by lanes with an intercept
/// of -inf. Whatever finite weight is added to such a lane, its share is 0.
#[derive(Debug)]
pub struct Gates {
    gates: Vec<Gate>,
    outputs: Starts,
    intercepts: Vec<Chunk>,
    blocks: Blocks,
    /// Where the weights are in the file. They are most of it, so they stay there.
    weights: Range<usize>,
    double: bool,
}

/// A row's scores are not finite.
pub struct Overflow;

impl Gates {
    pub fn read(file: &File<'_>, feature_count: usize) -> Result<Self> {
        let given: Vec<f64> = file.vector("outputs.intercepts")?;
        ensure!(given.iter().all(|&b| b < f64::INFINITY), "an intercept is NaN or +inf");
        let outputs = file.starts("gates.starts", given.len())?;
        let powers = file.finite("gates.powers", outputs.len())?;
        let links: Vec<u8> = file.sized("gates.links", outputs.len())?;
        let (mut gates, mut intercepts) = (vec![], vec![]);
        for (gate, range) in outputs.iter().enumerate() {
            let (own, power, first) = (&given[range], powers[gate], intercepts.len());
            ensure!(own.iter().any(|b| b.is_finite()), "gate {gate} has no finite intercept");
            ensure!(power > 0.0, "the power of gate {gate} is not positive");
            ensure!(links[gate] < 2, "gate {gate} has an unknown link");
            let pad = |part: &[f64]| chunk(|i| part.get(i).copied().unwrap_or(f64::NEG_INFINITY));
            intercepts.extend(own.chunks(LANES).map(pad));
            let link = [Link::Exp, Link::Logistic][links[gate] as usize];
            gates.push(Gate { chunks: first..intercepts.len(), link, power });
        }
        ensure!(intercepts.len() * LANES < u32::MAX as usize, "it has too many outputs");

        let double = file.dtype("weights.values") == Some(Dtype::F64);
        let (weights, count) = if double { locate::<f64>(file)? } else { locate::<f32>(file)? };
        let blocks = Blocks::read(file, &outputs, feature_count, count)?;
        Ok(Self { gates, outputs, intercepts, blocks, weights, double })
    }

    pub fn len(&self) -> usize {
        self.gates.len()
    }

    pub fn chunk_count(&self) -> usize {
        self.intercepts.len()
    }

    /// The outputs of `gate`, as the file numbers them.
    #[inline(always)]
    pub fn outputs(&self, gate: u32) -> Range<usize> {
        self.outputs.get(gate as usize)
    }

    #[inline(always)]
    pub fn chunks(&self, gate: u32) -> Range<usize> {
        self.gates[gate as usize].chunks.clone()
    }

    /// The outputs of `gate`, among the lanes of all the chunks.
    #[inline(always)]
    pub fn lanes(&self, gate: u32) -> Range<usize> {
        let first = self.chunks(gate).start * LANES;
        first..first + self.outputs(gate).len()
    }

    /// Starts to load what the gates will need for `row`. A search opens one gate after
    /// another, and would otherwise wait for memory at each.
    #[inline]
    pub fn prefetch(&self, file: &[u8], row: &[Feature]) {
        let weights = &file[self.weights.clone()];
        let size = if self.double { size_of::<f64>() } else { size_of::<f32>() };
        for feature in row.iter().take(PREFETCHED_FEATURES) {
            let span = self.blocks.prefetch(feature.index);
            lanes::prefetch(&weights[span.start * size..span.end * size]);
        }
    }

    /// Sets `shares`, the chunks of `gate`, to the probabilities of its outputs.
    #[inline(always)]
    pub fn one(
        &self,
        file: &[u8],
        gate: u32,
        row: &[Feature],
        shares: &mut [Chunk],
    ) -> Result<(), Overflow> {
        let weights = &file[self.weights.clone()];
        if self.double {
            self.score::<f64>(weights, gate, row, shares);
        } else {
            self.score::<f32>(weights, gate, row, shares);
        }
        self.gates[gate as usize].normalize(shares)
    }

    #[inline(always)]
    fn score<T: Weight>(&self, weights: &[u8], gate: u32, row: &[Feature], scores: &mut [Chunk]) {
        let intercepts = &self.intercepts[self.chunks(gate)];
        for (at, (scores, &intercepts)) in scores.iter_mut().zip(intercepts).enumerate() {
            let mut sums = intercepts;
            for feature in row {
                let (found, offset) = self.blocks.find(feature.index, gate);
                let value = f64::from_bits(select_unpredictable(found, feature.value.to_bits(), 0));
                let weights = load::<T>(weights, offset as usize + at * LANES);
                sums = chunk(|i| sums[i] + value * weights[i]);
            }
            *scores = sums;
        }
    }

    /// Sets `shares` to the probabilities at every gate with several outputs. The sums
    /// run in the order of [`Self::one`], so the two agree to the bit.
    pub fn all(
        &self,
        file: &[u8],
        row: &[Feature],
        shares: &mut Vec<Chunk>,
    ) -> Result<(), Overflow> {
        let weights = &file[self.weights.clone()];
        shares.clone_from(&self.intercepts);
        lanes::vectorized(
            #[inline(always)]
            || {
                if self.double {
                    self.score_all::<f64>(weights, row, shares);
                } else {
                    self.score_all::<f32>(weights, row, shares);
                }
                for (gate, outputs) in self.gates.iter().zip(self.outputs.iter()) {
                    match outputs.len() {
                        1 => shares[gate.chunks.start][0] = 1.0,
                        _ => gate.normalize(&mut shares[gate.chunks.clone()])?,
                    }
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn score_all<T: Weight>(&self, weights: &[u8], row: &[Feature], scores: &mut [Chunk]) {
        for feature in row {
            for block in self.blocks.of(feature.index) {
                for (at, sums) in scores[self.chunks(block.gate)].iter_mut().enumerate() {
                    let weights = load::<T>(weights, block.offset as usize + at * LANES);
                    *sums = chunk(|i| sums[i] + feature.value * weights[i]);
                }
            }
        }
    }
}

impl Gate {
    /// Turns scores into probabilities.
    #[inline(always)]
    fn normalize(&self, scores: &mut [Chunk]) -> Result<(), Overflow> {
        if self.link == Link::Logistic {
            for score in scores.as_flattened_mut().iter_mut().filter(|z| **z > f64::NEG_INFINITY) {
                // The logarithm of the logistic function, in a form that cannot overflow.
                *score = score.min(0.0) - (-score.abs()).exp().ln_1p();
            }
        }
        let top = lanes::max(scores);
        for score in scores.as_flattened_mut() {
            *score = exp_negative((*score - top) * self.power);
        }
        let factor = 1.0 / lanes::sum(scores);
        for shares in scores {
            *shares = chunk(|i| shares[i] * factor);
        }
        if factor.is_nan() { Err(Overflow) } else { Ok(()) }
    }
}

trait Weight: Element + Into<f64> {}
impl Weight for f32 {}
impl Weight for f64 {}

/// A chunk of weights from number `at` on. It may run into the next block, or past
/// the last, where it is zeros.
#[inline(always)]
fn load<T: Weight>(weights: &[u8], at: usize) -> Chunk {
    let (start, size) = (at * size_of::<T>(), size_of::<T>());
    match weights.get(start..start + LANES * size) {
        Some(whole) => chunk(|i| T::from_bytes(&whole[i * size..][..size]).into()),
        None => load_last::<T>(weights.get(start..).unwrap_or_default()),
    }
}

#[cold]
fn load_last<T: Weight>(rest: &[u8]) -> Chunk {
    chunk(|i| T::read(rest).nth(i).map_or(0.0, T::into))
}

/// Where the weights lie in the file, and how many there are.
fn locate<T: Weight>(file: &File<'_>) -> Result<(Range<usize>, usize)> {
    let range = file.locate::<T>("weights.values")?;
    let weights = T::read(&file.bytes()[range.clone()]);
    let count = weights.len();
    let finite = weights.fold(true, |finite, weight| finite & weight.into().is_finite());
    ensure!(finite, "'weights.values' is not all finite");
    Ok((range, count))
}
