//! What the picks so far leave of the overlap's rewards, for one row per lane.

use super::overlap::{Overlap, Problem};
use super::rankings::Rankings;
use crate::picks::tie_key;
use crate::simd::{Chunk, Lanes, Real, Simd, SimdBase, WIDTH, by_lane, load, splat};

/// Each vector has an entry per node of the overlap.
#[derive(Default)]
pub struct Coverage<T> {
    /// The best score in the node's subtree before any pick: -∞ with no subtree.
    first: Vec<Chunk<T>>,
    /// The best score that is left in it, after `taken` picks.
    next: Vec<Chunk<T>>,
    taken: Vec<Chunk<u32>>,
    /// What a pick at or under the node collects there.
    offered: Vec<Chunk<T>>,
    /// The sum of `offered` from the root down, with a 0 above the root.
    path: Vec<Chunk<T>>,
    /// One bit per lane.
    covered: Vec<u8>,
}

/// The best node to pick from, in each lane.
pub struct Leaders<T> {
    pub best: Chunk<T>,
    second: Chunk<T>,
    nodes: Chunk<usize>,
}

impl<T: Real> Leaders<T> {
    /// The best node, unless several tie.
    pub fn winner(&self, lane: usize) -> Option<usize> {
        (self.best[lane] > self.second[lane]).then_some(self.nodes[lane])
    }

    /// One of the best nodes.
    pub fn any_winner(&self, lane: usize) -> usize {
        self.nodes[lane]
    }
}

#[inline(always)]
fn add<T: Real>(a: Chunk<T>, b: Chunk<T>) -> Chunk<T> {
    by_lane(|lane| a[lane] + b[lane])
}

pub fn reset<X: Clone>(vector: &mut Vec<X>, len: usize, value: X) {
    vector.clear();
    vector.resize(len, value);
}

impl<T: Real> Coverage<T> {
    /// Starts a block, and writes each term's w(v)·p(v) to `rewards`.
    pub fn set_up(&mut self, problem: Problem<'_, T>, rewards: &mut Vec<Chunk<T>>) {
        let (overlap, zero) = (problem.overlap, [T::ZERO; WIDTH]);
        // Until the first pick, `path` holds the nodes' probabilities.
        let probabilities = &mut self.path;
        reset(probabilities, overlap.nodes.len() + 1, zero);
        reset(&mut self.first, overlap.nodes.len(), [-T::INFINITY; WIDTH]);
        for (number, node) in overlap.nodes.iter().enumerate() {
            if node.classes > 0 {
                let (probability, best) = problem.rows[0].block_cell(node.subtree);
                (probabilities[number], self.first[number]) =
                    (add(probabilities[number], probability), best);
            }
            probabilities[node.parent as usize] =
                add(probabilities[node.parent as usize], probabilities[number]);
        }
        reset(rewards, overlap.weights.len(), zero);
        for &(term, node) in &overlap.pieces {
            rewards[term as usize] = add(rewards[term as usize], probabilities[node as usize]);
        }
        for (reward, &weight) in rewards.iter_mut().zip(&overlap.weights) {
            *reward = by_lane(|lane| reward[lane] * T::narrow(weight));
        }
        probabilities[overlap.nodes.len()] = zero;
        self.restart();
    }

    /// Takes every pick back.
    pub fn restart(&mut self) {
        self.next.clone_from(&self.first);
        reset(&mut self.taken, self.first.len(), [0; WIDTH]);
        reset(&mut self.covered, self.first.len(), 0);
    }

    /// Offers each term's reward at each of its pieces: nothing, if `rewards` is empty.
    #[inline(always)]
    pub fn offer(&mut self, overlap: &Overlap, rewards: &[Chunk<T>]) {
        reset(&mut self.offered, overlap.nodes.len(), [T::ZERO; WIDTH]);
        let offered = &mut self.offered[..];
        for &(term, node) in if rewards.is_empty() { &[][..] } else { &overlap.pieces } {
            offered[node as usize] = add(offered[node as usize], rewards[term as usize]);
        }
    }

    /// Finds the node whose next leaf collects the most.
    #[inline(always)]
    pub fn leaders<S: Simd>(&mut self, simd: S, overlap: &Overlap) -> Leaders<T> {
        let (count, path) = (overlap.nodes.len(), &mut self.path[..]);
        let (zero, mut best) = (splat(simd, T::ZERO), splat(simd, -T::INFINITY));
        // Places are counted in the floats from 1 up.
        let (mut second, mut winner, mut place) = (best, zero, splat(simd, T::ONE));
        let nodes = overlap.nodes.iter().zip(&self.offered).zip(&self.next);
        for (number, ((node, offered), next)) in nodes.enumerate().rev() {
            let above = load(simd, &path[node.parent as usize]) + load(simd, offered);
            path[number] = above.to_array();
            let score = above + load(simd, next);
            // Places rise, so a maximum keeps the latest leader, and sooner than a blend would.
            (winner, place) = (winner.larger(score.if_above(best, place, zero)), place.successor());
            (best, second) = (best.larger(score), second.larger(score.smaller(best)));
        }
        let places = winner.larger(splat(simd, T::ONE)).to_array();
        Leaders {
            best: best.to_array(),
            second: second.to_array(),
            nodes: by_lane(|lane| count - 1 - (places[lane].rank() - T::ONE.rank()) as usize),
        }
    }

    /// Decides between tied leaders as on a tree: by probability, then by column.
    #[cold]
    pub fn untie(
        &self,
        problem: Problem<'_, T>,
        lane: usize,
        rankings: &mut Rankings<T>,
        leaders: &Leaders<T>,
    ) -> usize {
        let score = |node: usize| self.path[node][lane] + self.next[node][lane];
        let tied = (0..self.next.len()).filter(|&node| score(node) == leaders.best[lane]);
        let key = |&node: &usize| {
            let (leaf, _) = rankings.get(problem, lane, node, self.taken[node][lane]);
            let column = problem.tree.columns()[leaf];
            tie_key(problem.rows[lane].value(column), column)
        };
        tied.max_by_key(key).expect("a tie")
    }

    /// Removes the next leaf of a node's subtree, and returns it with its score there.
    #[inline]
    pub fn take(
        &mut self,
        problem: Problem<'_, T>,
        lane: usize,
        rankings: &mut Rankings<T>,
        node: usize,
    ) -> (usize, T) {
        let rank = self.taken[node][lane];
        self.taken[node][lane] += 1;
        self.next[node][lane] = if rank + 1 < problem.overlap.nodes[node].classes {
            rankings.get(problem, lane, node, rank + 1).1
        } else {
            -T::INFINITY
        };
        rankings.get(problem, lane, node, rank)
    }

    /// Covers `node` and those above it, and shows `hit` each term that has a
    /// piece among the newly covered.
    #[inline]
    pub fn cover(
        &mut self,
        overlap: &Overlap,
        lane: usize,
        mut node: usize,
        mut hit: impl FnMut(usize),
    ) {
        while let Some(covered) = self.covered.get_mut(node).filter(|bits| **bits >> lane & 1 == 0)
        {
            *covered |= 1 << lane;
            overlap.terms.get(node as u32).iter().for_each(|&term| hit(term as usize));
            node = overlap.nodes[node].parent as usize;
        }
    }

    /// Ends the offers at `node` and above it.
    pub fn withdraw(&mut self, overlap: &Overlap, lane: usize, mut node: usize) {
        while self.covered.get(node).is_some_and(|bits| bits >> lane & 1 == 0) {
            self.offered[node][lane] = T::ZERO;
            node = overlap.nodes[node].parent as usize;
        }
    }
}
