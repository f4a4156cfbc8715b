//! A tree, flattened for the kernel.
//!
//! The layout fixes the order of every sum. All back ends follow it, which is
//! why a row's result does not depend on how the row arrives.

use std::ops::Range;

use super::float::Real;
use super::vector::WIDTH;
use crate::{Taxonomy, Weights};

/// The most children of a group. Wider nodes are cut up by groups of weight 0,
/// which keeps sums accurate and searches short, and lets one `u64` record the
/// children that a search has taken.
pub const FAN_OUT: usize = 64;
/// The fewest sibling leaves in adjacent columns that are worth reading in place.
const MIN_RUN: usize = 2 * WIDTH;

/// An inner node of the layout. Its children are its leaves, then its subgroups.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    first_leaf: u32,
    first_subgroup: u32,
    leaf_count: u16,
    subgroup_count: u16,
}

impl Group {
    /// The number of children.
    #[inline(always)]
    pub fn len(self) -> usize {
        usize::from(self.leaf_count + self.subgroup_count)
    }
    /// Positions in `Layout::columns`.
    #[inline(always)]
    pub fn leaves(self) -> Range<usize> {
        self.first_leaf as usize..self.first_leaf as usize + self.leaf_count as usize
    }

    /// Positions in `Layout::subgroups`.
    #[inline(always)]
    pub fn subgroups(self) -> Range<usize> {
        self.first_subgroup as usize..self.first_subgroup as usize + self.subgroup_count as usize
    }
}

/// A child of a group.
pub enum Child {
    /// A position in `Layout::columns`.
    Leaf(usize),
    Group(u32),
}

/// The weight of each leaf and group, divided by `Layout::scale`.
#[derive(Debug)]
pub struct Coefficients<T> {
    pub leaf: Vec<T>,
    pub group: Vec<T>,
}

/// The same coefficients for `f32` and for `f64` rows.
#[derive(Debug)]
pub struct Precisions {
    pub single: Coefficients<f32>,
    pub double: Coefficients<f64>,
}

impl Precisions {
    fn new(leaf: Vec<f64>, group: Vec<f64>) -> Self {
        let narrow = |values: &[f64]| values.iter().copied().map(f32::narrow).collect();
        let single = Coefficients { leaf: narrow(&leaf), group: narrow(&group) };
        Self { single, double: Coefficients { leaf, group } }
    }
}

/// The classes' tree with single-child chains collapsed and wide nodes cut up.
///
/// Invariants, on which the unchecked reads of `sweep` rest:
/// - `columns` is a permutation of the row's columns, and the groups' ranges
///   partition `columns` and `subgroups`.
/// - A group comes after its subgroups, and the root comes last.
/// - The first `runs` groups are *runs*: at least `WIDTH` leaves of one weight
///   in consecutive columns, and nothing else.
/// - Each of `tiles` starts `WIDTH` columns of the row, and together they hold
///   every leaf outside a run, unless the row is narrower than `WIDTH`.
#[derive(Debug)]
pub struct Layout {
    pub groups: Vec<Group>,
    pub runs: usize,
    /// The first group with a subgroup. All later ones have one too.
    pub first_upper: usize,
    pub columns: Vec<u32>,
    pub subgroups: Vec<u32>,
    pub tiles: Vec<u32>,
    /// The group that holds each column.
    pub column_parent: Vec<u32>,
    /// The group that holds each group. The root holds itself.
    pub group_parent: Vec<u32>,
    /// The lowest column under each group.
    pub lowest: Vec<u32>,
    /// A power of two near the heaviest path. Dividing by it is exact, and
    /// keeps any costs within the range of `f32`.
    pub scale: f64,
    /// The loss's own weights.
    pub weighted: Precisions,
    /// 1 at the leaves and 0 elsewhere: under these, K-H is the plain top-K.
    pub plain: Precisions,
}

/// A leaf or a group that waits for its parent.
#[derive(Clone, Copy)]
struct Branch {
    /// The group's number in the draft, or `None` at a leaf.
    draft: Option<u32>,
    lowest: u32,
    weight: f64,
}

struct Draft {
    children: Vec<Branch>,
    height: u32,
    is_run: bool,
}

#[derive(Default)]
struct Builder {
    drafts: Vec<Draft>,
}

impl Builder {
    fn group(&mut self, children: &[Branch], is_run: bool) -> Branch {
        let heights = children.iter().filter_map(|c| Some(self.drafts[c.draft? as usize].height));
        let height = heights.max().map_or(0, |below| below + 1);
        self.drafts.push(Draft { children: children.to_vec(), height, is_run });
        let draft = Some(self.drafts.len() as u32 - 1);
        Branch { draft, lowest: children[0].lowest, weight: 0.0 }
    }

    /// Puts siblings under one branch: the sibling itself, if it is alone.
    fn join(&mut self, mut siblings: Vec<Branch>) -> Branch {
        siblings.sort_unstable_by_key(|branch| branch.lowest);
        let adjacent = |a: &Branch, b: &Branch| {
            a.draft.or(b.draft).is_none() && a.lowest + 1 == b.lowest && a.weight == b.weight
        };
        let mut level = Vec::new();
        for stretch in siblings.chunk_by(adjacent) {
            if stretch.len() < MIN_RUN {
                level.extend_from_slice(stretch);
            } else {
                level.extend(even_chunks(stretch).map(|run| self.group(run, true)));
            }
        }
        while level.len() > 1 {
            level = even_chunks(&level).map(|chunk| self.group(chunk, false)).collect();
        }
        level[0]
    }
}

/// The fewest chunks of at most `FAN_OUT` items, equal in length to within one.
fn even_chunks<T>(items: &[T]) -> impl Iterator<Item = &[T]> {
    let count = items.len().div_ceil(FAN_OUT);
    let start = move |i: usize| i * (items.len() / count) + i.min(items.len() % count);
    (0..count).map(move |i| &items[start(i)..start(i + 1)])
}

impl Layout {
    /// Flattens the part of `taxonomy` that lies above a class. `columns` has
    /// each node's column, and at least one node has one.
    ///
    /// Also returns, for each node that `is_anchor` marks, a group with just the
    /// classes of its subtree.
    pub fn new(
        taxonomy: &Taxonomy,
        weights: &Weights,
        columns: &[Option<u32>],
        is_anchor: &[bool],
    ) -> (Self, Vec<u32>) {
        let mut builder = Builder::default();
        let mut branches: Vec<Option<Branch>> = vec![None; taxonomy.node_count()];
        for &node in taxonomy.top_down().iter().rev() {
            let below = weights.below(node);
            let own =
                columns[node as usize].map(|lowest| Branch { draft: None, lowest, weight: below });
            let children = taxonomy.children(node).iter().filter_map(|&c| branches[c as usize]);
            let mut siblings: Vec<_> = children.chain(own).collect();
            if siblings.is_empty() {
                continue;
            }
            if weights.is_level() {
                // A collapsed chain's sum may be an ulp off, which would break a tie.
                siblings.iter_mut().filter(|b| b.draft.is_none()).for_each(|b| b.weight = below);
            }
            let mut branch = builder.join(siblings);
            if is_anchor[node as usize] && branch.draft.is_none() {
                branch = builder.group(&[branch], false);
            }
            branch.weight += weights.of(node);
            branches[node as usize] = Some(branch);
        }
        let top = branches[0].expect("the root lies above a class");
        if top.draft.is_none() || top.weight != 0.0 {
            builder.group(&[top], false);
        }
        let (layout, numbers) = Self::arrange(&builder.drafts, weights.below(0));
        let drafts = branches.iter().map(|branch| branch.and_then(|branch| branch.draft));
        (layout, drafts.map(|draft| draft.map_or(0, |draft| numbers[draft as usize])).collect())
    }

    /// Lays out the drafts, of which the last is the root, and returns their numbers.
    fn arrange(drafts: &[Draft], heaviest: f64) -> (Self, Vec<u32>) {
        // Runs go in column order, to stream through the row. Other groups go
        // by height and then by shape, so that loop lengths are predictable.
        let mut order: Vec<_> = (0..drafts.len()).collect();
        order.sort_by_cached_key(|&i| {
            let Draft { children, height, is_run } = &drafts[i];
            let leaves = children.iter().filter(|child| child.draft.is_none()).count();
            let shape = (!is_run).then_some((*height, leaves, children.len()));
            (shape, children[0].lowest)
        });
        let mut numbers = vec![0; drafts.len()];
        for (number, &draft) in order.iter().enumerate() {
            numbers[draft] = number as u32;
        }

        let scale = f64::from_bits(heaviest.max(f64::MIN_POSITIVE).to_bits() >> 52 << 52);
        let (mut groups, mut columns, mut subgroups) = (vec![], vec![], vec![]);
        let (mut leaf_weights, mut group_weights) = (vec![], vec![0.0; drafts.len()]);
        let mut group_parent = vec![drafts.len() as u32 - 1; drafts.len()];
        for (number, &draft) in order.iter().enumerate() {
            let (first_leaf, first_subgroup) = (columns.len(), subgroups.len());
            for child in &drafts[draft].children {
                if let Some(subgroup) = child.draft.map(|draft| numbers[draft as usize]) {
                    subgroups.push(subgroup);
                    group_weights[subgroup as usize] = child.weight / scale;
                    group_parent[subgroup as usize] = number as u32;
                } else {
                    columns.push(child.lowest);
                    leaf_weights.push(child.weight / scale);
                }
            }
            groups.push(Group {
                first_leaf: first_leaf as u32,
                first_subgroup: first_subgroup as u32,
                leaf_count: (columns.len() - first_leaf) as u16,
                subgroup_count: (subgroups.len() - first_subgroup) as u16,
            });
        }

        let mut column_parent = vec![0; columns.len()];
        for (number, group) in groups.iter().enumerate() {
            for &column in &columns[group.leaves()] {
                column_parent[column as usize] = number as u32;
            }
        }
        let runs = drafts.iter().filter(|draft| draft.is_run).count();
        let layout = Self {
            runs,
            first_upper: drafts.iter().filter(|draft| draft.height == 0).count(),
            tiles: tiles(&column_parent, runs),
            lowest: order.iter().map(|&draft| drafts[draft].children[0].lowest).collect(),
            scale,
            plain: Precisions::new(vec![1.0; columns.len()], vec![0.0; groups.len()]),
            weighted: Precisions::new(leaf_weights, group_weights),
            groups,
            columns,
            subgroups,
            column_parent,
            group_parent,
        };
        (layout, numbers)
    }

    pub fn root(&self) -> u32 {
        self.groups.len() as u32 - 1
    }

    /// Child number `position` of `group`.
    #[inline(always)]
    pub fn child(&self, group: u32, position: usize) -> Child {
        let children = self.groups[group as usize];
        match position.checked_sub(children.leaves().len()) {
            None => Child::Leaf(children.leaves().start + position),
            Some(offset) => Child::Group(self.subgroups[children.subgroups().start + offset]),
        }
    }
}

/// Covers the columns outside runs with stretches of `WIDTH` columns.
fn tiles(column_parent: &[u32], runs: usize) -> Vec<u32> {
    let Some(last) = column_parent.len().checked_sub(WIDTH) else { return vec![] };
    let (mut starts, mut covered) = (vec![], 0);
    for (column, &parent) in column_parent.iter().enumerate() {
        if column >= covered && parent as usize >= runs {
            starts.push(column.min(last) as u32);
            covered = column + WIDTH;
        }
    }
    starts
}
