//! A scope in the lazy search.
//!
//! Only the models above a named node are partly allowed. They are opened first, and their
//! slots get the probability that the scope leaves there. Every model that is still closed is
//! then allowed whole or not at all, so its bound holds and the search goes on as ever.

use super::tree::{ModelTree, NONE};
use super::{Conditionals, Frame, LazySearch};
use crate::simd::{Simd, WIDTH};
use crate::{Result, Scope};

/// All under the lane is within the scope.
const WITHIN: u8 = 1;
/// The lane ends in an excluded class.
const EXCLUDED: u8 = 2;
/// A mark, shifted so far, says that a lane further down has it.
const BELOW: u8 = 2;

/// A scope as marks on a tree's lanes, for any number of rows.
pub struct Marks {
    /// In the order of the lanes, each of which is here once.
    lanes: Vec<(u32, u8)>,
    /// Whether `within` allows everything.
    everywhere: bool,
}

impl Marks {
    /// No scope.
    pub const ALL: Self = Self { lanes: vec![], everywhere: true };

    /// Takes time in the paths to the nodes that `scope` names.
    #[inline]
    pub fn new(tree: &ModelTree, scope: Scope<'_>) -> Result<Self> {
        let mut lanes = vec![];
        if !scope.is_all() {
            scope.check(tree.node_lanes.len(), tree.class_lanes.len())?;
            let within = scope.within.unwrap_or_default();
            lanes.reserve(WIDTH * (within.len() + scope.exclude.len()));
            let within = within.iter().map(|&node| (tree.node_lanes[node as usize], WITHIN));
            let excluded =
                scope.exclude.iter().map(|&at| (tree.class_lanes[at as usize], EXCLUDED));
            for (lane, mark) in within.chain(excluded).filter(|&(lane, _)| lane != NONE) {
                lanes.push((lane, mark));
                lanes.extend(tree.lanes_above(lane).map(|above| (above, mark << BELOW)));
            }
            lanes.sort_unstable_by_key(|&(lane, _)| lane);
            lanes.dedup_by(|next, kept| {
                kept.1 |= if next.0 == kept.0 { next.1 } else { 0 };
                next.0 == kept.0
            });
        }
        Ok(Self { lanes, everywhere: scope.within.is_none() })
    }

    #[inline]
    fn of(&self, lane: u32) -> u8 {
        let found = self.lanes.binary_search_by_key(&lane, |&(lane, _)| lane);
        found.map_or(0, |at| self.lanes[at].1)
    }

    #[inline]
    pub(super) fn allow_all(&self) -> bool {
        self.everywhere && self.lanes.is_empty()
    }
}

impl LazySearch {
    /// Empties the slots of `frame` that are not allowed, and opens those that partly are.
    #[inline(always)]
    pub(super) fn mask<S: Simd, C: Conditionals>(
        &mut self,
        simd: S,
        tree: &ModelTree,
        row: &C,
        marks: &Marks,
        frame: usize,
    ) -> Result<(), C::Error> {
        let Frame { above, entry, .. } = self.frames[frame];
        let inside = self.frames.get(above as usize).map_or(marks.everywhere, |above| {
            let lane = above.first_edge + entry - above.chunks.start * WIDTH;
            above.inside || marks.of(lane as u32) & WITHIN != 0
        });
        self.frames[frame].inside = inside;
        let open = &self.frames[frame];
        let (slots, first) = (open.chunks.start * WIDTH..open.chunks.end * WIDTH, open.first_edge);
        let from = marks.lanes.partition_point(|&(lane, _)| (lane as usize) < first);
        let own = marks.lanes[from..].iter().map(|&(lane, mark)| (lane as usize - first, mark));
        let mut unmarked = slots.start;
        for (offset, mark) in own.take_while(|&(offset, _)| offset < slots.len()) {
            let slot = slots.start + offset;
            if !inside {
                self.forbid(std::mem::replace(&mut unmarked, slot + 1)..slot);
            }
            let inside = inside || mark & WITHIN != 0;
            if (mark >> BELOW) & (if inside { EXCLUDED } else { WITHIN }) != 0 {
                if self.below.as_flattened()[slot] == NONE {
                    self.open(simd, tree, row, frame as u32, slot)?;
                }
            } else if !inside || mark & EXCLUDED != 0 {
                self.forbid(slot..slot + 1);
            }
        }
        if !inside {
            self.forbid(unmarked..slots.end);
        }
        Ok(())
    }

    #[inline(always)]
    fn forbid(&mut self, slots: std::ops::Range<usize>) {
        slots.for_each(|slot| self.set(slot, 0.0, f64::NEG_INFINITY));
    }
}
