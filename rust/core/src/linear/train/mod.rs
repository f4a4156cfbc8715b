//! Fits one node's multinomial logistic regression, by stochastic dual coordinate ascent.
//!
//! It minimises ½‖W‖² + Σ Cᵢ·(log loss of row i). Each row keeps a distribution q over
//! the outputs, and W is always Σ Cᵢ·xᵢ·(yᵢ − qᵢ)ᵀ. At the optimum q is the model's own
//! prediction p, so a step moves one row's q towards its p, and the distance between the
//! two says when to stop. A fit can start from any q, which makes a second strength cheap.
//!
//! Shuffles are seeded and sums have a fixed order, so equal rows give equal bits.

mod dual;
mod rows;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use rows::FeatureRows;
use rows::{Entry, NodeRows};

use super::dense;
use crate::simd::{self, Simd, SimdBase, WIDTH, by_lane, dispatch};

type Chunk = simd::Chunk<f32>;

/// Multiply-adds of whole chunks between two calls to `poll`: some tens of milliseconds.
const POLL_WORK: usize = 1 << 23;
/// A row whose own gap is below this share of the tolerance is left as it is.
const SETTLED: f32 = 0.01;

/// One node's examples, and how closely to fit them.
#[derive(Clone, Copy)]
pub struct NodeProblem<'a> {
    /// The rows of every node.
    pub features: FeatureRows<'a>,
    /// Each example's row. Neighbours that share one are fitted as one row with a mixed target,
    /// since apart they would pull against each other for many epochs.
    pub rows: &'a [u32],
    /// Each example's output.
    pub targets: &'a [u32],
    /// Each example's weight. At 0 it is left out.
    pub weights: &'a [f64],
    /// The C of a weight of 1.
    pub strength: f64,
    /// The number of outputs.
    pub outputs: usize,
    /// The value of a constant feature, which gives the intercepts.
    pub constant: f32,
    /// Beyond this many columns, those that the fewest rows use are left out.
    pub most_columns: usize,
    /// The fit ends when an epoch's mean gap is this low,
    pub tolerance: f32,
    /// or after about this many steps.
    pub most_steps: usize,
    /// The embedding is penalised as if it were this many times as long.
    pub vector_scale: f32,
}

/// A fitted node.
pub struct NodeFit {
    columns: Vec<u32>,
    /// The number of outputs.
    pub outputs: usize,
    /// The number of epochs,
    pub epochs: usize,
    /// and the last one's mean gap.
    pub gap: f64,
    constant: f32,
    /// A line of whole chunks for the constant, and then one for each of `columns`.
    weights: Vec<Chunk>,
    /// For each chunk of weights, a bit for each output that has a row with that feature.
    seen: Vec<u8>,
    /// The embedding's columns, and their weights, output by output.
    vector_columns: Range<u32>,
    vector_weights: Vec<f32>,
}

/// The examples that share a row.
struct Group {
    row: u32,
    examples: Range<usize>,
    weight: f64,
    /// Cᵢ, and Cᵢ·‖x‖².
    strength: f32,
    curvature: f32,
}

impl NodeProblem<'_> {
    fn groups(&self) -> Vec<Group> {
        let mut end = 0;
        let groups = self.rows.chunk_by(|a, b| a == b).map(|run| {
            end += run.len();
            let (examples, curvature) = (end - run.len()..end, 0.0);
            let weight: f64 = self.weights[examples.clone()].iter().sum();
            let strength = (self.strength * weight) as f32;
            Group { row: run[0], examples, weight, strength, curvature }
        });
        groups.filter(|group| group.weight > 0.0).collect()
    }

    /// Turns a group's q into y − q, and so also back.
    fn reflect(&self, group: &Group, values: &mut [Chunk]) {
        let values = &mut values.as_flattened_mut()[..self.outputs];
        values.iter_mut().for_each(|value| *value = -*value);
        let mut at = group.examples.start;
        for run in self.targets[group.examples.clone()].chunk_by(|a, b| a == b) {
            let weight: f64 = self.weights[at..][..run.len()].iter().sum();
            values[run[0] as usize] += (weight / group.weight) as f32;
            at += run.len();
        }
    }
}

impl NodeFit {
    /// Fits `problem` from `residuals`, and leaves there the state for another fit. They are
    /// y − q in whole chunks for each example, and zeros make a fresh start. Returns `None` as
    /// soon as `poll` is false.
    ///
    /// # Panics
    /// If a slice is too short, or an index out of range.
    pub fn new(
        problem: NodeProblem<'_>,
        residuals: &mut [f32],
        poll: &mut dyn FnMut() -> bool,
    ) -> Option<Self> {
        let NodeProblem { features, outputs, constant, .. } = problem;
        let (mut groups, chunks) = (problem.groups(), outputs.div_ceil(WIDTH));
        let rows = Vec::from_iter(groups.iter().map(|group| group.row));
        let columns = features.used_columns(&rows, problem.most_columns);
        let len = (columns.len() + 1) * chunks;
        assert!(len <= u32::MAX as usize);
        let mut fit = Self {
            columns,
            outputs,
            epochs: 0,
            gap: 0.0,
            constant,
            weights: vec![[0.0; WIDTH]; len],
            seen: vec![0; len],
            vector_columns: features.width as u32..(features.width + features.vector_size) as u32,
            vector_weights: vec![0.0; outputs * features.vector_size],
        };
        let rows = fit.own_rows(&features, &rows);
        for (row, group) in groups.iter_mut().enumerate() {
            let entries = rows.get(row);
            group.curvature = group.strength * square_length(entries);
            for example in group.examples.clone().filter(|&example| problem.weights[example] > 0.0)
            {
                let target = problem.targets[example] as usize;
                for entry in &entries[..entries.len() - 1] {
                    fit.seen[entry.line as usize + target / WIDTH] |= 1 << (target % WIDTH);
                }
            }
        }
        let duals = residuals.as_chunks_mut().0;
        let finished =
            dispatch!(simd => fit.ascend(simd, &problem, &mut groups, &rows, duals, poll));
        finished.then_some(fit)
    }

    /// Writes three numbers for each output of some rows, in the shape (3, outputs, rows):
    /// its logit, the sum of the row's features that the output's own rows have had, and
    /// that sum with each feature shared among the outputs that have had it.
    pub fn terms(&self, features: &FeatureRows<'_>, rows: &[u32], out: &mut [f32]) {
        let (count, given) = (rows.len(), rows);
        let (rows, chunks) = (self.own_rows(features, rows), self.outputs.div_ceil(WIDTH));
        let mut terms = [(); 3].map(|()| vec![[0.0; WIDTH]; chunks]);
        let lanes: [Chunk; 256] = std::array::from_fn(|bits| by_lane(|i| (bits >> i & 1) as f32));
        dispatch!(simd => for (row, &own) in given.iter().enumerate() {
            features.prefetch_vector(given[(row + 2).min(count - 1)]);
            let [logits, familiar, distinctive] = &mut terms;
            rows::score(simd, &self.weights, rows.get(row), logits);
            dense::add_scores(simd, &self.vector_weights, features.vector(own), logits.as_flattened_mut());
            familiar.fill([0.0; WIDTH]);
            distinctive.fill([0.0; WIDTH]);
            for &Entry { line, value } in rows.get(row) {
                let seen = &self.seen[line as usize..][..chunks];
                let share = value / sharers(seen);
                for ((&bits, whole), part) in seen.iter().zip(&mut *familiar).zip(&mut *distinctive) {
                    let seen = simd::load(simd, &lanes[bits as usize]);
                    *whole = (simd::load(simd, whole) + seen * value).to_array();
                    *part = (simd::load(simd, part) + seen * share).to_array();
                }
            }
            for (out, term) in out.chunks_mut(self.outputs * count).zip(&terms) {
                for (output, &value) in term.as_flattened()[..self.outputs].iter().enumerate() {
                    out[output * count + row] = value;
                }
            }
        });
    }

    /// How many columns it reads.
    pub fn column_count(&self) -> usize {
        self.columns.len() + self.vector_columns.len()
    }

    /// The columns that it reads, rising.
    pub fn columns(&self) -> Vec<u32> {
        let mut columns = self.columns.clone();
        columns.sort_unstable();
        columns.extend(self.vector_columns.clone());
        columns
    }

    /// Writes the weights, a line for each of [`Self::columns`], and then the intercepts, of the
    /// model whose logits are [`Self::terms`] times `factors`.
    pub fn combine(&self, [logit, familiar, distinctive]: [f32; 3], out: &mut [f32]) {
        let chunks = self.outputs.div_ceil(WIDTH);
        let (sparse, rest) = out.split_at_mut(self.columns.len() * self.outputs);
        let (dense, intercepts) = rest.split_at_mut(self.vector_weights.len());
        for (at, out) in dense.iter_mut().enumerate() {
            *out = logit * self.vector_weights[self.transposed(at)];
        }
        for (out, line) in sparse.chunks_mut(self.outputs).chain([intercepts]).zip(self.lines()) {
            let (weights, seen) =
                (&self.weights[line * chunks..], &self.seen[line * chunks..][..chunks]);
            let factor = if line == 0 { logit * self.constant } else { logit };
            let bonus = familiar + distinctive / sharers(seen);
            for (at, (out, weight)) in out.iter_mut().zip(weights.as_flattened()).enumerate() {
                *out = factor * weight + bonus * f32::from(seen[at / WIDTH] >> (at % WIDTH) & 1);
            }
        }
    }

    /// Takes another solver's weights: a line for each of [`Self::columns`], then the constant's.
    pub fn set_weights(&mut self, given: &[f32]) {
        let chunks = self.outputs.div_ceil(WIDTH);
        let (sparse, rest) = given.split_at(self.columns.len() * self.outputs);
        let (dense, constant) = rest.split_at(self.vector_weights.len());
        for (at, &weight) in dense.iter().enumerate() {
            let at = self.transposed(at);
            self.vector_weights[at] = weight;
        }
        for (given, line) in sparse.chunks(self.outputs).chain([constant]).zip(self.lines()) {
            self.weights[line * chunks..].as_flattened_mut()[..given.len()].copy_from_slice(given);
        }
    }

    /// Where the embedding's weight is that would be number `at` if they lay column by column.
    fn transposed(&self, at: usize) -> usize {
        at % self.outputs * self.vector_columns.len() + at / self.outputs
    }

    /// The line of weights of each sparse column, rising, and then the constant's.
    fn lines(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(self.columns.iter().zip(1..));
        order.sort_unstable();
        order.into_iter().map(|(_, line)| line).chain([0]).collect()
    }

    fn own_rows(&self, features: &FeatureRows<'_>, rows: &[u32]) -> NodeRows {
        let chunks = self.outputs.div_ceil(WIDTH) as u32;
        NodeRows::new(features, rows, &self.columns, chunks, self.constant)
    }

    /// Runs the epochs. Returns whether `poll` let them finish.
    #[inline(always)]
    fn ascend<S: Simd>(
        &mut self,
        simd: S,
        problem: &NodeProblem<'_>,
        groups: &mut [Group],
        rows: &NodeRows,
        duals: &mut [Chunk],
        poll: &mut dyn FnMut() -> bool,
    ) -> bool {
        let (outputs, chunks) = (self.outputs, self.outputs.div_ceil(WIDTH));
        let place =
            |group: &Group| group.examples.start * chunks..(group.examples.start + 1) * chunks;
        let (mut scores, mut change) = (vec![[0.0; WIDTH]; chunks], vec![[0.0; WIDTH]; chunks]);
        let (features, step) = (&problem.features, problem.vector_scale.powi(2));
        let (mut work, vector_work) = (0, self.vector_weights.len() / WIDTH);
        let mut goes_on = |row: &[Entry]| {
            work += (row.len() + 10) * chunks + vector_work;
            work < POLL_WORK || (std::mem::take(&mut work) > 0 && poll())
        };

        for row in 0..groups.len() {
            features.prefetch_vector(groups[(row + 2).min(groups.len() - 1)].row);
            let group = &mut groups[row];
            let vector = features.vector(group.row);
            group.curvature += group.strength * step * dense::dot(simd, vector, vector);
            let residual = &mut duals[place(group)];
            if residual.as_flattened().iter().any(|&value| value != 0.0) {
                for (change, residual) in change.iter_mut().zip(&*residual) {
                    *change = by_lane(|i| group.strength * residual[i]);
                }
                rows::add(simd, &mut self.weights, rows.get(row), &change);
                rows::add_vector(&mut self.vector_weights, vector, step, &change);
                if !goes_on(rows.get(row)) {
                    return false;
                }
            }
            problem.reflect(group, residual);
            residual.as_flattened_mut().iter_mut().for_each(|q| *q = q.max(0.0));
        }

        let weight = groups.iter().map(|group| group.weight).sum::<f64>().max(f64::MIN_POSITIVE);
        let (mut order, mut rng) = (Vec::from_iter(0..groups.len()), fastrand::Rng::with_seed(0));
        for _ in 0..problem.most_steps.div_ceil(groups.len().max(1)) {
            for end in (1..order.len()).rev() {
                order.swap(end, rng.u32(..=end as u32) as usize);
            }
            let mut total = 0.0;
            for (turn, &row) in order.iter().enumerate() {
                let upcoming = |ahead: usize| order.get(turn + ahead).copied().unwrap_or(row);
                simd::prefetch(&groups[upcoming(5)]);
                rows.prefetch_start(upcoming(5));
                simd::prefetch(&duals[place(&groups[upcoming(2)]).start]);
                super::prefetch(rows.get(upcoming(2)));
                features.prefetch_vector(groups[upcoming(2)].row);

                let (group, entries) = (&groups[row], rows.get(row));
                let (q, vector) = (&mut duals[place(group)], features.vector(group.row));
                rows::score(simd, &self.weights, entries, &mut scores);
                dense::add_scores(simd, &self.vector_weights, vector, scores.as_flattened_mut());
                scores.as_flattened_mut()[outputs..].fill(f32::NEG_INFINITY);
                dual::softmax(simd, &mut scores);
                let gap = dual::gap(simd, &scores, q);
                total += group.weight * f64::from(gap);
                if gap > SETTLED * problem.tolerance {
                    dual::step(simd, &scores, q, group.curvature, group.strength, &mut change);
                    rows::add(simd, &mut self.weights, entries, &change);
                    rows::add_vector(&mut self.vector_weights, vector, step, &change);
                }
                if !goes_on(entries) {
                    return false;
                }
            }
            (self.epochs, self.gap) = (self.epochs + 1, total / weight);
            if self.gap <= f64::from(problem.tolerance) {
                break;
            }
        }
        groups.iter().for_each(|group| problem.reflect(group, &mut duals[place(group)]));
        true
    }
}

/// How many outputs have had a feature, or 1 if none has.
#[inline(always)]
fn sharers(seen: &[u8]) -> f32 {
    seen.iter().map(|bits| bits.count_ones()).sum::<u32>().max(1) as f32
}

fn square_length(row: &[Entry]) -> f32 {
    let (fours, rest) = row.as_chunks::<4>();
    let square = |entries: &[Entry]| entries.iter().map(|e| e.value * e.value).sum::<f32>();
    fours.iter().map(|four| square(four)).sum::<f32>() + square(rest)
}
