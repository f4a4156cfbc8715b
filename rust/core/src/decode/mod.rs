//! From rows of scores to picks.
//!
//! [`layout`] flattens the tree once. For each row, [`sweep`] then goes up it in
//! SIMD, and [`search`] comes down along just the K winning paths.

mod dag;
mod float;
mod layout;
mod marginal;
mod rows;
mod scores;
mod search;
mod softmax;
mod sweep;
#[cfg(test)]
mod tests;
mod ties;
mod totals;
mod vector;

use std::num::NonZeroUsize;
use std::sync::Arc;

use dag::{Cover, Shared};
pub use float::Float;
use layout::Layout;
pub use scores::{Csr, Indices, Scores};
use search::{Memory, Search};
use sweep::{Plan, Swept};
use totals::Totals;

use crate::parallel::{self, Split};
use crate::picks::{Pick, Table};
use crate::{Error, PicksMut, Result, Taxonomy, Weights};

/// How to rank the classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Algorithm K-H: the K picks with the lowest expected loss.
    #[default]
    Kh,
    /// The K classes that would each be best as the only pick.
    HOnly,
    /// The K most probable classes.
    KOnly,
}

/// The choices of one call to [`Decoder::topk`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// How to rank the classes.
    pub method: Method,
    /// A row's picks end before the first whose reward is below this.
    pub min_reward: f64,
    /// The most threads to use, or `None` for all the cores allowed. A small
    /// batch stays on the calling thread.
    pub threads: Option<NonZeroUsize>,
}

/// Picks classes for rows of scores. Any number of threads may share one.
#[derive(Debug)]
pub struct Decoder {
    taxonomy: Arc<Taxonomy>,
    classes: Vec<u32>,
    layout: Layout,
    totals: Totals,
    /// What the layout, which is a tree, leaves out of a DAG.
    dag: Option<(Cover, Shared)>,
}

impl Decoder {
    /// A decoder for rows whose column `j` scores the node `classes[j]`.
    pub fn new(taxonomy: Arc<Taxonomy>, weights: &Weights, classes: &[u32]) -> Result<Self> {
        let columns = taxonomy.columns_of(classes)?;
        let mut is_piece = vec![false; taxonomy.node_count()];
        let (layout, totals, dag);
        if taxonomy.is_tree() {
            layout = Layout::new(&taxonomy, weights, &columns, &is_piece).0;
            (totals, dag) = (Totals::new(&taxonomy, weights, classes), None);
        } else {
            let cover = Cover::new(&taxonomy, &columns);
            for &piece in cover.shared.iter().flat_map(|(_, pieces)| pieces) {
                is_piece[piece as usize] = true;
            }
            let unshared = weights.without(cover.shared.iter().map(|&(node, _)| node));
            let groups;
            (layout, groups) = Layout::new(&cover.tree, &unshared, &columns, &is_piece);
            let shared = Shared::new(&cover, weights, &layout, &groups);
            (totals, dag) = (Totals::new(&cover.tree, &unshared, classes), Some((cover, shared)));
        }
        Ok(Self { taxonomy, classes: classes.to_vec(), layout, totals, dag })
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

    /// Writes the best `out.k` picks of each row.
    ///
    /// # Panics
    /// If `out.k` exceeds the number of classes, or `out` is too short.
    pub fn topk<T: Float>(
        &self,
        scores: Scores<'_, T>,
        options: Options,
        mut out: PicksMut<'_>,
    ) -> Result<()> {
        assert!(out.k <= self.classes.len(), "k exceeds the number of classes");
        let (layout, Options { method, min_reward, threads }) = (&self.layout, options);
        let weighted = self.plan();
        let ranking = match method {
            Method::KOnly => Plan { layout, weights: T::select(&layout.plain) },
            Method::Kh | Method::HOnly => weighted,
        };
        out.reset_gaps(method);
        let extra = 50 * out.k;
        if let Some((_, shared)) = &self.dag {
            let extra = 5 * (extra + layout.groups.len());
            return self.for_each(
                ranking,
                scores,
                threads,
                extra,
                out,
                |out, row, swept, memory| {
                    let loss = self.totals.loss_with_no_picks(swept, layout.root());
                    shared.topk([weighted, ranking], swept, options, memory, loss, out, row);
                },
            );
        }
        self.for_each(ranking, scores, threads, extra, out, |out, row, swept, memory| {
            if method != Method::Kh {
                memory.covered.reset(layout.groups.len());
            }
            let mut search = Search::new(ranking, swept, memory, out.k, method == Method::HOnly);
            let loss = self.totals.loss_with_no_picks(swept, layout.root());
            out.fill(row, loss, min_reward, || {
                let (leaf, mut reward) = search.next();
                if method != Method::Kh {
                    reward = search.memory.covered.cover(weighted, swept, leaf);
                }
                let column = layout.columns[leaf];
                let probability = swept.row[column as usize].into();
                Pick { column, probability, reward: reward.into() * layout.scale }
            });
        })
    }

    /// Writes K-H's reward for every class of each row, row after row.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn rewards<T: Float>(
        &self,
        scores: Scores<'_, T>,
        threads: Option<NonZeroUsize>,
        out: &mut [f64],
    ) -> Result<()> {
        let (plan, layout, width) = (self.plan::<T>(), &self.layout, self.classes.len());
        let out = Table { width, values: out };
        self.for_each(plan, scores, threads, 5 * width, out, |out, row, swept, memory| {
            let rewards = out.row(row);
            if let Some((_, shared)) = &self.dag {
                return shared.rewards(plan, swept, memory, rewards);
            }
            for (&column, &weight) in layout.columns.iter().zip(&plan.weights.leaf) {
                let reward = swept.row[column as usize] * weight;
                rewards[column as usize] = reward.into() * layout.scale;
            }
            memory.champions.clear();
            for group in 0..=layout.root() {
                let champion = memory.champions.of(layout, &(plan, swept), group);
                rewards[champion as usize] = swept.best(group).into() * layout.scale;
            }
        })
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
            Some((cover, _)) => (&cover.tree, &cover.shared[..]),
            None => (&*self.taxonomy, &[][..]),
        };
        let width = tree.node_count() - 1;

        let out = Table { width, values: out };
        self.for_each(self.plan(), scores, threads, 3 * width, out, |out, row, swept, _| {
            let masses = out.row(row);
            masses.fill(0.0);
            for (&node, &value) in self.classes.iter().zip(swept.row).filter(|&(&v, _)| v > 0) {
                masses[node as usize - 1] = value.into();
            }
            for &node in tree.top_down()[1..].iter().rev() {
                if let parent @ 1.. = tree.parents(node)[0] {
                    masses[parent as usize - 1] += masses[node as usize - 1];
                }
            }
            // A node comes before its pieces, which thus still hold their subtrees' sums.
            for (node, pieces) in shared {
                masses[*node as usize - 1] =
                    pieces.iter().map(|&piece| masses[piece as usize - 1]).sum();
            }
        })
    }

    fn plan<T: Float>(&self) -> Plan<'_, T> {
        Plan { layout: &self.layout, weights: T::select(&self.layout.weighted) }
    }

    /// Sweeps each row and calls `write` with a part of `out` and the row's
    /// place in that part. `extra_nanos` is a rough cost of `write`.
    fn for_each<T: Float, O: Split>(
        &self,
        plan: Plan<'_, T>,
        scores: Scores<'_, T>,
        threads: Option<NonZeroUsize>,
        extra_nanos: usize,
        out: O,
        write: impl Fn(&mut O, usize, Swept<'_, T>, &mut Memory) + Sync,
    ) -> Result<()> {
        let (rows, width) = scores.shape();
        if width != self.classes.len() {
            return Err(Error::ColumnCount { given: width, expected: self.classes.len() });
        }
        let sweep_nanos = match scores {
            Scores::Proba(_) => width / 3,
            Scores::Logits(_) => width,
            Scores::Sparse(csr) => 30 * csr.values.len() / rows.max(1),
        };
        parallel::for_rows(rows, sweep_nanos + extra_nanos, threads, out, |range, mut part| {
            let first = range.start;
            rows::visit(plan, scores, range, &mut |row, swept, memory| {
                write(&mut part, row - first, swept, memory);
            })
        })
    }
}
