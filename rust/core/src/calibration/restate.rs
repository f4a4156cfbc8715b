//! What given picks are worth under given probabilities.

use super::block::Odds;
use crate::picks::Pick;
use crate::simd::{Real, WIDTH, by_lane, dispatch};
use crate::taxonomy::Lists;
use crate::{Decoder, PicksMut, Request, Taxonomy, Weights};

/// The loss, by the columns that pay for each node. It holds on a DAG too.
#[derive(Debug)]
pub struct Coverage {
    weights: Weights,
    /// The columns at or under each node that has a weight.
    payers: Lists,
    /// Each column's loss when nothing is picked.
    losses: Vec<f64>,
}

/// Memory that is reused from row to row.
#[derive(Default)]
pub struct Scratch {
    /// A node is covered where its mark is `stamp`, so a new stamp uncovers all.
    marks: Vec<u64>,
    stamp: u64,
    stack: Vec<u32>,
    picks: Vec<i64>,
    highest: Vec<(f64, usize)>,
}

impl Coverage {
    pub fn new(taxonomy: &Taxonomy, weights: &Weights, classes: &[u32]) -> Self {
        let (mut pairs, mut losses, mut scratch) = (Vec::new(), Vec::new(), Scratch::default());
        for (column, &class) in (0..).zip(classes) {
            let mut loss = weights.below(class);
            scratch.uncover(taxonomy);
            scratch.cover(taxonomy, class, |node| {
                loss += weights.of(node);
                pairs.extend((weights.of(node) > 0.0).then_some((node, column)));
            });
            losses.push(loss);
        }
        let payers = Lists::new(taxonomy.node_count(), pairs.iter().copied());
        Self { weights: weights.clone(), payers, losses }
    }

    /// Keeps the columns in `out`, as far as the request allows, and writes the rest anew.
    pub fn restate(
        &self,
        decoder: &Decoder,
        Odds { columns, totals }: Odds<'_>,
        request: &Request,
        scratch: &mut Scratch,
        out: &mut PicksMut<'_>,
    ) {
        let losses = dispatch!(_simd => {
            columns.iter().zip(&self.losses).fold([0.0; WIDTH], |sums, (odds, loss)| {
                by_lane(|lane| sums[lane] + loss * f64::from(odds[lane]))
            })
        });
        out.gaps.fill(f64::NAN);
        let mut picks = std::mem::take(&mut scratch.picks);
        for lane in 0..out.expected_loss.len() {
            let odds = |column: u32| -> f64 { columns[column as usize][lane].into() };
            out.columns[lane * out.k..][..out.k].clone_into(&mut picks);
            let mut picked = picks.iter().filter_map(|&column| u32::try_from(column).ok());
            scratch.uncover(decoder.taxonomy());
            out.fill(lane, losses[lane] / totals[lane], request, || {
                let column = picked.next()?;
                let class = decoder.classes()[column as usize];
                let mut saved = self.weights.below(class) * odds(column);
                scratch.cover(decoder.taxonomy(), class, |node| {
                    saved += self.weights.of(node) * sum(self.payers.get(node), odds);
                });
                let total = totals[lane];
                Some(Pick { column, probability: odds(column) / total, reward: saved / total })
            });
        }
        scratch.picks = picks;
    }
}

/// Sums in four parts, so that fewer additions wait for one another.
#[inline]
fn sum(columns: &[u32], odds: impl Fn(u32) -> f64) -> f64 {
    let (fours, rest) = columns.as_chunks::<4>();
    let mut sums = [0.0; 4];
    for four in fours {
        sums = std::array::from_fn(|at| sums[at] + odds(four[at]));
    }
    rest.iter().map(|&column| odds(column)).chain(sums).sum()
}

impl Scratch {
    fn uncover(&mut self, taxonomy: &Taxonomy) {
        self.marks.resize(taxonomy.node_count(), 0);
        self.stamp += 1;
    }

    /// Covers `class` and its ancestors, and shows `visit` those that were not covered yet.
    fn cover(&mut self, taxonomy: &Taxonomy, class: u32, mut visit: impl FnMut(u32)) {
        self.stack.push(class);
        while let Some(node) = self.stack.pop() {
            if std::mem::replace(&mut self.marks[node as usize], self.stamp) != self.stamp {
                visit(node);
                self.stack.extend(taxonomy.parents(node));
            }
        }
    }

    /// Writes the `allowed` columns with the highest `scores`. Of equal ones, the lower wins.
    pub fn pick_highest<T: Real>(
        &mut self,
        scores: &[T],
        allowed: Option<&[u32]>,
        out: &mut [i64],
    ) {
        if let Some(allowed) = allowed {
            let scores: Vec<_> = allowed.iter().map(|&column| scores[column as usize]).collect();
            self.pick_highest(&scores, None, out);
            let picked = out.iter_mut().filter(|column| **column >= 0);
            return picked.for_each(|column| *column = allowed[*column as usize].into());
        }
        let (k, highest) = (out.len(), &mut self.highest);
        // Adding 0 has turned -0 into 0, so the total order is the usual one.
        let prune = |highest: &mut Vec<(f64, usize)>| {
            highest.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            highest.truncate(k);
        };
        let entry = |column: usize| (scores[column].into() + 0.0, column);
        let (mut next, mut bar) = (k.min(scores.len()), -T::INFINITY);
        highest.clear();
        highest.extend((0..next).map(entry));
        while let Some(skipped) = scores[next..].iter().position(|&score| score > bar) {
            highest.push(entry(next + skipped));
            next += skipped + 1;
            if highest.len() == 2 * k {
                prune(highest);
                bar = scores[highest[k - 1].1];
            }
        }
        prune(highest);
        for (place, slot) in out.iter_mut().enumerate() {
            *slot = highest.get(place).map_or(-1, |&(_, column)| column as i64);
        }
    }
}
