//! An index: texts whose classes are known, and so come first among their picks.

use std::num::NonZeroUsize;

use super::model::{Dense, one_row};
use super::{Error, Inputs, Model, Result, Rows};
use crate::features::{FeatureBuffers, fold, hash_term};
use crate::format::{File, ensure};
use crate::interrupt::Poll;
use crate::kh::Scoped;
use crate::picks::Pick;
use crate::{Float, Picks, PicksMut, Request};

/// A longer text is no entry.
pub const MOST_ENTRY_BYTES: usize = 4096;
/// Added to a probability, this makes its class the best under each of its ancestors.
const CERTAIN: f64 = 1e9;

/// Invariant: `hashes` rises, and an entry with several classes has its hash once for each.
#[derive(Default)]
pub(super) struct Index {
    hashes: Vec<u64>,
    columns: Vec<u32>,
}

impl Index {
    pub fn read(file: &File<'_>, classes: usize) -> Result<Self> {
        if file.dtype("index.hashes").is_none() {
            return Ok(Self::default());
        }
        let (hashes, columns) =
            (file.vector("index.hashes")?, file.indices("index.columns", classes)?);
        let rising = hashes.iter().zip(&columns).is_sorted_by(|a, b| a < b);
        ensure!(hashes.len() == columns.len() && rising, "its index is out of order");
        Ok(Self { hashes, columns })
    }

    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    /// The columns that the first text of row number `row` is an entry for.
    pub fn find<T>(&self, inputs: &Inputs, rows: Rows<'_, T>, row: usize) -> &[u32] {
        let text = inputs.first_text(rows, row).filter(|text| text.len() <= MOST_ENTRY_BYTES);
        let Some(text) = text.filter(|_| !self.is_empty()) else { return &[] };
        let hash = hash_term(fold(text).as_bytes());
        let start = self.hashes.partition_point(|&other| other < hash);
        &self.columns[start..self.hashes.partition_point(|&other| other <= hash)]
    }
}

impl Model {
    /// Picks again for each row that is an entry: its classes first, unless the scope rules them
    /// out, and then the best of the others. Rewards are still those of the model's probabilities.
    pub(super) fn obey_index<T: Float>(
        &self,
        rows: Rows<'_, T>,
        request: Request<'_>,
        out: &mut PicksMut<'_>,
    ) -> Result<()> {
        let request = Request { threads: Some(NonZeroUsize::MIN), ..request.at_most(out.k) };
        let whole = Request { min_reward: 0.0, ..request };
        let scoped = Scoped::new(self.decoder(), request.scope, request.method)?;
        let is_allowed =
            |column: &u32| scoped.allowed().is_none_or(|all| all.binary_search(column).is_ok());
        let (mut buffers, mut dense, mut poll) =
            (FeatureBuffers::default(), Dense::default(), Poll::start());
        for row in 0..self.inputs().count_rows(rows)? {
            let entry = self.index.find(self.inputs(), rows, row);
            let mut first = Vec::from_iter(entry.iter().copied().filter(is_allowed));
            if first.is_empty() {
                continue;
            }
            let features = self.features.extract(rows, row, &mut buffers)?;
            let mut proba = self
                .class_proba(features, &mut dense)
                .map_err(|_| Error::Overflow { row })?
                .to_vec();
            (0..)
                .zip(&mut proba)
                .filter(|(column, _)| !is_allowed(column))
                .for_each(|(_, p)| *p = 0.0);
            let mass = proba.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            proba.iter_mut().for_each(|p| *p /= mass);
            first.sort_by(|&a, &b| proba[b as usize].total_cmp(&proba[a as usize]));

            let (mut certain, mut others) = (proba.clone(), Picks::new(1, request.k));
            first.iter().for_each(|&column| certain[column as usize] += CERTAIN);
            scoped.topk(one_row(&certain), whole, others.as_mut())?;
            let others = others.columns.iter().filter_map(|&column| u32::try_from(column).ok());
            let columns =
                first.iter().copied().chain(others.filter(|column| !first.contains(column)));
            let (loss, picks) = self.price(&proba, columns);
            let mut wanted = picks.into_iter().enumerate();
            out.fill(row, loss, &whole, || {
                let (place, pick) = wanted.next()?;
                (place < first.len() || pick.reward >= request.min_reward).then_some(pick)
            });
            out.gaps.get_mut(row).into_iter().for_each(|gap| *gap = f64::NAN);
            poll.check()?;
        }
        Ok(())
    }

    /// The expected loss with no picks, and what each of `columns` saves after those before it.
    fn price(&self, proba: &[f64], columns: impl Iterator<Item = u32>) -> (f64, Vec<Pick>) {
        let decoder = self.decoder();
        let (taxonomy, weights, classes) =
            (decoder.taxonomy(), decoder.weights(), decoder.classes());
        let (mut under, mut loss) = (vec![0.0; taxonomy.node_count()], 0.0);
        for (&class, &p) in classes.iter().zip(proba) {
            (under[class as usize], loss) = (p, loss + weights.below(class) * p);
        }
        for &node in taxonomy.top_down()[1..].iter().rev() {
            under[taxonomy.parents(node)[0] as usize] += under[node as usize];
            loss += weights.of(node) * under[node as usize];
        }
        let picks = columns.map(|column| {
            let (mut node, probability) = (classes[column as usize], proba[column as usize]);
            let mut reward = weights.below(node) * probability;
            while node > 0 {
                reward += weights.of(node) * std::mem::take(&mut under[node as usize]);
                node = taxonomy.parents(node)[0];
            }
            Pick { column, probability, reward }
        });
        (loss, picks.collect())
    }
}
