//! The paper's path(y_d): which classes lie under each node, worked out once.
//!
//! The flat tree fixes the order of every sum. All routes follow it, which is why
//! a row's result does not depend on how the row arrives.

use std::ops::{Deref, Range};

use crate::simd::{ByPrecision, Real, WIDTH};
use crate::{Method, Taxonomy, Weights};

/// The most children of a group. Wider nodes are cut up by groups of weight 0,
/// which keeps sums accurate and walks short, and lets one `u64` record the
/// children that a walk has taken.
const FAN_OUT: usize = 64;
/// The fewest sibling leaves in adjacent columns that are worth reading in place.
const MIN_RUN: usize = 2 * WIDTH;

/// An inner node of the flat tree. Its children are its leaves, then its subgroups.
#[derive(Clone, Copy, Debug)]
struct Group {
    first_leaf: u32,
    first_subgroup: u32,
    leaf_count: u16,
    subgroup_count: u16,
}

impl Group {
    #[inline(always)]
    fn leaves(self) -> Range<usize> {
        self.first_leaf as usize..self.first_leaf as usize + self.leaf_count as usize
    }

    #[inline(always)]
    fn subgroups(self) -> Range<usize> {
        self.first_subgroup as usize..self.first_subgroup as usize + self.subgroup_count as usize
    }
}

/// Consecutive groups with as many leaves and as many subgroups as one another.
#[derive(Debug)]
struct Stretch {
    groups: Range<u32>,
    even: bool,
}

/// The children of a group.
#[derive(Clone, Copy)]
pub struct Children<'a, T> {
    pub columns: &'a [u32],
    pub weights: &'a [T],
    pub subgroups: &'a [u32],
    /// Whether the leaves are known to have one weight, so that the likeliest is the best.
    pub even: bool,
}

/// A child of a group.
pub enum Child {
    Leaf(usize),
    Group(u32),
}

/// The weight of each leaf and group, divided by the tree's scale.
#[derive(Debug)]
struct Scaled<T> {
    leaves: Vec<T>,
    groups: Vec<T>,
}

type ScaledWeights = ByPrecision<Scaled<f32>, Scaled<f64>>;

fn in_both_precisions(leaves: Vec<f64>, groups: Vec<f64>) -> ScaledWeights {
    let narrow = |values: &[f64]| values.iter().copied().map(f32::narrow).collect();
    ByPrecision(
        Scaled { leaves: narrow(&leaves), groups: narrow(&groups) },
        Scaled { leaves, groups },
    )
}

/// The classes' tree with single-child chains collapsed and wide nodes cut up.
///
/// Only `new` makes one and nothing changes it, so unchecked reads may rest on these:
/// - `columns` is a permutation of the row's columns, and the groups' ranges
///   partition `columns` and `subgroups`. The weights match them in length.
/// - A group comes after its subgroups, and the root comes last.
/// - The first `runs` groups are *runs*: at least `WIDTH` leaves of one weight
///   in consecutive columns, and nothing else.
/// - `stretches` partition the other groups, in order.
/// - Each of `tiles` starts `WIDTH` columns of the row, and together they hold
///   every leaf outside a run, unless the row is narrower than `WIDTH`.
#[derive(Debug)]
pub struct FlatTree {
    groups: Vec<Group>,
    runs: usize,
    stretches: Vec<Stretch>,
    columns: Vec<u32>,
    subgroups: Vec<u32>,
    tiles: Vec<u32>,
    column_parent: Vec<u32>,
    group_parent: Vec<u32>,
    lowest: Vec<u32>,
    scale: f64,
    loss: ScaledWeights,
    /// 1 at the leaves and 0 elsewhere: under these, K-H is the plain top-K.
    plain: ScaledWeights,
}

/// A flat tree with one of its sets of weights, in one precision.
///
/// The slices are the tree's own. Held here, they stay in registers during a pass.
#[derive(Clone, Copy)]
pub struct WeightedTree<'a, T> {
    tree: &'a FlatTree,
    groups: &'a [Group],
    columns: &'a [u32],
    subgroups: &'a [u32],
    leaf_weights: &'a [T],
    group_weights: &'a [T],
}

impl<T> Deref for WeightedTree<'_, T> {
    type Target = FlatTree;

    #[inline(always)]
    fn deref(&self) -> &FlatTree {
        self.tree
    }
}

impl<'a, T: Real> WeightedTree<'a, T> {
    #[inline(always)]
    pub fn children(&self, group: u32) -> Children<'a, T> {
        // SAFETY: it is one of the tree's groups.
        unsafe { self.children_of(self.groups[group as usize], false) }
    }

    /// # Safety
    /// `group` must equal one of the tree's.
    #[inline(always)]
    unsafe fn children_of(&self, group: Group, even: bool) -> Children<'a, T> {
        // SAFETY: the invariants of `FlatTree`.
        unsafe {
            Children {
                columns: self.columns.get_unchecked(group.leaves()),
                weights: self.leaf_weights.get_unchecked(group.leaves()),
                subgroups: self.subgroups.get_unchecked(group.subgroups()),
                even,
            }
        }
    }

    /// Shows `see` each group after the runs, in order, with its weight and children.
    ///
    /// Most groups are so small that a loop over their children would cost more than
    /// its body, so `see` is compiled again for each of the commonest shapes.
    #[inline(always)]
    pub fn for_each_group(&self, mut see: impl FnMut(usize, T, Children<'a, T>)) {
        for Stretch { groups, even } in &self.tree.stretches {
            let groups = groups.start as usize..groups.end as usize;
            let Group { first_leaf, first_subgroup, leaf_count, subgroup_count } =
                self.groups[groups.start];
            let weights = &self.group_weights[groups.clone()];
            macro_rules! each {
                ($leaves:expr, $subgroups:expr, $even:expr) => {{
                    let mut group = Group { first_leaf, first_subgroup, leaf_count: $leaves, subgroup_count: $subgroups };
                    for (number, &weight) in (groups.start..).zip(weights) {
                        // SAFETY: a stretch's groups have this shape, and each starts where the last ends.
                        see(number, weight, unsafe { self.children_of(group, $even) });
                        group.first_leaf += u32::from(group.leaf_count);
                        group.first_subgroup += u32::from(group.subgroup_count);
                    }
                }};
            }
            match (leaf_count, subgroup_count, even) {
                (2, 0, true) => each!(2, 0, true),
                (3, 0, true) => each!(3, 0, true),
                (4, 0, true) => each!(4, 0, true),
                (_, 0, true) => each!(leaf_count, 0, true),
                (1, 1, _) => each!(1, 1, true),
                (0, 2, _) => each!(0, 2, true),
                _ => each!(leaf_count, subgroup_count, *even),
            }
        }
    }

    #[inline(always)]
    pub fn leaf_weight(&self, leaf: usize) -> T {
        self.leaf_weights[leaf]
    }

    #[inline(always)]
    pub fn group_weight(&self, group: u32) -> T {
        self.group_weights[group as usize]
    }
}

/// A leaf or a group that waits for its parent.
#[derive(Clone, Copy)]
struct Subtree {
    /// The group's number in the draft, or `None` at a leaf.
    draft: Option<u32>,
    lowest: u32,
    weight: f64,
}

struct Draft {
    children: Vec<Subtree>,
    height: u32,
    is_run: bool,
}

#[derive(Default)]
struct Builder {
    drafts: Vec<Draft>,
}

impl Builder {
    fn group(&mut self, children: &[Subtree], is_run: bool) -> Subtree {
        let heights = children.iter().filter_map(|c| Some(self.drafts[c.draft? as usize].height));
        let height = heights.max().map_or(0, |below| below + 1);
        self.drafts.push(Draft { children: children.to_vec(), height, is_run });
        let draft = Some(self.drafts.len() as u32 - 1);
        Subtree { draft, lowest: children[0].lowest, weight: 0.0 }
    }

    /// Puts siblings under one subtree: the sibling itself, if it is alone.
    fn join(&mut self, mut siblings: Vec<Subtree>) -> Subtree {
        siblings.sort_unstable_by_key(|subtree| subtree.lowest);
        let adjacent = |a: &Subtree, b: &Subtree| {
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

impl FlatTree {
    /// Flattens the part of `taxonomy` that lies above a class. `columns` has
    /// each node's column, and at least one node has one.
    ///
    /// Also returns, for each node, the group with just the classes of its subtree. A node
    /// above a single class has none, unless `is_anchor` marks it.
    pub fn new(
        taxonomy: &Taxonomy,
        weights: &Weights,
        columns: &[Option<u32>],
        is_anchor: &[bool],
    ) -> (Self, Vec<Option<u32>>) {
        let mut builder = Builder::default();
        let mut subtrees: Vec<Option<Subtree>> = vec![None; taxonomy.node_count()];
        for &node in taxonomy.top_down().iter().rev() {
            let below = weights.below(node);
            let own =
                columns[node as usize].map(|lowest| Subtree { draft: None, lowest, weight: below });
            let children = taxonomy.children(node).iter().filter_map(|&c| subtrees[c as usize]);
            let mut siblings: Vec<_> = children.chain(own).collect();
            if siblings.is_empty() {
                continue;
            }
            if weights.is_level() {
                // A collapsed chain's sum may be an ulp off, which would break a tie.
                siblings.iter_mut().filter(|b| b.draft.is_none()).for_each(|b| b.weight = below);
            }
            let mut subtree = builder.join(siblings);
            if is_anchor[node as usize] && subtree.draft.is_none() {
                subtree = builder.group(&[subtree], false);
            }
            subtree.weight += weights.of(node);
            subtrees[node as usize] = Some(subtree);
        }
        let top = subtrees[0].expect("the root lies above a class");
        if top.draft.is_none() || top.weight != 0.0 {
            builder.group(&[top], false);
        }
        let (tree, numbers) = Self::arrange(&builder.drafts, weights.below(0));
        let drafts = subtrees.iter().map(|subtree| subtree.and_then(|subtree| subtree.draft));
        (tree, drafts.map(|draft| draft.map(|draft| numbers[draft as usize])).collect())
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
                // The knockout compares rewards by their bits, so a cost of -0 must become 0.
                let weight = child.weight.abs() / scale;
                if let Some(subgroup) = child.draft.map(|draft| numbers[draft as usize]) {
                    subgroups.push(subgroup);
                    group_weights[subgroup as usize] = weight;
                    group_parent[subgroup as usize] = number as u32;
                } else {
                    columns.push(child.lowest);
                    leaf_weights.push(weight);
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
        let tree = Self {
            runs,
            stretches: stretches(&groups, runs, &leaf_weights),
            tiles: tiles(&column_parent, runs),
            lowest: order.iter().map(|&draft| drafts[draft].children[0].lowest).collect(),
            scale,
            plain: in_both_precisions(vec![1.0; columns.len()], vec![0.0; groups.len()]),
            loss: in_both_precisions(leaf_weights, group_weights),
            groups,
            columns,
            subgroups,
            column_parent,
            group_parent,
        };
        (tree, numbers)
    }

    /// The tree under the loss's own weights.
    pub fn weighted<T: Real>(&self) -> WeightedTree<'_, T> {
        self.ranked_by(Method::Kh)
    }

    /// The tree under the weights that `method` ranks by.
    pub fn ranked_by<T: Real>(&self, method: Method) -> WeightedTree<'_, T> {
        let weights = if method == Method::KOnly { &self.plain } else { &self.loss };
        let (Scaled { leaves, groups: by_group }, Self { groups, columns, subgroups, .. }) =
            (weights.get(), self);
        WeightedTree {
            tree: self,
            groups,
            columns,
            subgroups,
            leaf_weights: leaves,
            group_weights: by_group,
        }
    }

    /// The number of groups.
    pub fn len(&self) -> usize {
        self.groups.len()
    }

    pub fn root(&self) -> u32 {
        self.groups.len() as u32 - 1
    }

    pub fn runs(&self) -> usize {
        self.runs
    }

    /// The columns of a run.
    #[inline(always)]
    pub fn run(&self, run: usize) -> Range<usize> {
        let start = self.lowest[run] as usize;
        start..start + self.groups[..self.runs][run].leaf_count as usize
    }

    /// Each leaf's column.
    pub fn columns(&self) -> &[u32] {
        &self.columns
    }

    pub fn tiles(&self) -> &[u32] {
        &self.tiles
    }

    /// The lowest column under `group`.
    pub fn lowest(&self, group: u32) -> u32 {
        self.lowest[group as usize]
    }

    /// A power of two near the heaviest path. Dividing by it is exact, and keeps
    /// any costs within the range of `f32`.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Shows `see` each group above `column` that is not marked, and marks it. Those
    /// above a marked group must be marked.
    #[inline(always)]
    pub fn mark_path(&self, column: usize, marks: &mut [bool], mut see: impl FnMut(u32)) {
        let mut group = self.column_parent[column];
        // The root is its own parent.
        while !std::mem::replace(&mut marks[group as usize], true) {
            see(group);
            group = self.group_parent[group as usize];
        }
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

fn stretches(groups: &[Group], runs: usize, weights: &[f64]) -> Vec<Stretch> {
    let shape = |group: &Group| (group.leaf_count, group.subgroup_count);
    let is_even = |group: &Group| weights[group.leaves()].windows(2).all(|pair| pair[0] == pair[1]);
    let mut end = runs as u32;
    let stretch = |alike: &[Group]| {
        end += alike.len() as u32;
        Stretch { groups: end - alike.len() as u32..end, even: alike.iter().all(is_even) }
    };
    groups[runs..].chunk_by(|a, b| shape(a) == shape(b)).map(stretch).collect()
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
