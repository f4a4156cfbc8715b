//! One row's step: from its scores to its new q.

use crate::simd::{self, Lanes, Simd, SimdBase, Vector, by_lane};

type Chunk = simd::Chunk<f32>;

#[inline(always)]
pub fn softmax<S: Simd>(simd: S, scores: &mut [Chunk]) {
    // Smaller shares change nothing, and their squares would be subnormal and slow.
    let (top, floor) = (simd::max(simd, scores), simd::splat(simd, -30.0_f32));
    for chunk in &mut *scores {
        let below = simd::load(simd, chunk) - top;
        let share = simd::exp::<f32, S>(below.larger(floor));
        *chunk = below.if_above(floor, share, floor.filled(0.0)).to_array();
    }
    let factor = 1.0 / simd::sum(simd, scores);
    scores.iter_mut().for_each(|chunk| *chunk = by_lane(|i| chunk[i] * factor));
}

/// ½ Σ (p − q)² / max(p, q), which is near a row's share of the duality gap.
#[inline(always)]
pub fn gap<S: Simd>(simd: S, p: &[Chunk], q: &[Chunk]) -> f32 {
    let (mut sums, least) = (simd::splat(simd, 0.0_f32), simd::splat(simd, 1e-15_f32));
    for (p, q) in p.iter().zip(q) {
        let (p, q) = (simd::load(simd, p), simd::load(simd, q));
        sums += (p - q) * (p - q) / p.larger(q).larger(least);
    }
    0.5 * total(simd, sums)
}

/// Moves `q` towards `p` by a diagonal Newton step that keeps its sum, and sets `change`
/// to what W gains for each unit of a feature. `curvature` is Cᵢ·‖x‖².
///
/// The entropy's curvature is taken midway between p and q. At p alone, steps diverge.
#[inline(always)]
pub fn step<S: Simd>(
    simd: S,
    p: &[Chunk],
    q: &mut [Chunk],
    curvature: f32,
    strength: f32,
    change: &mut [Chunk],
) {
    let zero = simd::splat(simd, 0.0_f32);
    let (mut excess, mut room) = (zero, zero);
    for ((p, q), rate) in p.iter().zip(&*q).zip(&mut *change) {
        let (p, q) = (simd::load(simd, p), simd::load(simd, q));
        let damping = zero.filled(1.0) / ((p + q) * (0.5 * curvature) + 1.0);
        (excess, room) = (excess + (p - q) * damping, room + (p + q) * damping);
        *rate = damping.to_array();
    }
    let (shift, mut sums) = (-total(simd, excess) / total(simd, room), zero);
    for ((p, q), moved) in p.iter().zip(&*q).zip(&mut *change) {
        let (p, q) = (simd::load(simd, p), simd::load(simd, q));
        let next = q + simd::load(simd, moved) * (p - q + (p + q) * shift);
        let next = next.if_above(zero.filled(1e-15), next, zero);
        (sums, *moved) = (sums + next, next.to_array());
    }
    let factor = 1.0 / total(simd, sums);
    for (q, change) in q.iter_mut().zip(change) {
        let next = simd::load(simd, change) * factor;
        (*change, *q) = (((simd::load(simd, q) - next) * strength).to_array(), next.to_array());
    }
}

#[inline(always)]
fn total<S: Simd>(simd: S, sums: Vector<f32, S>) -> f32 {
    simd::sum(simd, &[sums.to_array()])
}
