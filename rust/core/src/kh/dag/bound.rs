//! A proven limit on what any K picks can save, by Lagrangian relaxation.
//!
//! Split a term's reward z into a *prepaid* part λ, granted whatever the picks,
//! and z − λ, paid at every covered piece. With h pieces covered that pays
//! λ + h·(z − λ), and the true loss pays z·min(h, 1), which is no more. But the
//! relaxed problem is a tree, where greedy picks are optimal. So every λ from 0
//! to z gives an upper bound, and subgradient steps look for a low one.

use super::coverage::{Coverage, reset};
use super::overlap::Problem;
use super::rankings::Rankings;
use crate::picks::Pick;
use crate::simd::{Chunk, Real, Simd, WIDTH, by_lane};

/// The most relaxations to solve for one row.
const ROUNDS: usize = 8;
/// From the third round on, a gap below this share of the savings is left as it is.
const GOOD_ENOUGH: f64 = 0.03;
/// Overshooting the step that would close the gap converges faster.
const OVERSHOOT: f64 = 1.5;

#[derive(Default)]
pub struct Relaxation<T> {
    /// Each term's z − λ.
    offers: Vec<Chunk<T>>,
    /// How many of each term's pieces the relaxed picks cover.
    hits: Vec<Chunk<u32>>,
}

impl<T: Real> Relaxation<T> {
    /// Bounds how much more than each row's `picks` as many others can save. `full` has
    /// each term's reward, and `unpaid` what the picks leave of it.
    #[inline(always)]
    pub fn gaps<S: Simd>(
        &mut self,
        simd: S,
        problem: Problem<'_, T>,
        (coverage, rankings): (&mut Coverage<T>, &mut Chunk<Rankings<T>>),
        picks: &Chunk<Vec<Pick>>,
        (full, unpaid): (&[Chunk<T>], &[Chunk<T>]),
    ) -> Chunk<f64> {
        let Self { offers, hits } = self;
        let (overlap, rows) = (problem.overlap, problem.rows.len());
        let scales = by_lane(|i| problem.rows[i.min(rows - 1)].scale(problem.tree));
        let split = overlap.split_terms;
        let saved: Chunk<f64> =
            by_lane(|i| picks[i].iter().map(|pick| pick.reward).sum::<f64>() / scales[i]);
        // One greedy pick is optimal.
        let mut gaps =
            by_lane(|i| if i < rows && picks[i].len() > 1 { f64::INFINITY } else { 0.0 });

        // First prepay what the greedy picks cover, which pays them just what they save.
        full.clone_into(offers);
        offers[..split].copy_from_slice(&unpaid[..split]);
        for round in 1..=ROUNDS {
            let enough = if round > 2 { GOOD_ENOUGH } else { 0.0 };
            let counts = by_lane(|i| if gaps[i] > enough * saved[i] { picks[i].len() } else { 0 });
            let Some(steps @ 1..) = counts.into_iter().max() else { break };
            let mut excess = saved.map(|saved| -saved);
            for (full, offer) in full.iter().zip(&offers[..split]) {
                excess = by_lane(|i| excess[i] + (full[i].into() - offer[i].into()));
            }

            coverage.restart();
            coverage.offer(overlap, offers);
            reset(hits, full.len(), [0; WIDTH]);
            for step in 0..steps {
                let leaders = coverage.leaders(simd, overlap);
                for lane in (0..rows).filter(|&lane| step < counts[lane]) {
                    let node = leaders.any_winner(lane);
                    excess[lane] += leaders.best[lane].into();
                    coverage.take(problem, lane, &mut rankings[lane], node);
                    coverage.withdraw(overlap, lane, node);
                    coverage.cover(overlap, lane, node, |term| hits[term][lane] += 1);
                }
            }

            for lane in (0..rows).filter(|&lane| counts[lane] > 0) {
                // The two totals were summed in different orders.
                let proven = excess[lane] <= 4.0 * T::EPSILON * saved[lane];
                gaps[lane] = if proven { 0.0 } else { gaps[lane].min(excess[lane]) };
                if !proven && round < ROUNDS {
                    descend(&mut offers[..split], full, hits, lane, excess[lane]);
                }
            }
        }
        by_lane(|i| gaps[i] * scales[i])
    }
}

/// Offers less where a term was paid twice, and more where it was not reached,
/// each in proportion to its reward.
fn descend<T: Real>(
    offers: &mut [Chunk<T>],
    full: &[Chunk<T>],
    hits: &[Chunk<u32>],
    lane: usize,
    excess: f64,
) {
    let slope = |term: usize, offer: T| match hits[term][lane] {
        0 if offer < full[term][lane] => -1.0,
        hits @ 2.. if offer > T::ZERO => f64::from(hits - 1),
        _ => 0.0,
    };
    let squares =
        offers.iter().enumerate().map(|(t, o)| slope(t, o[lane]).powi(2) * full[t][lane].into());
    let norm: f64 = squares.sum();
    for (term, offer) in offers.iter_mut().map(|offer| &mut offer[lane]).enumerate() {
        let (slope, most) = (slope(term, *offer), full[term][lane].into());
        if slope != 0.0 {
            let step = OVERSHOOT * excess * slope * (most / norm);
            *offer = T::narrow(((*offer).into() - step).clamp(0.0, most));
        }
    }
}
