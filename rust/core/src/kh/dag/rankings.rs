//! Each subtree's own K-H ranking in one row, worked out only as far as it is read.

use super::overlap::{Overlap, Problem};
use crate::kh::select::{Champions, Frontier, Walk};
use crate::simd::Real;

const UNOPENED: u32 = u32::MAX;

#[derive(Default)]
struct Ranking<T> {
    frontier: Frontier,
    /// Leaves with their scores within the subtree, best first.
    ranked: Vec<(usize, T)>,
}

#[derive(Default)]
pub struct Rankings<T> {
    /// Each node's place in `pool`, of which the first `open` are in use.
    places: Vec<u32>,
    pool: Vec<Ranking<T>>,
    open: usize,
    champions: Champions,
}

impl<T: Real> Rankings<T> {
    /// Forgets the last row.
    pub fn reset(&mut self, overlap: &Overlap) {
        self.places.clear();
        self.places.resize(overlap.nodes.len(), UNOPENED);
        self.open = 0;
        self.champions.clear();
    }

    /// The leaf of rank `rank` in the subtree of `node`, which must have so many.
    #[inline]
    pub fn get(
        &mut self,
        problem: Problem<'_, T>,
        lane: usize,
        node: usize,
        rank: u32,
    ) -> (usize, T) {
        if self.places[node] == UNOPENED {
            if self.open == self.pool.len() {
                self.pool.push(Ranking::default());
            }
            let ranking = &mut self.pool[self.open];
            ranking.frontier.start(problem.overlap.nodes[node].subtree, problem.request);
            ranking.ranked.clear();
            self.places[node] = self.open as u32;
            self.open += 1;
        }
        let Ranking { frontier, ranked } = &mut self.pool[self.places[node] as usize];
        let tree = problem.tree.ranked_by(problem.request.method);
        let mut walk =
            Walk { tree, scored: problem.rows[lane], frontier, champions: &mut self.champions };
        while ranked.len() <= rank as usize {
            ranked.push(walk.next().expect("the subtree has so many classes"));
        }
        ranked[rank as usize]
    }
}
