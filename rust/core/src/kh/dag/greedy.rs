//! Picks, one after another, the class that adds the most to those before it.

use super::bound::Relaxation;
use super::coverage::Coverage;
use super::overlap::Problem;
use super::rankings::Rankings;
use crate::interrupt::Poll;
use crate::kh::select::Covered;
use crate::kh::totals::Totals;
use crate::picks::{Pick, Table};
use crate::simd::{Chunk, Real, Simd, WIDTH, by_lane, dispatch};
use crate::{Method, PicksMut, Request};

/// A step takes time in the whole overlap, so that one row with many picks can take seconds.
const POLLED_STEPS: usize = 16;

/// The greedy picks of one block. Its memory is reused for the next.
#[derive(Default)]
pub struct Greedy<T> {
    coverage: Coverage<T>,
    rankings: Chunk<Rankings<T>>,
    covered: Chunk<Covered>,
    picks: Chunk<Vec<Pick>>,
    /// Each term's reward w(v)·p(v), and what is left of it.
    full: Vec<Chunk<T>>,
    unpaid: Vec<Chunk<T>>,
    relaxation: Relaxation<T>,
}

impl<T: Real> Greedy<T> {
    /// Writes a block's picks to the rows of `out` from `first` on.
    pub fn select(
        &mut self,
        problem: Problem<'_, T>,
        totals: &Totals,
        out: &mut PicksMut<'_>,
        first: usize,
    ) {
        let Problem { tree, request, rows, .. } = problem;
        self.run(problem);
        let Self { coverage, rankings, picks, full, unpaid, relaxation, .. } = self;
        let gaps = (request.method == Method::Kh && !out.gaps.is_empty()).then(|| {
            dispatch!(simd => relaxation.gaps(simd, problem, (coverage, rankings), picks, (full, unpaid)))
        });
        let add = |sums: Chunk<f64>, term: &Chunk<T>| by_lane(|i| sums[i] + term[i].into());
        let overlap_loss = full.iter().fold([0.0; WIDTH], add);
        let losses = totals.loss_with_no_picks(rows);
        for (lane, &scored) in rows.iter().enumerate() {
            let (row, mut picks) = (first + lane, picks[lane].iter().copied());
            let loss = losses[lane] + overlap_loss[lane] * scored.scale(tree);
            out.fill(row, loss, request, || picks.next());
            if let Some(gaps) = gaps {
                out.gaps[row] = gaps[lane].min(out.expected_loss[row]);
            }
        }
    }

    /// Writes each pick's reward in its column, and 0 in the others.
    pub fn rewards(&mut self, problem: Problem<'_, T>, out: &mut Table<'_>, first: usize) {
        self.run(problem);
        for (row, picks) in (first..).zip(&self.picks[..problem.rows.len()]) {
            let rewards = out.row(row);
            rewards.fill(0.0);
            picks.iter().for_each(|pick| rewards[pick.column as usize] = pick.reward);
        }
    }

    /// Picks for every row, until the request is met or no class is left.
    fn run(&mut self, problem: Problem<'_, T>) {
        dispatch!(simd => self.run_with(simd, problem))
    }

    #[inline(always)]
    fn run_with<S: Simd>(&mut self, simd: S, problem: Problem<'_, T>) {
        let Problem { overlap, tree, rows, request: &Request { k, method, min_reward, .. } } =
            problem;
        let Self { coverage, rankings, covered, picks, full, unpaid, .. } = self;
        coverage.set_up(problem, full);
        unpaid.clone_from(full);
        for lane in 0..rows.len() {
            rankings[lane].reset(overlap);
            covered[lane].reset(tree.len());
            picks[lane].clear();
        }

        let mut poll = Poll::default();
        for step in 0..k {
            let interrupted = step % POLLED_STEPS == POLLED_STEPS - 1 && poll.check().is_err();
            if interrupted || picks[..rows.len()].iter().all(|picks| picks.len() < step) {
                break;
            }
            match method {
                Method::Kh => coverage.offer(overlap, unpaid),
                Method::HOnly if step == 0 => coverage.offer(overlap, full),
                Method::KOnly if step == 0 => coverage.offer(overlap, &[]),
                _ => {}
            }
            let leaders = coverage.leaders(simd, overlap);
            for (lane, &scored) in rows.iter().enumerate() {
                if picks[lane].len() < step || leaders.best[lane] == -T::INFINITY {
                    continue;
                }
                let rankings = &mut rankings[lane];
                let node = leaders
                    .winner(lane)
                    .unwrap_or_else(|| coverage.untie(problem, lane, rankings, &leaders));
                let (leaf, mut reward) = coverage.take(problem, lane, rankings, node);
                if method != Method::Kh {
                    reward = covered[lane].cover(tree.weighted(), scored, leaf);
                }
                let mut reward: f64 = reward.into();
                coverage.cover(overlap, lane, node, |term| {
                    reward += std::mem::take(&mut unpaid[term][lane]).into();
                });

                let pick = scored.pick(tree, tree.columns()[leaf], reward);
                picks[lane].extend((pick.reward >= min_reward).then_some(pick));
            }
        }
    }
}
