//! A proven limit on what any K picks can save, by Lagrangian relaxation.
//!
//! Split a shared node's reward z into a *prepaid* part λ, granted whatever the
//! picks, and z − λ, paid at every covered piece. With h pieces covered, that
//! pays λ + h·(z − λ), and the true loss pays z·min(h, 1), which is no more. But
//! the relaxed problem is a tree, so K-H finds its optimum exactly. Every λ
//! between 0 and z thus gives an upper bound, and a few subgradient steps look
//! for a low one.

use super::board::{Board, Game};
use crate::decode::float::Real;

/// The most relaxations to solve for one row.
const ROUNDS: usize = 3;

#[derive(Default)]
pub struct Memory {
    prepaid: Vec<f64>,
}

impl Memory {
    /// Bounds how much more than `saved` any `count` picks can save. `greedy` is
    /// `start` after the picks that saved it.
    pub fn gap<T: Real>(
        &mut self,
        game: Game<'_, T>,
        start: &Board,
        greedy: &Board,
        relaxed: &mut Board,
        count: usize,
        saved: f64,
    ) -> f64 {
        if count < 2 {
            return 0.0;
        }
        let full = start.shared_rewards();
        // With this split the greedy picks are paid exactly what they save.
        self.prepaid.clear();
        self.prepaid
            .extend(full.iter().zip(greedy.hits()).map(|(&z, &h)| if h > 1 { z } else { 0.0 }));

        let mut gap = f64::INFINITY;
        for _ in 0..ROUNDS {
            relaxed.copy_from(start);
            let mut excess = -saved;
            for (node, &prepaid) in self.prepaid.iter().enumerate().filter(|(_, l)| **l > 0.0) {
                relaxed.set_reward(game, node as u32, full[node] - prepaid);
                excess += prepaid;
            }
            for _ in 0..count {
                excess += relaxed.pick(game, relaxed.best_leaf(game, None), false);
            }
            // The two totals were summed in different orders.
            if excess <= 2.0 * T::EPSILON * saved {
                return 0.0;
            }
            gap = gap.min(excess);

            // Prepay more where pieces were paid twice, and less where none was
            // reached, by the step that would close the gap.
            let slope = |node: usize, prepaid: f64| match relaxed.hits()[node] {
                0 if prepaid > 0.0 => -1.0,
                hits @ 2.. if prepaid < full[node] => f64::from(hits - 1),
                _ => 0.0,
            };
            let slopes =
                self.prepaid.iter().enumerate().map(|(node, &prepaid)| slope(node, prepaid));
            let norm: f64 = slopes.map(|slope| slope * slope).sum();
            if norm == 0.0 {
                break;
            }
            for (node, prepaid) in self.prepaid.iter_mut().enumerate() {
                *prepaid =
                    (*prepaid + slope(node, *prepaid) * excess / norm).clamp(0.0, full[node]);
            }
        }
        gap
    }
}
