//! Which rows are coded without a person: by an index, or because the model is sure enough.

use std::num::NonZeroUsize;

use serde::Deserialize;

use super::model::{Lazy, ROW_NANOS};
use super::{Model, Result, Rows};
use crate::features::Row;
use crate::format::ensure;
use crate::kh::Scoped;
use crate::kh::lazy::Marks;
use crate::linear::Overflow;
use crate::{Decoder, Float, Method, Scope};

/// What is to be done with a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Its text is an entry of the index, which gives its class.
    Index,
    /// The model is sure enough for the precision that was proved.
    Auto,
    /// A person must choose.
    Review,
    /// It is like nothing that the model was taught.
    Unknown,
}

/// A row's status and, under [`Status::Index`] and [`Status::Auto`], its code.
#[derive(Clone, Copy, Debug)]
pub struct Decision {
    /// What is to be done.
    pub status: Status,
    /// The node of the taxonomy, or 0 for none.
    pub node: u32,
    /// The total probability at or under it: 1 for an entry of the index, and NaN with no node.
    pub probability: f64,
}

impl Decision {
    /// No code: a person must choose.
    pub const REVIEW: Self = Self { status: Status::Review, node: 0, probability: f64::NAN };
    const UNKNOWN: Self = Self { status: Status::Unknown, ..Self::REVIEW };
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UnknownRule {
    /// How many features are terms.
    terms: u32,
    /// A text is unknown if its terms' squared length, times its best cosine, is below this.
    below: f64,
    /// Whether a row with no text is unknown.
    #[serde(default)]
    blank: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AutoRule {
    confidence: f64,
    /// The least depth of an automatic node that has classes under it.
    min_depth: Option<usize>,
}

pub(super) struct Rules {
    unknown: Option<UnknownRule>,
    auto: Option<AutoRule>,
    /// Under an automatic rule, whether each node has classes under it.
    is_branch: Vec<bool>,
}

impl Rules {
    pub fn new(
        unknown: Option<UnknownRule>,
        auto: Option<AutoRule>,
        decoder: &Decoder,
    ) -> Result<Self> {
        let mut is_branch = vec![];
        if let Some(AutoRule { confidence, .. }) = auto {
            ensure!(0.0 < confidence && confidence <= 1.0, "its confidence is out of range");
            let parents =
                decoder.classes().iter().flat_map(|&node| decoder.taxonomy().parents(node));
            is_branch = at_or_above(decoder, parents.copied());
        }
        Ok(Self { unknown, auto, is_branch })
    }
}

/// Marks `nodes` and all their ancestors.
fn at_or_above(decoder: &Decoder, nodes: impl Iterator<Item = u32>) -> Vec<bool> {
    let (mut marks, mut stack) =
        (vec![false; decoder.taxonomy().node_count()], Vec::from_iter(nodes));
    while let Some(node) = stack.pop() {
        if !std::mem::replace(&mut marks[node as usize], true) {
            stack.extend(decoder.taxonomy().parents(node));
        }
    }
    marks
}

impl Model {
    /// Writes each row's decision, by the rules in the model's file.
    ///
    /// The precision was proved with no scope. So a `scope` gives no row a code that it would not
    /// have had: it only sends to review a row whose code it rules out.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn decide<T: Float>(
        &self,
        rows: Rows<'_, T>,
        scope: Scope<'_>,
        threads: Option<NonZeroUsize>,
        out: &mut [Decision],
    ) -> Result<()> {
        let (decoder, classes) = (self.decoder(), self.decoder().classes());
        let scoped = Scoped::new(decoder, scope, Method::Kh)?;
        let featureless =
            self.for_each(rows, ROW_NANOS, threads, &mut *out, |out, at, row, lazy, _| {
                out[at] = self.decide_by_model(row, lazy)?;
                Ok(())
            })?;
        featureless.into_iter().for_each(|row| out[row] = Decision::UNKNOWN);
        for (row, decision) in out[..self.inputs().count_rows(rows)?].iter_mut().enumerate() {
            match *self.index.find(self.inputs(), rows, row) {
                [] => {}
                [column] => {
                    let node = classes[column as usize];
                    *decision = Decision { status: Status::Index, node, probability: 1.0 };
                }
                _ => *decision = Decision::REVIEW,
            }
        }
        if let Some(columns) = scoped.allowed() {
            let nodes = Vec::from_iter(columns.iter().map(|&at| classes[at as usize]));
            let reached = at_or_above(decoder, nodes.iter().copied());
            let is_ruled_out = |decision: &Decision| match decision.status {
                Status::Index => !nodes.contains(&decision.node),
                Status::Auto => !reached[decision.node as usize],
                _ => false,
            };
            out.iter_mut().filter(|own| is_ruled_out(own)).for_each(|own| *own = Decision::REVIEW);
        }
        Ok(())
    }

    fn decide_by_model(&self, row: Row<'_>, lazy: &mut Lazy) -> Result<Decision, Overflow> {
        let Rules { unknown, auto, is_branch } = &self.rules;
        let Some(tree) = self.tree.as_ref().filter(|_| unknown.is_some() || auto.is_some()) else {
            return Ok(Decision::REVIEW);
        };
        let mut decision = Decision::REVIEW;
        let (search, models) = self.search(tree, row, &Marks::ALL, lazy)?;
        if let Some(AutoRule { confidence, min_depth }) = *auto {
            let sure = search.deepest(tree, &models, self.decoder(), confidence)?;
            let is_deep = min_depth.is_some_and(|least| sure.depth >= least);
            if sure.node > 0 && (is_deep || !is_branch[sure.node as usize]) {
                decision = Decision {
                    status: Status::Auto,
                    node: sure.node,
                    probability: sure.probability,
                };
            }
        }
        if let Some(UnknownRule { terms, below, blank }) = *unknown {
            let known = row.features.iter().take_while(|feature| feature.index < terms);
            let length: f64 = known.map(|feature| feature.value * feature.value).sum();
            let cosine = if self.rerank.is_some() { lazy.reranked.best_cosine() } else { 1.0 };
            let is_unknown = if row.has_text { length * cosine.max(0.0) < below } else { blank };
            if is_unknown {
                decision = Decision::UNKNOWN;
            }
        }
        Ok(decision)
    }
}
