//! A second stage, which compares a row's likeliest classes by how near it is to their examples.
//!
//! A per-parent model never compares cousins, and never sees that a row is almost a class's own
//! example. Here a conditional logit shares a total among the candidates, and a logistic
//! regression says what is left for all the other classes, which keep their proportions.
//! Stored weights refer to the features below, so those are a format.

mod vectors;

use serde::Deserialize;
use vectors::{Query, RUN};
pub use vectors::{SKETCH_SIZE, sketch_rows};

use crate::features::{Features, Row};
use crate::format::{File, Result, SmallVectors, Starts, ensure, make_room};
use crate::kh::lazy::{Conditionals, LazySearch, MOST_CANDIDATES, ModelTree, Shortlist};
use crate::simd::{self, Chunk, Lanes, Simd, SimdBase, WIDTH, by_lane, dispatch, ln, load, splat};

const CHUNKS: usize = MOST_CANDIDATES / WIDTH;
const EXAMPLE_CHUNKS: usize = 2;
const FEATURES: usize = 13;
const REST_FEATURES: usize = 3;
/// What [`Rerank::describe`] writes for a row.
pub const ROW_WIDTH: usize = (2 + FEATURES) * MOST_CANDIDATES + 1 + REST_FEATURES;

/// An example's vote is its count times e to the power of this times its cosine.
const SHARPNESS: f32 = 15.0;
/// Probabilities count as at least the first, and shares of the vote get the second added.
const LEAST_PROBABILITY: f32 = 1e-6;
const LEAST_VOTE: f32 = 1e-4;
/// Larger weights and counts could overflow.
const MOST_WEIGHT: f64 = 1e3;
const MOST_COUNT: f32 = 1e12;

/// A value for each candidate.
type Column = [Chunk<f32>; CHUNKS];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RerankSpec {
    /// A candidate has at least this share of the likeliest class's probability.
    floor: f64,
    /// Where a row's vector is a sketch: how many features are terms, and its usual length.
    sketch: Option<(u32, f32)>,
}

pub struct Rerank {
    spec: RerankSpec,
    /// Each class's mean, and then its examples.
    examples: SmallVectors,
    classes: Starts,
    /// For each class, how many rows its mean stands for, and each of its examples.
    counts: Vec<(f32, [Chunk<f32>; EXAMPLE_CHUNKS])>,
    weights: Vec<f64>,
}

/// A row's candidates and their features. Its buffers serve row after row.
#[derive(Default)]
pub struct Reranked {
    pub list: Shortlist,
    /// What the other classes' probabilities are multiplied by.
    pub factor: f64,
    query: Query,
    features: [Column; FEATURES],
    rest_features: [f64; REST_FEATURES],
}

impl Reranked {
    /// The cosine of the row to the nearest of its candidates' examples.
    pub fn best_cosine(&self) -> f64 {
        self.rest_features[2]
    }
}

impl Rerank {
    pub fn read(file: &File<'_>, spec: RerankSpec, row: &Features, classes: usize) -> Result<Self> {
        let examples = file.vectors("rerank.examples")?;
        let size = if spec.sketch.is_some() { SKETCH_SIZE } else { row.embedding_size() };
        let usual = spec.sketch.is_none_or(|(_, length)| (1.0..1e6).contains(&length));
        ensure!(usual && (1e-9..=1.0).contains(&spec.floor), "its rerank is out of range");
        let starts = file.starts("rerank.starts", examples.scales.len())?;
        let sizes = 1..=1 + EXAMPLE_CHUNKS * WIDTH;
        let whole = starts.len() == classes && starts.iter().all(|own| sizes.contains(&own.len()));
        ensure!(whole, "its rerank needs a mean and at most 16 examples for each class");
        let counts: Vec<f32> = file.sized("rerank.counts", examples.scales.len())?;
        let weights = file.finite("rerank.weights", FEATURES + REST_FEATURES)?;
        let valid = counts.iter().all(|count| (0.0..=MOST_COUNT).contains(count))
            && weights.iter().all(|weight| weight.abs() <= MOST_WEIGHT);
        ensure!(valid, "a count or a weight of its rerank is out of range");
        // A model that is only being trained has no features of its own.
        let fits = examples.size == size.next_multiple_of(RUN) || row.len() == 0;
        ensure!(fits, "its examples are not of its rows' size");
        make_room(classes, size_of::<Chunk<f32>>() * (1 + EXAMPLE_CHUNKS))?;
        let padded = |own: &[f32]| {
            let count =
                |chunk| by_lane(|lane| own.get(1 + chunk * WIDTH + lane).copied().unwrap_or(0.0));
            (own[0], std::array::from_fn(count))
        };
        let counts = starts.iter().map(|own| padded(&counts[own])).collect();
        Ok(Self { spec, examples, classes: starts, counts, weights })
    }

    /// Finds the row's candidates straight after the start of `search`, and their probabilities.
    pub fn apply<C: Conditionals>(
        &self,
        tree: &ModelTree,
        models: &C,
        row: Row<'_>,
        search: &mut LazySearch,
        out: &mut Reranked,
    ) -> Result<(), C::Error> {
        search.shortlist(tree, models, self.spec.floor, &mut out.list)?;
        dispatch!(simd => {
            self.prefetch(&out.list);
            match self.spec.sketch {
                Some((terms, _)) => out.query.of_terms(simd, row, terms),
                None => out.query.of_embedding(row, self.examples.size),
            }
            self.measure(simd, search, out);
            self.share(simd, out);
        });
        Ok(())
    }

    /// For training: writes the candidates of a row with this `vector`, and what their
    /// probabilities would follow from. That is their columns or -1, their probabilities and each
    /// of their features, then the rest's probability and its features.
    pub fn describe<C: Conditionals>(
        &self,
        tree: &ModelTree,
        models: &C,
        vector: &[f32],
        out: &mut [f64],
    ) -> Result<(), C::Error> {
        let (mut search, mut found) = (LazySearch::default(), Reranked::default());
        search.start(tree);
        search.shortlist(tree, models, self.spec.floor, &mut found.list)?;
        found.query.vector = vector.to_vec();
        dispatch!(simd => self.measure(simd, &search, &mut found));
        let candidates = (0..MOST_CANDIDATES).map(|at| found.list.candidates.get(at));
        let values = (candidates.clone().map(|own| own.map_or(-1.0, |own| own.column.into())))
            .chain(candidates.map(|own| own.map_or(0.0, |own| own.probability)))
            .chain(found.features.as_flattened().as_flattened().iter().map(|&x| x.into()))
            .chain([found.list.rest])
            .chain(found.rest_features);
        out.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        Ok(())
    }

    #[inline(always)]
    fn prefetch(&self, list: &Shortlist) {
        for candidate in &list.candidates {
            let first = self.classes.get(candidate.column as usize).start;
            simd::prefetch(&self.examples.bytes()[first * self.examples.size]);
            simd::prefetch(&self.examples.scales[first]);
            simd::prefetch(&self.counts[candidate.column as usize]);
        }
    }

    /// A class's number of rows, its vote, and the cosines to its nearest example and its mean.
    #[inline(always)]
    fn compare<S: Simd>(&self, simd: S, query: &Query, column: u32) -> [f32; 4] {
        let (own, size) = (self.classes.get(column as usize), self.examples.size);
        let (bytes, scales) = (self.examples.bytes(), &self.examples.scales);
        let mut cosines = [[0.0; WIDTH]; EXAMPLE_CHUNKS + 1];
        // The mean lands just before a chunk, so that the examples start one.
        let products = &mut cosines.as_flattened_mut()[WIDTH - 1..];
        query.products(simd, &bytes[own.start * size..], &scales[own.clone()], products);
        let (zero, one) = (splat(simd, 0.0_f32), splat(simd, 1.0_f32));
        let (mean, mut votes, mut best) = (products[0].clamp(-1.0, 1.0), zero, -one);
        for (cosines, counts) in cosines[1..].iter().zip(&self.counts[column as usize].1) {
            let (cosines, counts) =
                (load(simd, cosines).smaller(one).larger(-one), load(simd, counts));
            votes += counts * simd::exp::<f32, S>((cosines - one) * SHARPNESS);
            best = best.larger(counts.if_above(zero, cosines, -one));
        }
        let best = if own.len() > 1 { best.reduce_max() } else { mean };
        [self.counts[column as usize].0, simd::sum(simd, &[votes.to_array()]), best, mean]
    }

    /// Works out the features of the candidates, and of the rest.
    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, search: &LazySearch, out: &mut Reranked) {
        out.query.quantise(simd, self.spec.sketch.map(|(_, length)| length));
        let unused = [1.0, 1.0, 1.0, 1.0, 0.0, -1.0, -1.0];
        let mut columns = unused.map(|value| [[value; WIDTH]; CHUNKS]);
        for (at, candidate) in out.list.candidates.iter().enumerate() {
            let [parent, top] = search.ancestors(candidate).map(|p| p as f32);
            let [rows, vote, best, mean] = self.compare(simd, &out.query, candidate.column);
            let values = [candidate.probability as f32, parent, top, rows, vote, best, mean];
            for (column, value) in columns.iter_mut().zip(values) {
                column.as_flattened_mut()[at] = value;
            }
        }
        let [own, parent, top, rows, votes, best, mean] = &columns;
        let all_votes = simd::sum(simd, votes).max(1e-30);
        let (top_best, top_mean) = (simd::max(simd, best), simd::max(simd, mean));
        let least = splat(simd, LEAST_PROBABILITY);
        for at in 0..out.list.candidates.len().div_ceil(WIDTH) {
            let (best, mean) = (load(simd, &best[at]), load(simd, &mean[at]));
            let own = ln::<f32, S>(load(simd, &own[at]).larger(least));
            let features = [
                own,
                own * own * 0.1,
                own * top_best,
                ln::<f32, S>(load(simd, &parent[at]).larger(least)),
                ln::<f32, S>(load(simd, &top[at]).larger(least)),
                ln::<f32, S>(load(simd, &rows[at]).larger(least.filled(1.0))),
                ln::<f32, S>(load(simd, &votes[at]) * (1.0 / all_votes) + LEAST_VOTE),
                best,
                best * best,
                (best - top_best) * top_best,
                mean,
                mean * mean,
                (mean - top_mean) * top_mean,
            ];
            for (column, feature) in out.features.iter_mut().zip(features) {
                column[at] = feature.to_array();
            }
        }
        let listed: f64 = out.list.candidates.iter().map(|own| own.probability).sum();
        let odds = (out.list.rest / listed).clamp(1e-12, 1e12);
        out.rest_features = [libm::log(odds), 1.0, top_best.into()];
    }

    /// Gives the candidates their new probabilities, and finds the factor for the rest.
    #[inline(always)]
    fn share<S: Simd>(&self, simd: S, out: &mut Reranked) {
        let Reranked { list, factor, features, rest_features, .. } = out;
        let (weights, rest_weights) = self.weights.split_at(FEATURES);
        let (mut scores, count) = ([[0.0_f64; WIDTH]; CHUNKS], list.candidates.len());
        let scores = &mut scores[..count.div_ceil(WIDTH)];
        for (at, scores) in scores.iter_mut().enumerate() {
            let mut sums = splat(simd, 0.0_f32);
            for (feature, &weight) in features.iter().zip(weights) {
                sums += load(simd, &feature[at]) * weight as f32;
            }
            *scores = sums.to_array().map(f64::from);
        }
        scores.as_flattened_mut()[count..].fill(f64::NEG_INFINITY);
        let peak = simd::max(simd, scores);
        for scores in scores.iter_mut() {
            *scores = simd::exp::<f64, S>(load(simd, scores) - peak).to_array();
        }
        let mut total = 0.0;
        for (candidate, odds) in list.candidates.iter_mut().zip(scores.as_flattened()) {
            candidate.probability *= odds;
            total += candidate.probability;
        }
        // The weights move the rest's odds from what they were, so that zeros change nothing.
        let shift: f64 = rest_features.iter().zip(rest_weights).map(|(x, weight)| x * weight).sum();
        let odds = libm::exp(shift.clamp(-30.0, 30.0));
        let listed = 1.0 - list.rest.min(1.0 - 1e-12);
        let whole = listed + odds * list.rest;
        *factor = odds / whole;
        list.candidates.iter_mut().for_each(|own| own.probability *= listed / whole / total);
    }
}
