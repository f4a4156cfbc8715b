//! Why a class stands where it does among a row's picks.
//!
//! A word's weight is measured by leaving it out of the row. That holds for any features, such
//! as pieces of words and pairs of them, and for flat models as for per-parent ones.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::model::Dense;
use super::{Error, Kind, Model, Result, Rows, Value};
use crate::features::{FeatureBuffers, Row};
use crate::interrupt::Poll;
use crate::kh::Scoped;
use crate::{Float, Method, Picks, Request, Scope};

/// Each distinct word costs a pass over the text, so a longer text is refused.
const MOST_WORDS: usize = 5_000;
const MOST_BYTES: usize = 100_000;

/// One class of one row, as [`Model::explain`] finds it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// How many classes K-H picks before it.
    pub position: usize,
    /// The nodes on its path, from the top. A class at an inner node has that node once more,
    /// for itself apart from the classes under it.
    pub levels: Vec<Level>,
}

/// A node on the path to a class.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Level {
    /// The node's number in the taxonomy.
    pub node: u32,
    /// The total probability at or under it.
    pub probability: f64,
    /// Its probability given the level above.
    pub conditional: f64,
    /// Its part of the class's reward: its weight times its probability, or 0 if it is covered.
    pub reward: f64,
    /// The column of the earlier pick that covers it, and so had that reward.
    pub covered_by: Option<u32>,
    /// What bears on the choice between it and its siblings, the heaviest first.
    pub evidence: Vec<Evidence>,
}

/// A word of a text, the whole of another input, or an encoder's embedding.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evidence {
    /// Its place among the model's [`Inputs`](super::Inputs).
    pub input: usize,
    /// The word in lower case, if the input is a text. The embedding has no word, and the
    /// first text as its input. It stays as it is while a word is left out.
    pub word: Option<String>,
    /// How far the logarithm of the node's odds against its siblings falls without it.
    pub weight: f64,
}

impl Model {
    /// Explains the class `column` in the one row of `rows`, given `scope`. It needs a tree.
    pub fn explain<T: Float>(
        &self,
        rows: Rows<'_, T>,
        column: u32,
        scope: Scope<'_>,
    ) -> Result<Explanation> {
        if self.reads_scores() {
            return Err(Error::NothingToExplain);
        }
        let decoder = self.decoder();
        decoder.taxonomy().require_tree("explain")?;
        let unknown = crate::Error::UnknownColumn { column: column as usize };
        let class = *decoder.classes().get(column as usize).ok_or(unknown)?;
        let given = self.inputs().check(rows)?;
        if given != 1 {
            return Err(Error::NotOneRow { given });
        }
        let scoped = Scoped::new(decoder, scope, Method::Kh)?;
        let mut path = Path::new(self, class, scoped.allowed());
        let mut buffers = FeatureBuffers::default();
        let row = self.features.extract(rows, 0, &mut buffers)?;

        let mut ranking = Picks::new(1, decoder.classes().len());
        let request = Request { scope, ..Request::new(ranking.k) };
        self.decode_row(row, &scoped, request, &mut path.dense, ranking.as_mut())
            .map_err(|_| Error::Overflow { row: 0 })?;
        if !self.index.is_empty() {
            self.obey_index(rows, request, &mut ranking.as_mut())?;
        }
        let position = ranking.columns.iter().position(|&other| other == i64::from(column));
        let position = position.ok_or(Error::OutOfScope)?;
        let splits = path.splits(row)?;
        let whole = splits.first().map_or(1.0, |split| split.under + split.beside);
        let level = |(at, (&node, split)): (usize, (&u32, &Split))| {
            let mut earlier = ranking.columns[..position].iter().map(|&other| other as u32);
            let covered_by = earlier.find(|&other| path.shared[other as usize] > Some(at));
            let (weights, itself) = (decoder.weights(), at == decoder.taxonomy().depth_of(class));
            let weight = if itself { weights.below(node) } else { weights.of(node) };
            let probability = split.under / whole;
            let conditional = split.under / (split.under + split.beside).max(f64::MIN_POSITIVE);
            let reward = if covered_by.is_some() { 0.0 } else { weight * probability };
            Level { node, probability, conditional, reward, covered_by, evidence: vec![] }
        };
        let mut levels: Vec<_> = path.nodes.iter().zip(&splits).enumerate().map(level).collect();

        let mut poll = Poll::start();
        self.leave_out_each(rows, row, |input, word, rest| {
            poll.check()?;
            for ((level, with), without) in levels.iter_mut().zip(&splits).zip(path.splits(rest)?) {
                let weight = with.log_odds() - without.log_odds();
                // Below this, it is the rounding of sums that cancel.
                if weight.is_finite() && weight.abs() > 1e-9 {
                    level.evidence.push(Evidence { input, word: word.map(Into::into), weight });
                }
            }
            Ok(())
        })?;
        for level in &mut levels {
            level.evidence.sort_by(|a, b| b.weight.abs().total_cmp(&a.weight.abs()));
        }
        Ok(Explanation { position, levels })
    }

    /// Shows `see` the embedding, each word and each other input, and the row without it.
    fn leave_out_each<T: Float>(
        &self,
        rows: Rows<'_, T>,
        row: Row<'_>,
        mut see: impl FnMut(usize, Option<&str>, Row<'_>) -> Result<()>,
    ) -> Result<()> {
        if !row.embedding.is_empty() && self.inputs().encoder().is_some() {
            let text = self.inputs().kinds().iter().position(|&kind| kind == Kind::Text);
            see(text.expect("an encoder reads a text"), None, Row { embedding: &[], ..row })?;
        }
        let features = row.features;
        let sources: Vec<_> = features.iter().map(|&f| self.features.whole_input(f)).collect();
        for &input in BTreeSet::from_iter(sources.iter().flatten()) {
            let rest = features.iter().zip(&sources).filter(|&(_, &source)| source != Some(input));
            let rest: Vec<_> = rest.map(|(&feature, _)| feature).collect();
            see(input, None, Row { features: &rest, ..row })?;
        }
        let Rows::Values(values) = rows else { return Ok(()) };
        let mut buffers = FeatureBuffers::default();
        for (input, (&value, &kind)) in values.iter().zip(self.inputs().kinds()).enumerate() {
            let (Value::Text(text), Kind::Text) = (value, kind) else { continue };
            let too_many = || {
                let name = self.inputs().names().map(|names| names.get(input).quoted());
                Error::TooManyWords { text: name.unwrap_or_else(|| "the text".into()) }
            };
            for (word, places) in words(text).ok_or_else(too_many)? {
                let mut rest = text.to_string();
                places.into_iter().rev().for_each(|place| rest.replace_range(place, ""));
                let mut cells = values.to_vec();
                cells[input] = Value::Text(&rest);
                let rest = self.features.extract(Rows::values(&cells), 0, &mut buffers)?;
                see(input, Some(&word), rest)?;
            }
        }
        Ok(())
    }
}

/// The probability under a node, and under its siblings.
struct Split {
    under: f64,
    beside: f64,
}

impl Split {
    fn log_odds(&self) -> f64 {
        libm::log(self.under) - libm::log(self.beside)
    }
}

/// The way to a class.
struct Path<'a> {
    model: &'a Model,
    /// One for each level.
    nodes: Vec<u32>,
    /// How many levels each column shares with the class, or `None` outside the scope.
    shared: Vec<Option<usize>>,
    dense: Dense,
}

impl<'a> Path<'a> {
    fn new(model: &'a Model, class: u32, allowed: Option<&[u32]>) -> Self {
        let (taxonomy, classes) = (model.decoder().taxonomy(), model.decoder().classes());
        let above = |&node: &u32| taxonomy.parents(node).first().copied();
        let mut nodes: Vec<_> =
            std::iter::successors(Some(class), above).take_while(|&node| node > 0).collect();
        nodes.reverse();
        let mut depths = vec![0; taxonomy.node_count()];
        for &node in &taxonomy.top_down()[1..] {
            let depth = taxonomy.depth_of(node);
            let on_path = nodes.get(depth - 1) == Some(&node);
            depths[node as usize] =
                if on_path { depth } else { depths[taxonomy.parents(node)[0] as usize] };
        }
        if !taxonomy.children(class).is_empty() {
            nodes.push(class);
        }
        depths[class as usize] = nodes.len();
        let is_allowed = |column| allowed.is_none_or(|list| list.binary_search(&column).is_ok());
        let shared = (0..).zip(classes).map(|(at, &v)| is_allowed(at).then(|| depths[v as usize]));
        Self { model, nodes, shared: shared.collect(), dense: Dense::default() }
    }

    /// Each level's split, before it is divided by the scope's probability.
    fn splits(&mut self, row: Row<'_>) -> Result<Vec<Split>> {
        let proba = self.model.class_proba(row, &mut self.dense);
        let mut parting = vec![0.0; self.nodes.len() + 1];
        for (shared, p) in self.shared.iter().zip(proba.map_err(|_| Error::Overflow { row: 0 })?) {
            shared.inspect(|&levels| parting[levels] += p);
        }
        let (mut under, mut splits) = (0.0, vec![]);
        for pair in parting.windows(2).rev() {
            under += pair[1];
            splits.push(Split { under, beside: pair[0] });
        }
        splits.reverse();
        Ok(splits)
    }
}

/// Where each distinct word is, unless there are too many. In scripts that are written without
/// spaces, from the Chinese radicals to the ideographs, a character is a word.
fn words(text: &str) -> Option<BTreeMap<String, Vec<Range<usize>>>> {
    let parts = |c: char| c.is_whitespace() || ",;:/|()[]{}<>\"!?".contains(c);
    let alone = |c: char| ('\u{2e80}'..'\u{a000}').contains(&c);
    let runs = text.split(|c| parts(c) || alone(c)).map(|run| run.trim_end_matches('.'));
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (count, word) in runs.chain(text.matches(alone)).filter(|w| !w.is_empty()).enumerate() {
        if count == MOST_WORDS || text.len() > MOST_BYTES {
            return None;
        }
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        found.entry(word.to_lowercase()).or_default().push(start..start + word.len());
    }
    Some(found)
}
