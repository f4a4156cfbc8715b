//! A compiled model: features, gates and a decoder.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;

use ndarray::{ArrayView1, Axis};
use serde::Deserialize;

use super::error::ensure;
use super::features::{self, Feature, Features, PartSpec};
use super::file::File;
use super::gates::{Gates, Overflow};
use super::lanes::Chunk;
use super::lazy::{Query, Search};
use super::outline::check_labels;
use super::tree::Tree;
use super::{Error, Inputs, Outline, Result, Rows, Value, Values};
use crate::parallel::{self, Split};
use crate::picks::{Pick, Table};
use crate::{Decoder, Float, Method, Options, PicksMut, Scores};

/// Rough costs of a row, to choose the number of threads.
const ROW_NANOS: usize = 2_000;
const CLASS_NANOS: usize = 8;
/// Each lazy pick rereads its siblings, so past this many the decoder is faster.
const MOST_LAZY_PICKS: usize = 256;

const LABEL_DTYPES: [&str; 12] = [
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16",
    "float32", "float64",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Spec {
    structure: Structure,
    sep: Option<String>,
    label_dtype: Option<String>,
    metadata: BTreeMap<String, String>,
    width: Option<u32>,
    parts: Vec<PartSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Structure {
    Flat,
    PerParent,
}

/// A fitted pipeline that answers from raw input. Any number of threads may share one.
pub struct Model {
    file: Vec<u8>,
    outline: Outline,
    classes: Values,
    label_dtype: Option<String>,
    metadata: BTreeMap<String, String>,
    features: Features,
    gates: Gates,
    /// `None` for a flat model, whose one gate has an output for each class.
    tree: Option<Tree>,
    decoder: Decoder,
}

/// A thread's buffers, so that a call allocates nothing once they have grown.
#[derive(Default)]
struct Scratch {
    features: features::Scratch,
    search: Search,
    dense: Dense,
}

#[derive(Default)]
struct Dense {
    shares: Vec<Chunk>,
    masses: Vec<f64>,
    proba: Vec<f64>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

impl Model {
    /// Reads the file at `path`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(std::fs::read(path)?)
    }

    /// Takes a file's contents, and checks every size and index in them.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let file = File::open(&bytes)?;
        let Spec { structure, sep, label_dtype, metadata, width, parts } = file.json("model")?;
        let known = label_dtype.as_deref().is_none_or(|name| LABEL_DTYPES.contains(&name));
        ensure!(known, "its labels have an unknown type");
        let outline = Outline::read(&file, sep)?;
        let classes = Values::read(&file, "classes.labels")?;
        check_labels("classes.labels", classes.iter())?;
        let numbers = classes.iter().all(|label| matches!(label, Value::Int(_)));
        ensure!(numbers || label_dtype.is_none(), "its labels are not all numbers");
        let (weights, decoder) = outline.decoder(&file.sized("classes.nodes", classes.len())?)?;
        let features = Features::read(&file, width, parts)?;
        let gates = Gates::read(&file, features.len())?;
        let tree = match structure {
            Structure::PerParent => Some(Tree::read(&file, &gates, &decoder, &weights)?),
            Structure::Flat => {
                let fits = gates.len() == 1 && gates.outputs(0).len() == classes.len();
                ensure!(fits, "a flat model needs one gate, with an output for each class");
                None
            }
        };
        Ok(Self {
            file: bytes,
            outline,
            classes,
            label_dtype,
            metadata,
            features,
            gates,
            tree,
            decoder,
        })
    }

    /// The contents of the model's file.
    pub fn as_bytes(&self) -> &[u8] {
        &self.file
    }

    /// The taxonomy's names and labels, and the loss.
    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// The label of each column, which is what a pick's column refers to.
    pub fn classes(&self) -> &Values {
        &self.classes
    }

    /// The numpy type that Python gives the labels, if they are numbers.
    pub fn label_dtype(&self) -> Option<&str> {
        self.label_dtype.as_deref()
    }

    /// The notes that were saved with the model.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// The columns that the model reads.
    pub fn inputs(&self) -> &Inputs {
        &self.features.inputs
    }

    /// The decoder for the rows of [`Self::proba`].
    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    /// The number of linear models: one in all, or one at each parent with a choice.
    pub fn gate_count(&self) -> usize {
        self.tree.as_ref().map_or(1, Tree::gate_count)
    }

    /// Whether [`Self::topk`] may leave the expected loss as NaN. That is so for
    /// a per-parent model whose paths differ in weight, where the loss takes
    /// every node's probability. [`Self::topk_exhaustive`] always gives it.
    pub fn defers_loss(&self) -> bool {
        self.tree.as_ref().is_some_and(|tree| tree.path_weight.is_none())
    }

    /// Writes the best `out.k` picks of each row. For K-H, a per-parent model
    /// evaluates only the nodes that can change them.
    ///
    /// # Panics
    /// If `out.k` exceeds the number of classes, or `out` is too short.
    pub fn topk<T: Float>(
        &self,
        rows: Rows<'_, T>,
        options: Options,
        mut out: PicksMut<'_>,
    ) -> Result<()> {
        assert!(out.k <= self.classes.len(), "k exceeds the number of classes");
        let lazy = options.method == Method::Kh && out.k <= MOST_LAZY_PICKS;
        let Some(tree) = self.tree.as_ref().filter(|_| lazy) else {
            return self.topk_exhaustive(rows, options, out);
        };
        out.reset_gaps(options.method);
        self.for_each(rows, ROW_NANOS, options.threads, out, |out, at, row, search, _| {
            search.start(self.query(tree, row));
            let mut outcome = Ok(());
            out.fill(at, tree.path_weight.unwrap_or(0.0), options.min_reward, || {
                search.next(self.query(tree, row)).unwrap_or_else(|overflow| {
                    outcome = Err(overflow);
                    Pick { column: 0, probability: 0.0, reward: f64::NEG_INFINITY }
                })
            });
            if tree.path_weight.is_none() {
                out.expected_loss[at] = f64::NAN;
            }
            outcome
        })
    }

    /// Like [`Self::topk`], but evaluates every node.
    pub fn topk_exhaustive<T: Float>(
        &self,
        rows: Rows<'_, T>,
        options: Options,
        out: PicksMut<'_>,
    ) -> Result<()> {
        self.for_each(rows, self.dense_nanos(), options.threads, out, |out, _, row, _, dense| {
            let proba = ArrayView1::from(self.class_proba(row, dense)?).insert_axis(Axis(0));
            // The probabilities are sound, so only the weights can be too large.
            let outcome = self.decoder.topk(Scores::Proba(proba), options, out.split_rows(1));
            outcome.map_err(|_| Overflow)
        })
    }

    /// Writes the probability of every class of each row, row after row.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn proba<T: Float>(
        &self,
        rows: Rows<'_, T>,
        threads: Option<NonZeroUsize>,
        out: &mut [f64],
    ) -> Result<()> {
        let out = Table { width: self.classes.len(), values: out };
        self.for_each(rows, self.dense_nanos(), threads, out, |out, at, row, _, dense| {
            out.row(at).copy_from_slice(self.class_proba(row, dense)?);
            Ok(())
        })
    }

    /// Writes how many gates lazy K-H evaluates for `k` picks in each row.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn gates_opened<T: Float>(
        &self,
        rows: Rows<'_, T>,
        k: usize,
        out: &mut [f64],
    ) -> Result<()> {
        let out = Table { width: 1, values: out };
        self.for_each(rows, ROW_NANOS, None, out, |out, at, row, search, _| {
            out.row(at)[0] = 1.0;
            if let Some(tree) = &self.tree {
                search.start(self.query(tree, row));
                for _ in 0..k.min(self.classes.len()) {
                    search.next(self.query(tree, row))?;
                }
                out.row(at)[0] = search.opened() as f64;
            }
            Ok(())
        })
    }

    fn query<'a>(&'a self, tree: &'a Tree, row: &'a [Feature]) -> Query<'a> {
        Query { tree, gates: &self.gates, file: &self.file, row }
    }

    fn class_proba<'a>(
        &self,
        row: &[Feature],
        dense: &'a mut Dense,
    ) -> Result<&'a [f64], Overflow> {
        let Dense { shares, masses, proba } = dense;
        self.gates.all(&self.file, row, shares)?;
        let shares = shares.as_flattened();
        let Some(tree) = &self.tree else { return Ok(&shares[..self.classes.len()]) };
        proba.resize(self.classes.len(), 0.0);
        tree.spread(&self.gates, shares, masses, proba);
        Ok(proba)
    }

    fn dense_nanos(&self) -> usize {
        ROW_NANOS + CLASS_NANOS * self.classes.len()
    }

    /// Calls `write` with a part of `out`, a row's place in that part, and its features.
    fn for_each<T: Float, O: Split>(
        &self,
        rows: Rows<'_, T>,
        row_nanos: usize,
        threads: Option<NonZeroUsize>,
        out: O,
        write: impl Fn(&mut O, usize, &[Feature], &mut Search, &mut Dense) -> Result<(), Overflow>
        + Sync,
    ) -> Result<()> {
        let count = self.inputs().count_rows(rows)?;
        parallel::for_rows(count, row_nanos, threads, out, |range, mut part| {
            SCRATCH.with_borrow_mut(|Scratch { features, search, dense }| {
                let outcome = range.enumerate().try_for_each(|(at, row)| {
                    let values = self.features.extract(rows, row, features)?;
                    write(&mut part, at, values, search, dense).map_err(|_| Error::Overflow { row })
                });
                features.trim();
                outcome
            })
        })
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Model")
            .field("classes", &self.classes.len())
            .field("features", &self.features.len())
            .field("gates", &self.gate_count())
            .finish_non_exhaustive()
    }
}
