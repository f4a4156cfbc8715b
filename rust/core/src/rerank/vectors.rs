//! A row's vector, and its products with the classes' examples.

use fearless_simd::prelude::*;
use fearless_simd::{i8x32, i16x16, i32x8, u8x32};

use crate::features::{Feature, Row};
use crate::linear::train::FeatureRows;
use crate::simd::{self, Chunk, WIDTH, dispatch};

/// How many signs a term gets.
pub const SKETCH_SIZE: usize = 256;
/// The signs that one hash gives, in chunks.
const BAND: usize = 8;
/// The bytes of an example that are multiplied at once.
pub const RUN: usize = 32;
/// The largest number in a quantised row. Its products with 8,192 bytes sum within an `i32`.
const LEVELS: f32 = 2047.0;

/// The signs that each byte stands for.
static SIGNS: [Chunk<f32>; 256] = {
    let (mut signs, mut at) = ([[1.0; WIDTH]; 256], 0);
    while at < 256 * WIDTH {
        if (at / WIDTH) >> (at % WIDTH) & 1 == 1 {
            signs[at / WIDTH][at % WIDTH] = -1.0;
        }
        at += 1;
    }
    signs
};

/// SplitMix64's output number `state`.
#[inline(always)]
fn mix(state: u64) -> u64 {
    let x = state.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// Sums the `terms`' random signs by their values. The dot product of two such sketches
/// estimates that of the terms, times [`SKETCH_SIZE`].
#[inline(always)]
fn sketch<S: Simd>(simd: S, terms: impl Iterator<Item = (u32, f32)> + Clone, out: &mut [f32]) {
    let bands = out.as_chunks_mut::<WIDTH>().0.as_chunks_mut::<BAND>().0;
    for (number, band) in (1..).zip(bands) {
        let mut sums = [simd::splat(simd, 0.0_f32); BAND];
        for (index, value) in terms.clone() {
            let bytes = mix(4 * u64::from(index) + number).to_le_bytes();
            for at in 0..BAND {
                sums[at] += simd::load(simd, &SIGNS[bytes[at] as usize]) * value;
            }
        }
        for at in 0..BAND {
            band[at] = sums[at].to_array();
        }
    }
}

/// Writes the sketch of the first `terms` columns of each row, for training.
pub fn sketch_rows(rows: &FeatureRows<'_>, terms: u32, out: &mut [f32]) {
    dispatch!(simd => for (row, out) in (0..).zip(out.chunks_exact_mut(SKETCH_SIZE)) {
        let (columns, values) = rows.row(row);
        let entries = columns.iter().zip(values).map(|(&column, &value)| (column as u32, value));
        sketch(simd, entries.filter(|&(column, _)| column < terms), out);
    });
}

/// A row's vector. Its buffers serve row after row.
#[derive(Default)]
pub struct Query {
    pub vector: Vec<f32>,
    /// The same in integers, whose sums are quick and alike on every processor, padded with zeros,
    levels: Vec<[i16; RUN]>,
    /// and what one of those is worth.
    unit: f32,
}

impl Query {
    /// Takes the sketch of the row's first `terms` features.
    #[inline(always)]
    pub fn of_terms<S: Simd>(&mut self, simd: S, row: Row<'_>, terms: u32) {
        let features = &row.features[..row.features.partition_point(|f| f.index < terms)];
        self.vector.resize(SKETCH_SIZE, 0.0);
        let entries = features.iter().map(|&Feature { index, value }| (index, value as f32));
        sketch(simd, entries, &mut self.vector);
    }

    /// Takes the row's embedding, or zeros.
    #[inline(always)]
    pub fn of_embedding(&mut self, row: Row<'_>, size: usize) {
        self.vector.clear();
        self.vector.extend_from_slice(row.embedding);
        self.vector.resize(size, 0.0);
    }

    /// Rounds the vector to integers, after dividing it by `length` or else by its own.
    #[inline(always)]
    pub fn quantise<S: Simd>(&mut self, simd: S, length: Option<f32>) {
        let own = || crate::linear::dot(simd, &self.vector, &self.vector).sqrt();
        let length = length.unwrap_or_else(own);
        let largest = self.vector.iter().fold(0, |largest, x| x.abs().to_bits().max(largest));
        let largest = f32::from_bits(largest).max(1e-12);
        self.unit = largest / LEVELS / length.max(1e-12);
        self.levels.clear();
        self.levels.resize(self.vector.len().div_ceil(RUN), [0; RUN]);
        let factor = LEVELS / largest;
        for (level, x) in self.levels.as_flattened_mut().iter_mut().zip(&self.vector) {
            // Adding this leaves the nearest integer in the low bits.
            *level = (x * factor + 12_582_912.0).to_bits() as i16;
        }
    }

    /// Sets `out` to the products with as many examples as there are `scales`.
    #[inline(always)]
    pub fn products<S: Simd>(&self, simd: S, examples: &[u8], scales: &[f32], out: &mut [f32]) {
        let size = self.levels.len() * RUN;
        for (at, (scale, out)) in scales.iter().zip(out).enumerate() {
            let (example, _) = examples[at * size..][..size].as_chunks::<RUN>();
            let [mut even, mut odd] = [i32x8::splat(simd, 0); 2];
            for (bytes, levels) in example.iter().zip(&self.levels) {
                let (low, high) = u8x32::load_array_ref(simd, bytes).bitcast::<i8x32<S>>().widen();
                even += low.pairwise_dot_product(i16x16::from_slice(simd, &levels[..RUN / 2]));
                odd += high.pairwise_dot_product(i16x16::from_slice(simd, &levels[RUN / 2..]));
            }
            *out = (even + odd).reduce_sum() as f32 * scale * self.unit;
        }
    }
}
