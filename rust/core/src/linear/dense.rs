//! Products with an embedding, which has a value in every column.
//!
//! Its weights lie output by output, not feature by feature: a node with three children
//! then takes three passes over the vector, with no lane wasted on padding.

use safetensors::Dtype;

use super::Weight;
use crate::format::{File, Half, Result, ensure, make_room};
use crate::simd::{self, Simd, SimdBase, WIDTH};

/// Sums that grow side by side, so that an addition need not wait for the one before.
const SUMS: usize = 4;

/// Reads a model's `len` weights of an embedding.
pub fn read(file: &File<'_>, len: usize) -> Result<Vec<f32>> {
    fn read_as<T: Weight>(file: &File<'_>, len: usize) -> Result<Vec<f32>> {
        let weights = file.sized::<T>("encoder.weights", len)?.into_iter().map(T::into);
        make_room(len, size_of::<f32>() + size_of::<T>())?;
        let finite = weights.clone().all(|weight: f64| weight.abs() < T::BEYOND);
        ensure!(finite, "'encoder.weights' is not all finite");
        Ok(weights.map(|weight| weight as f32).collect())
    }
    match file.dtype("encoder.weights") {
        _ if len == 0 => Ok(vec![]),
        Some(Dtype::F16) => read_as::<Half>(file, len),
        _ => read_as::<f32>(file, len),
    }
}

/// The dot product of two slices of one length, summed in a fixed order.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<WIDTH>(), b.as_chunks::<WIDTH>());
    let ((a, a_chunks), (b, b_chunks)) = (a.as_chunks::<SUMS>(), b.as_chunks::<SUMS>());
    let mut sums = [simd::splat(simd, 0.0_f32); SUMS];
    for (a, b) in a.iter().zip(b) {
        for at in 0..SUMS {
            sums[at] += simd::load(simd, &a[at]) * simd::load(simd, &b[at]);
        }
    }
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        sums[0] += simd::load(simd, a) * simd::load(simd, b);
    }
    let whole = simd::sum(simd, &[((sums[0] + sums[1]) + (sums[2] + sums[3])).to_array()]);
    a_rest.iter().zip(b_rest).fold(whole, |sum, (a, b)| sum + a * b)
}

/// Adds to each score the product of `vector` and that output's `weights`.
#[inline(always)]
pub fn add_scores<S: Simd, T: simd::Float>(
    simd: S,
    weights: &[f32],
    vector: &[f32],
    scores: &mut [T],
) {
    if !vector.is_empty() {
        for (score, weights) in scores.iter_mut().zip(weights.chunks_exact(vector.len())) {
            *score += T::narrow(dot(simd, weights, vector).into());
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::simd::{dispatch, every_way};

    #[test]
    fn a_dot_product_of_any_length_is_the_plain_sum() {
        for len in 0..100 {
            let a = Vec::from_iter((0..len).map(|i| (i % 7 - 3) as f32));
            let b = Vec::from_iter((0..len).map(|i| (i + 1) as f32));
            let expected: f32 = a.iter().zip(&b).map(|(a, b)| a * b).sum();
            assert_eq!(every_way(|| dispatch!(simd => super::dot(simd, &a, &b))), expected);
        }
    }
}
