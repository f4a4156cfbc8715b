//! The linear models. A *gate* shares one unit of probability among its outputs.
//!
//! A per-parent model has a gate at each parent, and a flat model has one in all.

use std::ops::Range;

use safetensors::Dtype;

use super::Result;
use super::error::ensure;
use super::features::Feature;
use super::file::{Element, File, Starts};

/// From an output's score to its share, before the shares are scaled to sum to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Link {
    /// eᶻ: a softmax.
    Exp,
    /// 1 / (1 + e⁻ᶻ): one model for each output against the rest.
    Logistic,
}

/// One feature's weights at one gate: one for each of the gate's outputs.
#[derive(Clone, Copy, Debug)]
struct Block {
    gate: u32,
    /// The position of the first among all the weights.
    offset: u32,
}

/// Every gate of a model.
///
/// Invariant: a feature's blocks are sorted by gate and lie together, as do their
/// weights. A rare word then costs a few cache lines however many gates look it
/// up, and a gate that never saw it stores nothing.
#[derive(Debug)]
pub struct Gates {
    outputs: Starts,
    links: Vec<Link>,
    powers: Vec<f64>,
    intercepts: Vec<f64>,
    features: Starts,
    blocks: Vec<Block>,
    /// Where the weights are in the file. They are most of it, so they stay there.
    weights: Range<usize>,
    double: bool,
}

/// A row's scores are not finite.
pub struct Overflow;

impl Gates {
    pub fn read(file: &File<'_>, feature_count: usize) -> Result<Self> {
        let intercepts: Vec<f64> = file.vector("outputs.intercepts")?;
        ensure!(intercepts.iter().all(|&b| b < f64::INFINITY), "an intercept is NaN or +inf");
        let outputs = file.starts("gates.starts", intercepts.len())?;
        let possible = |range: Range<usize>| intercepts[range].iter().any(|b| b.is_finite());
        ensure!(outputs.iter().all(possible), "a gate has no output with a finite intercept");
        let powers = file.finite("gates.powers", outputs.len())?;
        ensure!(powers.iter().all(|&power| power > 0.0), "'gates.powers' must be positive");
        let links: Vec<u8> = file.sized("gates.links", outputs.len())?;
        ensure!(links.iter().all(|&link| link < 2), "'gates.links' has an unknown link");
        let links = links.iter().map(|&link| [Link::Exp, Link::Logistic][link as usize]).collect();

        let gates = file.indices("weights.gates", outputs.len())?;
        let features = file.starts("weights.starts", gates.len())?;
        ensure!(
            features.len() == feature_count,
            "the weights are not for {feature_count} features"
        );
        let rising = |range: Range<usize>| gates[range].is_sorted_by(|a, b| a < b);
        ensure!(features.iter().all(rising), "'weights.gates' must rise within a feature");

        let double = file.dtype("weights.values") == Some(Dtype::F64);
        let (weights, count) = if double { locate::<f64>(file)? } else { locate::<f32>(file)? };
        let (mut blocks, mut offset) = (Vec::with_capacity(gates.len()), 0);
        for gate in gates {
            blocks.push(Block { gate, offset: offset as u32 });
            let width = outputs.get(gate as usize).len();
            ensure!(width <= count - offset, "'weights.values' is too short");
            offset += width;
        }
        ensure!(offset == count, "'weights.values' is too long");
        Ok(Self { outputs, links, powers, intercepts, features, blocks, weights, double })
    }

    pub fn len(&self) -> usize {
        self.outputs.len()
    }

    pub fn output_count(&self) -> usize {
        self.intercepts.len()
    }

    /// The outputs of `gate`, among those of all the gates.
    #[inline]
    pub fn outputs(&self, gate: u32) -> Range<usize> {
        self.outputs.get(gate as usize)
    }

    /// Sets `shares` to the probability of each output of `gate`.
    #[inline]
    pub fn one(
        &self,
        file: &[u8],
        gate: u32,
        row: &[Feature],
        shares: &mut Vec<f64>,
    ) -> Result<(), Overflow> {
        shares.clear();
        shares.extend_from_slice(&self.intercepts[self.outputs(gate)]);
        for feature in row {
            let blocks = &self.blocks[self.features.get(feature.index as usize)];
            let found = if blocks.len() == self.len() {
                Ok(gate as usize)
            } else {
                blocks.binary_search_by_key(&gate, |block| block.gate)
            };
            if let Ok(found) = found {
                self.add(file, blocks[found], feature.value, shares);
            }
        }
        self.normalize(gate, shares)
    }

    /// Sets `shares` to the probability of every output at its own gate. The
    /// sums run in the order of [`Self::one`], so the two agree to the bit.
    pub fn all(&self, file: &[u8], row: &[Feature], shares: &mut Vec<f64>) -> Result<(), Overflow> {
        shares.clone_from(&self.intercepts);
        for feature in row {
            for &block in &self.blocks[self.features.get(feature.index as usize)] {
                self.add(file, block, feature.value, &mut shares[self.outputs(block.gate)]);
            }
        }
        (0..self.len() as u32).try_for_each(|g| self.normalize(g, &mut shares[self.outputs(g)]))
    }

    #[inline(always)]
    fn add(&self, file: &[u8], block: Block, value: f64, scores: &mut [f64]) {
        #[inline(always)]
        fn add<T: Element + Into<f64>>(weights: &[u8], at: u32, value: f64, scores: &mut [f64]) {
            let weights = T::read(&weights[at as usize * size_of::<T>()..]);
            for (score, weight) in scores.iter_mut().zip(weights) {
                *score += value * weight.into();
            }
        }
        let weights = &file[self.weights.clone()];
        if self.double {
            add::<f64>(weights, block.offset, value, scores);
        } else {
            add::<f32>(weights, block.offset, value, scores);
        }
    }

    /// Turns the scores of `gate` into probabilities.
    #[inline]
    fn normalize(&self, gate: u32, scores: &mut [f64]) -> Result<(), Overflow> {
        if let [only] = scores {
            *only = 1.0;
            return Ok(());
        }
        if self.links[gate as usize] == Link::Logistic {
            for score in scores.iter_mut() {
                // The logarithm of the logistic function, in a form that cannot overflow.
                *score = score.min(0.0) - (-score.abs()).exp().ln_1p();
            }
        }
        let power = self.powers[gate as usize];
        let top = scores.iter().fold(f64::NEG_INFINITY, |top, &z| if z > top { z } else { top });
        let mut sum = 0.0;
        for score in scores.iter_mut() {
            *score = ((*score - top) * power).exp();
            sum += *score;
        }
        let factor = 1.0 / sum;
        scores.iter_mut().for_each(|share| *share *= factor);
        if sum.is_nan() { Err(Overflow) } else { Ok(()) }
    }
}

/// Where the weights lie in the file, and how many there are.
fn locate<T: Element + Into<f64>>(file: &File<'_>) -> Result<(Range<usize>, usize)> {
    let range = file.locate::<T>("weights.values")?;
    let weights = T::read(&file.bytes()[range.clone()]);
    let count = weights.len();
    let finite = weights.fold(true, |finite, weight| finite & weight.into().is_finite());
    ensure!(finite, "'weights.values' is not all finite");
    Ok((range, count))
}
