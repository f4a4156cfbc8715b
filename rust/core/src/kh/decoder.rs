//! From rows of scores to picks.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::blocks::{self, Block, Buffers, NEVER};
use super::dag::{Dag, Greedy};
use super::deepest::{Deepest, Nodes};
use super::flatten::FlatTree;
use super::scoped::Scoped;
use super::select::{self, Selector};
use super::totals::Totals;
use crate::parallel::{self, Split};
use crate::picks::Table;
use crate::simd::ByPrecision;
use crate::{Error, Float, Method, PicksMut, Request, Result, Scope, Scores, Taxonomy, Weights};

/// Picks classes for rows of scores. Any number of threads may share one.
#[derive(Debug)]
pub struct Decoder {
    taxonomy: Arc<Taxonomy>,
    weights: Weights,
    classes: Vec<u32>,
    tree: FlatTree,
    /// On a tree, the deepest node that each group stands for.
    group_nodes: Vec<u32>,
    totals: Totals,
    /// What the flat tree leaves out of a DAG.
    dag: Option<Dag>,
}

/// About the most scratch space that a thread keeps after a call, in each precision.
const KEPT_BYTES: usize = 8 << 20;
/// What selection needs for a pick or a node of the overlap, over a block's rows.
const ITEM_BYTES: usize = 512;

/// The selectors for a tree and for a DAG.
type Selectors<T> = (Selector<T>, Greedy<T>);
/// What a thread keeps from call to call, so as not to allocate.
type Workspace<T> = (Buffers<T>, Selectors<T>);
type Kept<T> = Cell<Option<Box<Workspace<T>>>>;

thread_local!(static WORKSPACE: ByPrecision<Kept<f32>, Kept<f64>> = Default::default());

/// Lends out a thread's workspace. Its invariants hold only between rows, so a panic loses it.
/// A call that a signal's handler makes meanwhile gets a new one.
#[inline]
fn with_workspace<T: Float, R>(work: impl FnOnce(&mut Workspace<T>) -> R) -> R {
    let mut workspace = WORKSPACE.with(|both| both.get::<Kept<T>>().take()).unwrap_or_default();
    let result = work(&mut workspace);
    WORKSPACE.with(|both| both.get::<Kept<T>>().set(Some(workspace)));
    result
}

impl Decoder {
    /// A decoder for rows whose column `j` scores the node `classes[j]`.
    pub fn new(taxonomy: Arc<Taxonomy>, weights: &Weights, classes: &[u32]) -> Result<Self> {
        let columns = taxonomy.columns_of(classes)?;
        let mut group_nodes = vec![];
        let (tree, totals, dag) = if taxonomy.is_tree() {
            let (tree, groups) =
                FlatTree::new(&taxonomy, weights, &columns, &vec![false; columns.len()]);
            group_nodes.resize(tree.len(), 0);
            for &node in taxonomy.top_down() {
                groups[node as usize].inspect(|&group| group_nodes[group as usize] = node);
            }
            (tree, Totals::new(&taxonomy, weights, classes), None)
        } else {
            let (dag, tree, totals) = Dag::new(&taxonomy, weights, classes, &columns);
            (tree, totals, Some(dag))
        };
        let (weights, classes) = (weights.clone(), classes.to_vec());
        Ok(Self { taxonomy, weights, classes, tree, group_nodes, totals, dag })
    }

    /// The decoder of some of this one's columns.
    pub(super) fn of_columns(&self, columns: &[u32]) -> Result<Self> {
        let classes: Vec<_> = columns.iter().map(|&at| self.classes[at as usize]).collect();
        Self::new(self.taxonomy.clone(), &self.weights, &classes)
    }

    /// What it costs to miss each node.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The node that each column scores.
    pub fn classes(&self) -> &[u32] {
        &self.classes
    }

    /// The taxonomy that the classes are nodes of.
    pub fn taxonomy(&self) -> &Taxonomy {
        &self.taxonomy
    }

    /// Whether `method` is sure to give the best picks, so that every gap is 0.
    pub fn is_optimal(&self, method: Method) -> bool {
        method == Method::Kh && self.dag.is_none()
    }

    /// Writes the best picks of each row, as many as the request and `out.k` allow.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn topk<T: Float>(
        &self,
        scores: Scores<'_, T>,
        request: Request<'_>,
        out: PicksMut<'_>,
    ) -> Result<()> {
        if request.scope.is_all() {
            return self.topk_of_all(scores, request, out);
        }
        Scoped::new(self, request.scope, request.method)?.topk(scores, request, out)
    }

    /// Writes the deepest node of each row whose probability, given the scope, is at least
    /// `confidence`. It needs a tree. A row that sums to more than 1 is divided by its sum.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn deepest<T: Float>(
        &self,
        scores: Scores<'_, T>,
        confidence: f64,
        scope: Scope<'_>,
        threads: Option<NonZeroUsize>,
        out: &mut [Deepest],
    ) -> Result<()> {
        Deepest::check(&self.taxonomy, confidence)?;
        Scoped::new(self, scope, Method::Kh)?.deepest(scores, confidence, threads, out)
    }

    pub(super) fn deepest_of_all<T: Float>(
        &self,
        scores: Scores<'_, T>,
        confidence: f64,
        threads: Option<NonZeroUsize>,
        out: &mut [Deepest],
    ) -> Result<()> {
        let Self { taxonomy, group_nodes: of_groups, classes: of_columns, .. } = self;
        let (nodes, tree) = (Nodes { taxonomy, of_groups, of_columns }, self.tree.weighted());
        let request = &Request { threads, ..Request::new(0) };
        self.for_blocks(scores, request, (100, NEVER), out, |out, first, block, _| {
            let mut stack = vec![];
            for (sure, &scored) in out[first..].iter_mut().zip(block.rows) {
                *sure = nodes.deepest(tree, scored, confidence, &mut stack);
            }
        })
    }

    pub(super) fn topk_of_all<T: Float>(
        &self,
        scores: Scores<'_, T>,
        request: Request<'_>,
        mut out: PicksMut<'_>,
    ) -> Result<()> {
        let request = &request.at_most(out.k);
        out.reset_gaps(request.method);
        let nanos = request.k * (50 + self.dag.as_ref().map_or(0, Dag::pick_nanos));
        let finish_from = match (&self.dag, scores) {
            (Some(_), _) | (_, Scores::Sparse(_)) => NEVER,
            _ => select::finish_from(&self.tree, request),
        };
        self.for_blocks(
            scores,
            request,
            (nanos, finish_from),
            out,
            |out, first, block, (selector, greedy)| {
                let Self { tree, totals, .. } = self;
                match &self.dag {
                    None => selector.select(tree, totals, request, block, out, first),
                    Some(dag) => {
                        greedy.select(dag.problem(tree, request, block.rows), totals, out, first)
                    }
                }
            },
        )
    }

    /// Writes K-H's reward for every class of each row, row after row. On a DAG,
    /// that is what the class adds when the greedy order reaches it.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn rewards<T: Float>(
        &self,
        scores: Scores<'_, T>,
        threads: Option<NonZeroUsize>,
        out: &mut [f64],
    ) -> Result<()> {
        let (tree, width) = (&self.tree, self.classes.len());
        let request = &Request { min_reward: f64::MIN_POSITIVE, threads, ..Request::new(width) };
        let nanos = width * self.dag.as_ref().map_or(5, Dag::pick_nanos);
        let out = Table { width, values: out };
        let finish_from = if self.dag.is_some() { NEVER } else { 1 };
        self.for_blocks(
            scores,
            request,
            (nanos, finish_from),
            out,
            |out, first, block, (_, greedy)| match &self.dag {
                None => select::rewards(tree, block, out, first),
                Some(dag) => greedy.rewards(dag.problem(tree, request, block.rows), out, first),
            },
        )
    }

    /// Writes p(v) for the nodes 1, 2, … of each row, row after row.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn node_proba<T: Float>(
        &self,
        scores: Scores<'_, T>,
        threads: Option<NonZeroUsize>,
        out: &mut [f64],
    ) -> Result<()> {
        let (tree, shared) = match &self.dag {
            Some(Dag { spanning, .. }) => (&spanning.tree, &spanning.shared[..]),
            None => (&*self.taxonomy, &[][..]),
        };
        let width = tree.node_count() - 1;
        let (request, out) =
            (&Request { threads, ..Request::new(0) }, Table { width, values: out });
        self.for_blocks(scores, request, (3 * width, NEVER), out, |out, first, block, _| {
            for (row, scored) in (first..).zip(block.rows) {
                let sums = out.row(row);
                sums.fill(0.0);
                for (column, &node) in (0..).zip(&self.classes).filter(|&(_, &node)| node > 0) {
                    sums[node as usize - 1] = scored.value(column).into() * scored.unit;
                }
                for &node in tree.top_down()[1..].iter().rev() {
                    if let parent @ 1.. = tree.parents(node)[0] {
                        sums[parent as usize - 1] += sums[node as usize - 1];
                    }
                }
                // A node comes before its pieces, which thus still hold their subtrees' sums.
                for (node, pieces) in shared {
                    sums[*node as usize - 1] = pieces.iter().map(|&v| sums[v as usize - 1]).sum();
                }
            }
        })
    }

    /// The numbers of rows and of columns, if there is one column for each class.
    pub(crate) fn check_shape<T>(&self, scores: Scores<'_, T>) -> Result<(usize, usize)> {
        let (shape @ (_, given), expected) = (scores.shape(), self.classes.len());
        if given == expected { Ok(shape) } else { Err(Error::ColumnCount { given, expected }) }
    }

    /// Propagates the rows, and calls `write` with a part of `out`, a block of rows
    /// and its place in that part. `write_nanos` is a rough cost of writing a row.
    fn for_blocks<T: Float, O: Split>(
        &self,
        scores: Scores<'_, T>,
        request: &Request,
        (write_nanos, finish_from): (usize, usize),
        out: O,
        write: impl Fn(&mut O, usize, Block<'_, T>, &mut Selectors<T>) + Sync,
    ) -> Result<()> {
        let (rows, width) = self.check_shape(scores)?;
        let pass_nanos = match scores {
            Scores::Proba(_) => width / 3,
            Scores::Logits(_) | Scores::Half { .. } => width,
            Scores::Sparse(csr) => 30 * csr.values.len() / rows.max(1),
        };
        let tree = self.tree.ranked_by(request.method);
        let result = parallel::for_rows(
            rows,
            pass_nanos + write_nanos,
            request.threads,
            out,
            |range, mut part| {
                with_workspace(|(buffers, selectors)| {
                    let first = range.start;
                    blocks::visit(tree, scores, range, finish_from, buffers, &mut |row, block| {
                        write(&mut part, row - first, block, selectors);
                    })
                })
            },
        );
        with_workspace::<T, _>(|workspace| {
            // Selection's memory grows with the picks, and with a DAG's overlap.
            let items = request.k.min(width) + self.dag.as_ref().map_or(0, Dag::overlap_len);
            let (buffers, (selector, _)) = &*workspace;
            if buffers.bytes() + selector.bytes() + items * ITEM_BYTES > KEPT_BYTES {
                *workspace = Default::default();
            }
        });
        result
    }
}
