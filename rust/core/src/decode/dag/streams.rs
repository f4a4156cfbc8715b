//! Each bundle's own K-H ranking in one row, worked out only as far as it is read.

use super::{Block, Trunk};
use crate::Method;
use crate::decode::float::Real;
use crate::decode::search::{Frontier, Search};
use crate::decode::ties::Champions;

const UNOPENED: u32 = u32::MAX;

#[derive(Default)]
struct Stream<T> {
    frontier: Frontier,
    /// Leaves with their scores within the bundle, best first.
    ranked: Vec<(usize, T)>,
}

#[derive(Default)]
pub struct Streams<T> {
    /// Each joint's place in `pool`, of which the first `open` are in use.
    places: Vec<u32>,
    pool: Vec<Stream<T>>,
    open: usize,
    champions: Champions,
}

impl<T: Real> Streams<T> {
    /// Forgets the last row.
    pub fn reset(&mut self, trunk: &Trunk) {
        self.places.clear();
        self.places.resize(trunk.joints.len(), UNOPENED);
        self.open = 0;
        self.champions.clear();
    }

    /// The leaf of rank `rank` in the bundle of `joint`, which must have so many.
    #[inline]
    pub fn get(&mut self, block: Block<'_, T>, lane: usize, joint: usize, rank: u32) -> (usize, T) {
        if self.places[joint] == UNOPENED {
            if self.open == self.pool.len() {
                self.pool.push(Stream::default());
            }
            let stream = &mut self.pool[self.open];
            let inherit = block.options.method == Method::HOnly;
            stream.frontier.start(block.trunk.joints[joint].bundle, block.k, inherit);
            stream.ranked.clear();
            self.places[joint] = self.open as u32;
            self.open += 1;
        }
        let Stream { frontier, ranked } = &mut self.pool[self.places[joint] as usize];
        let (plan, swept, champions) = (block.ranking, block.rows[lane], &mut self.champions);
        let mut search = Search { plan, swept, frontier, champions };
        while ranked.len() <= rank as usize {
            ranked.push(search.next());
        }
        ranked[rank as usize]
    }
}
