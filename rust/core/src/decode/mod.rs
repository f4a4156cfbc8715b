//! From rows of scores to picks.
//!
//! [`layout`] flattens the tree once. For each row, [`sweep`] then goes up it in
//! SIMD, and [`search`] comes down along just the K winning paths.

mod dag;
mod float;
mod layout;
mod marginal;
mod narrow;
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

use dag::{Block, Cover, Greedy, Trunk};
pub use float::Float;
use layout::Layout;
use marginal::Covered;
use narrow::Scan;
pub use scores::{Csr, Indices, Scores};
use search::{Frontier, Search};
use sweep::{Plan, Swept};
use ties::Champions;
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
    dag: Option<(Cover, Trunk)>,
}

/// What the searches keep from row to row, so as not to allocate.
#[derive(Default)]
struct Memory<T> {
    frontier: Frontier,
    champions: Champions,
    covered: Covered,
    scan: Scan<T>,
    greedy: Greedy<T>,
}

impl Decoder {
    /// A decoder for rows whose column `j` scores the node `classes[j]`.
    pub fn new(taxonomy: Arc<Taxonomy>, weights: &Weights, classes: &[u32]) -> Result<Self> {
        let columns = taxonomy.columns_of(classes)?;
        let (layout, totals, dag) = if taxonomy.is_tree() {
            let (layout, _) =
                Layout::new(&taxonomy, weights, &columns, &vec![false; columns.len()]);
            (layout, Totals::new(&taxonomy, weights, classes), None)
        } else {
            let cover = Cover::new(&taxonomy, &columns);
            let (trunk, layout, totals) = Trunk::new(&cover, weights, classes, &columns);
            (layout, totals, Some((cover, trunk)))
        };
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
        let (k, extra) = (out.k, 50 * out.k);
        if let Some((_, trunk)) = &self.dag {
            let extra = extra + 5 * k * trunk.joints.len();
            return self.for_blocks(
                ranking,
                scores,
                threads,
                extra,
                out,
                |out, first, rows, memory| {
                    let block = Block { trunk, weighted, ranking, rows, k, options };
                    self.write_greedy(block, &mut memory.greedy, out, first);
                },
            );
        }
        self.for_blocks(ranking, scores, threads, extra, out, |out, first, rows, memory| {
            let Memory { frontier, champions, covered, scan, .. } = memory;
            let scanned = method == Method::Kh && rows.len() > 1 && narrow::suits(layout, k);
            if scanned {
                scan.run(weighted, rows[0], k);
            }
            for (lane, &swept) in rows.iter().enumerate() {
                let (row, loss) =
                    (first + lane, self.totals.loss_with_no_picks(swept, layout.root()));
                if let Some(picks) = scan.picks(lane).filter(|_| scanned) {
                    let mut picks =
                        picks.iter().map(|&(leaf, reward)| swept.pick(layout, leaf, reward.into()));
                    out.fill(row, loss, min_reward, || picks.next().unwrap_or(Pick::NONE));
                    continue;
                }
                frontier.start(layout.root(), k, method == Method::HOnly);
                champions.clear();
                if method != Method::Kh {
                    covered.reset(layout.groups.len());
                }
                let mut search = Search { plan: ranking, swept, frontier, champions };
                out.fill(row, loss, min_reward, || {
                    let (leaf, mut reward) = search.next();
                    if method != Method::Kh {
                        reward = covered.cover(weighted, swept, leaf);
                    }
                    swept.pick(layout, leaf, reward.into())
                });
            }
        })
    }

    /// Writes a block's picks on a DAG to the rows of `out` from `first` on.
    fn write_greedy<T: Float>(
        &self,
        block: Block<'_, T>,
        greedy: &mut Greedy<T>,
        out: &mut PicksMut<'_>,
        first: usize,
    ) {
        greedy.run(block);
        let trunk_loss = greedy.trunk_loss();
        let wanted = block.options.method == Method::Kh && !out.gaps.is_empty();
        let gaps = wanted.then(|| greedy.gaps(block));
        for (lane, &swept) in block.rows.iter().enumerate() {
            let bundle_loss = self.totals.loss_with_no_picks(swept, self.layout.root());
            let (row, loss) = (first + lane, bundle_loss + trunk_loss[lane] * self.layout.scale);
            let mut picks = greedy.picks(lane).iter().copied();
            out.fill(row, loss, 0.0, || picks.next().unwrap_or(Pick::NONE));
            if let Some(gaps) = gaps {
                out.gaps[row] = gaps[lane].min(out.expected_loss[row]);
            }
        }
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
        let (plan, layout, width) = (self.plan::<T>(), &self.layout, self.classes.len());
        let out = Table { width, values: out };
        if let Some((_, trunk)) = &self.dag {
            let options = Options { min_reward: f64::MIN_POSITIVE, ..Options::default() };
            let extra = width * trunk.joints.len();
            return self.for_blocks(
                plan,
                scores,
                threads,
                extra,
                out,
                |out, first, rows, memory| {
                    memory.greedy.run(Block {
                        trunk,
                        weighted: plan,
                        ranking: plan,
                        rows,
                        k: width,
                        options,
                    });
                    for lane in 0..rows.len() {
                        let rewards = out.row(first + lane);
                        rewards.fill(0.0);
                        for pick in memory.greedy.picks(lane) {
                            rewards[pick.column as usize] = pick.reward;
                        }
                    }
                },
            );
        }
        self.for_rows(plan, scores, threads, 5 * width, out, |out, row, swept, memory| {
            let rewards = out.row(row);
            for (&column, &weight) in layout.columns.iter().zip(&plan.weights.leaf) {
                let reward = swept.row[column as usize] * weight;
                rewards[column as usize] = reward.into() * layout.scale;
            }
            memory.champions.clear();
            for group in 0..=layout.root() {
                let champion = memory.champions.of(plan, swept, group);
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
        self.for_rows(self.plan(), scores, threads, 3 * width, out, |out, row, swept, _| {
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

    /// Like `for_blocks`, a row at a time.
    fn for_rows<T: Float, O: Split>(
        &self,
        plan: Plan<'_, T>,
        scores: Scores<'_, T>,
        threads: Option<NonZeroUsize>,
        extra_nanos: usize,
        out: O,
        write: impl Fn(&mut O, usize, Swept<'_, T>, &mut Memory<T>) + Sync,
    ) -> Result<()> {
        self.for_blocks(plan, scores, threads, extra_nanos, out, |out, first, rows, memory| {
            for (row, &swept) in (first..).zip(rows) {
                write(out, row, swept, memory);
            }
        })
    }

    /// Sweeps the rows, and calls `write` with a part of `out`, a block of rows
    /// and its place in that part. `extra_nanos` is a rough cost of writing a row.
    fn for_blocks<T: Float, O: Split>(
        &self,
        plan: Plan<'_, T>,
        scores: Scores<'_, T>,
        threads: Option<NonZeroUsize>,
        extra_nanos: usize,
        out: O,
        write: impl Fn(&mut O, usize, &[Swept<'_, T>], &mut Memory<T>) + Sync,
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
