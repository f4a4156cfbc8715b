//! A node's rows in terms of its own columns, and their products with its weights.

use std::cell::Cell;

use crate::simd::{self, Simd, SimdBase, Vector};

type Chunk = simd::Chunk<f32>;

/// The chunks of outputs that are summed together, in registers.
const BAND: usize = 4;

/// A feature, by where its line of weights starts.
#[derive(Clone, Copy)]
pub struct Entry {
    pub line: u32,
    pub value: f32,
}

/// Rows of entries. Each ends in the constant.
pub struct NodeRows {
    starts: Vec<usize>,
    entries: Vec<Entry>,
}

/// A matrix in compressed sparse row form, with no column twice in a row, and then
/// the columns of an embedding.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the fields are those of Csr")]
pub struct FeatureRows<'a> {
    pub width: usize,
    pub starts: &'a [i64],
    pub columns: &'a [i32],
    pub values: &'a [f32],
    /// The embedding's size, which may be 0,
    pub vector_size: usize,
    /// and that many numbers for each row.
    pub vectors: &'a [f32],
}

impl FeatureRows<'_> {
    #[inline(always)]
    pub(super) fn vector(&self, row: u32) -> &[f32] {
        &self.vectors[row as usize * self.vector_size..][..self.vector_size]
    }

    /// Starts to load all of a row's vector. Rows come in no order that a processor could guess.
    #[inline(always)]
    pub(super) fn prefetch_vector(&self, row: u32) {
        let lines = self.vector(row).chunks(simd::CACHE_LINE / size_of::<f32>());
        lines.for_each(|line| simd::prefetch(line.as_ptr()));
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: u32) -> (&[i32], &[f32]) {
        let entries = self.starts[row as usize] as usize..self.starts[row as usize + 1] as usize;
        (&self.columns[entries.clone()], &self.values[entries])
    }

    /// The columns that `rows` use, as they first appear. Past `most`, the rarest are left out.
    pub fn used_columns(&self, rows: &[u32], most: usize) -> Vec<u32> {
        let (mut counts, mut used, mut len) = (zeros(self.width), vec![], 0);
        for &row in rows {
            let (columns, _) = self.row(row);
            used.resize(used.len().max(len + columns.len()), 0);
            for &column in columns {
                used[len] = column as u32;
                len += usize::from(counts[column as usize] == 0);
                counts[column as usize] += 1;
            }
        }
        used.truncate(len);
        if len > most {
            used.select_nth_unstable_by_key(most, |&c| (u32::MAX - counts[c as usize], c));
        }
        give_back(counts, &used);
        used.truncate(most);
        used
    }
}

thread_local! {
    /// A zero for each column. A small node touches few, so they are not made anew.
    static ZEROS: Cell<Vec<u32>> = Cell::default();
}

fn zeros(width: usize) -> Vec<u32> {
    let mut zeros = ZEROS.take();
    zeros.resize(zeros.len().max(width), 0);
    zeros
}

fn give_back(mut numbers: Vec<u32>, changed: &[u32]) {
    changed.iter().for_each(|&column| numbers[column as usize] = 0);
    ZEROS.set(numbers);
}

impl NodeRows {
    /// `rows` of `features`, for weights with a line of `chunks` for the constant and then one
    /// for each of `columns`.
    pub fn new(
        features: &FeatureRows<'_>,
        rows: &[u32],
        columns: &[u32],
        chunks: u32,
        constant: f32,
    ) -> Self {
        let (mut lines, constant) = (zeros(features.width), Entry { line: 0, value: constant });
        (1..).zip(columns).for_each(|(place, &column)| lines[column as usize] = place * chunks);
        let most: usize = rows.iter().map(|&row| features.row(row).0.len() + 1).sum();
        let (mut starts, mut entries, mut len) = (vec![0], Vec::with_capacity(most), 0);
        for &row in rows {
            let (own, values) = features.row(row);
            entries.resize(entries.len().max(len + own.len() + 1), constant);
            let room = &mut entries[..];
            // Whether the node reads a column is unpredictable, so do not branch on it.
            for (&column, &value) in own.iter().zip(values) {
                let line = lines[column as usize];
                room[len] = Entry { line, value };
                len += usize::from(line > 0);
            }
            room[len] = constant;
            len += 1;
            starts.push(len);
        }
        give_back(lines, columns);
        Self { starts, entries }
    }

    #[inline(always)]
    pub fn prefetch_start(&self, row: usize) {
        simd::prefetch(&self.starts[row]);
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &[Entry] {
        &self.entries[self.starts[row]..self.starts[row + 1]]
    }
}

/// Sets `scores` to Wᵀx.
#[inline(always)]
pub fn score<S: Simd>(simd: S, weights: &[Chunk], row: &[Entry], scores: &mut [Chunk]) {
    for (first, band) in (0..).step_by(BAND).zip(scores.chunks_mut(BAND)) {
        let weights = &weights[first..];
        match band.len() {
            1 => score_band::<S, 1>(simd, weights, row, band),
            2 => score_band::<S, 2>(simd, weights, row, band),
            3 => score_band::<S, 3>(simd, weights, row, band),
            _ => score_band::<S, BAND>(simd, weights, row, band),
        }
    }
}

/// Adds x·`change`ᵀ to W.
#[inline(always)]
pub fn add<S: Simd>(simd: S, weights: &mut [Chunk], row: &[Entry], change: &[Chunk]) {
    for (first, band) in (0..).step_by(BAND).zip(change.chunks(BAND)) {
        let weights = &mut weights[first..];
        match band.len() {
            1 => add_band::<S, 1>(simd, weights, row, band),
            2 => add_band::<S, 2>(simd, weights, row, band),
            3 => add_band::<S, 3>(simd, weights, row, band),
            _ => add_band::<S, BAND>(simd, weights, row, band),
        }
    }
}

/// Adds `vector`·(`step`·`change`)ᵀ to the embedding's weights, which lie output by output.
#[inline(always)]
pub fn add_vector(weights: &mut [f32], vector: &[f32], step: f32, change: &[Chunk]) {
    if !vector.is_empty() {
        for (weights, &change) in weights.chunks_exact_mut(vector.len()).zip(change.as_flattened())
        {
            if change != 0.0 {
                let change = step * change;
                weights.iter_mut().zip(vector).for_each(|(weight, x)| *weight += change * x);
            }
        }
    }
}

#[inline(always)]
fn score_band<S: Simd, const N: usize>(
    simd: S,
    weights: &[Chunk],
    row: &[Entry],
    scores: &mut [Chunk],
) {
    // Two sums for each chunk, so that an addition need not wait for the one before.
    let [mut even, mut odd] = [[simd::splat(simd, 0.0_f32); N]; 2];
    let (pairs, rest) = row.as_chunks::<2>();
    for pair in pairs {
        add_line(simd, weights, pair[0], &mut even);
        add_line(simd, weights, pair[1], &mut odd);
    }
    for &entry in rest {
        add_line(simd, weights, entry, &mut even);
    }
    for at in 0..N {
        scores[at] = (even[at] + odd[at]).to_array();
    }
}

#[inline(always)]
fn add_line<S: Simd, const N: usize>(
    simd: S,
    weights: &[Chunk],
    entry: Entry,
    sums: &mut [Vector<f32, S>; N],
) {
    let line = &weights[entry.line as usize..entry.line as usize + N];
    for at in 0..N {
        sums[at] += simd::load(simd, &line[at]) * entry.value;
    }
}

#[inline(always)]
fn add_band<S: Simd, const N: usize>(
    simd: S,
    weights: &mut [Chunk],
    row: &[Entry],
    change: &[Chunk],
) {
    let change: [Chunk; N] = change.try_into().expect("a band of N chunks");
    for entry in row {
        for (line, change) in
            weights[entry.line as usize..entry.line as usize + N].iter_mut().zip(&change)
        {
            *line = (simd::load(simd, line) + simd::load(simd, change) * entry.value).to_array();
        }
    }
}
