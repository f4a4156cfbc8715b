//! A compiled model: features, linear models and a decoder.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ndarray::{ArrayView1, Axis};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::calibrated::{Calibrated, CalibratorSpec, with_scores};
use super::decide::{AutoRule, Rules, UnknownRule};
use super::index::Index;
use super::taxonomy::LabelledTaxonomy;
use crate::features::{
    EncoderSpec, FeatureBuffers, FeatureSpec, Features, Inputs, Kind, PartSpec, PiecesSpec, Row,
    Rows,
};
use crate::format::{Bytes, Error, File, Result, Value, Values, check_labels, ensure, make_room};
use crate::kh::Scoped;
use crate::kh::lazy::{Evaluated, LazySearch, Marks, ModelTree};
use crate::linear::{LinearModels, Overflow, RowModels, Sums};
use crate::parallel::{self, Split};
use crate::picks::Table;
use crate::rerank::{ROW_WIDTH, Rerank, RerankSpec, Reranked};
use crate::simd::Chunk;
use crate::{Calibration, Decoder, Deepest, Float, Method, PicksMut, Request, Scope, Scores};

/// Rough costs of a row, to choose the number of threads.
pub(super) const ROW_NANOS: usize = 2_000;
const CLASS_NANOS: usize = 8;
const BYTE_NANOS: usize = 40;
/// Each lazy pick rereads its siblings, so past this many the decoder is faster.
const MOST_LAZY_PICKS: usize = 256;

/// The most memory that an output or a node takes in a [`ModelTree`].
const EDGE_BYTES: usize = 256;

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
    encoder: Option<EncoderSpec>,
    pieces: Option<PiecesSpec>,
    rerank: Option<RerankSpec>,
    unknown: Option<UnknownRule>,
    auto: Option<AutoRule>,
    #[serde(default)]
    clean: bool,
    calibrator: Option<CalibratorSpec>,
    /// How the model was fitted. Predicting needs none of it.
    #[serde(default, rename = "fit")]
    _fit: IgnoredAny,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Structure {
    Flat,
    PerParent,
    /// A calibrator alone, whose rows are another model's scores.
    Scores,
}

/// A fitted model that answers from raw input. Any number of threads may share one.
pub struct Model {
    file: Bytes,
    structure: Structure,
    taxonomy: LabelledTaxonomy,
    classes: Values,
    label_dtype: Option<String>,
    metadata: BTreeMap<String, String>,
    pub(super) features: Features,
    linear: LinearModels,
    /// `None` for a flat model, whose one linear model has an output for each class.
    pub(super) tree: Option<ModelTree>,
    pub(super) rerank: Option<Rerank>,
    pub(super) index: Index,
    pub(super) rules: Rules,
    calibrated: Option<Calibrated>,
    decoder: Decoder,
}

/// A thread's buffers, so that a call allocates nothing once they have grown.
#[derive(Default)]
struct ThreadBuffers {
    features: FeatureBuffers,
    lazy: Lazy,
    dense: Dense,
}

#[derive(Default)]
pub(super) struct Lazy {
    search: LazySearch,
    pub reranked: Reranked,
    sums: Sums,
}

#[derive(Default)]
pub(super) struct Dense {
    lazy: Lazy,
    shares: Vec<Chunk<f64>>,
    reached: Vec<f64>,
    proba: Vec<f64>,
}

thread_local! {
    /// Taken out while in use, since a signal's handler may call a model meanwhile.
    static BUFFERS: Cell<Option<Box<ThreadBuffers>>> = const { Cell::new(None) };
}

impl Model {
    /// Reads the file at `path`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(std::fs::read(path)?)
    }

    /// Takes a file's contents, and checks every size and index in them.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::from_shared(Arc::new(bytes))
    }

    /// Like [`Self::from_bytes`], with no copy of contents that something else owns. They must
    /// never change.
    pub fn from_shared(bytes: Arc<dyn AsRef<[u8]> + Send + Sync>) -> Result<Self> {
        let file = File::open(&bytes)?;
        let Spec {
            structure,
            sep,
            label_dtype,
            metadata,
            width,
            parts,
            encoder,
            pieces,
            rerank,
            unknown,
            auto,
            clean,
            calibrator,
            ..
        } = file.json("model")?;
        // The `fit` command of hitopk 0.1 left this note, and cleaned the cells itself.
        let clean = clean || (!file.has_hashes() && metadata.contains_key("fit.categories"));
        let known = label_dtype.as_deref().is_none_or(|name| LABEL_DTYPES.contains(&name));
        ensure!(known, "its labels have an unknown type");
        let taxonomy = LabelledTaxonomy::read(&file, sep)?;
        let classes = Values::read(&file, "classes.labels")?;
        check_labels("classes.labels", classes.iter())?;
        let numbers = classes.iter().all(|label| matches!(label, Value::Int(_)));
        ensure!(numbers || label_dtype.is_none(), "its labels are not all numbers");
        let decoder = taxonomy.decoder(&file.sized("classes.nodes", classes.len())?)?;
        let calibrated =
            calibrator.map(|spec| Calibrated::read(&file, spec, &decoder)).transpose()?;
        let features = Features::read(&file, FeatureSpec { width, clean, parts, encoder, pieces })?;
        let linear = LinearModels::read(&file, &features, calibrated.is_some())?;
        let tree = match structure {
            Structure::Scores => {
                let inputs = &features.inputs;
                let fits = inputs.width() == Some(classes.len())
                    && inputs.kinds() == vec![Kind::Number; classes.len()];
                ensure!(
                    fits && calibrated.is_some(),
                    "a model of scores needs a calibrator, and a number for each class"
                );
                None
            }
            Structure::PerParent => {
                ensure!(calibrated.is_none(), "a per-parent model cannot have a calibrator");
                Some(read_tree(&file, &linear, &decoder)?)
            }
            Structure::Flat => {
                let fits = linear.len() == 1 && linear.outputs(0).len() == classes.len();
                ensure!(fits, "a flat model needs one linear model, with an output for each class");
                None
            }
        };
        let index = Index::read(&file, classes.len())?;
        let is_plain = rerank.is_none() && unknown.is_none() && auto.is_none() && index.is_empty();
        ensure!(is_plain || tree.is_some(), "only a per-parent model can have a rerank or rules");
        let rules = Rules::new(unknown, auto, &decoder)?;
        let rerank =
            rerank.map(|spec| Rerank::read(&file, spec, &features, classes.len())).transpose()?;
        Ok(Self {
            file: bytes,
            structure,
            taxonomy,
            classes,
            label_dtype,
            metadata,
            features,
            linear,
            tree,
            rerank,
            index,
            rules,
            calibrated,
            decoder,
        })
    }

    /// The contents of the model's file.
    pub fn as_bytes(&self) -> &[u8] {
        (*self.file).as_ref()
    }

    /// The taxonomy's names and labels, and the loss.
    pub fn taxonomy(&self) -> &LabelledTaxonomy {
        &self.taxonomy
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

    /// Whether training saw `value` among the categories of the input at that place.
    pub fn knows_category(&self, input: usize, value: Value<'_>) -> bool {
        self.features.knows_category(input, value)
    }

    /// Whether the input at that place takes categories that must be given as numbers.
    pub fn has_numeric_categories(&self, input: usize) -> bool {
        self.features.has_numeric_categories(input)
    }

    /// What the model's calibrator learned, if it has one.
    pub fn calibration(&self) -> Option<&Calibration> {
        self.calibrated.as_ref().map(|calibrated| &calibrated.calibration)
    }

    /// Whether the model is a calibrator alone, whose rows have a score for each class.
    pub fn reads_scores(&self) -> bool {
        self.structure == Structure::Scores
    }

    /// Whether the picks are sure to be the best under [`Self::proba`], so that every gap is 0.
    pub fn is_optimal(&self, method: Method) -> bool {
        let is_sharpened = self.calibration().is_some_and(|own| own.temperature != 1.0);
        self.decoder.is_optimal(method) && !is_sharpened && self.index.is_empty()
    }

    /// The calibrator, if the rows go straight to it.
    fn calibrator_alone(&self) -> Option<&Calibrated> {
        self.calibrated.as_ref().filter(|_| self.reads_scores())
    }

    /// The decoder for the rows of [`Self::proba`].
    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    /// The number of linear models: one in all, or one at each parent with a choice.
    pub fn linear_model_count(&self) -> usize {
        self.tree.as_ref().map_or(self.linear.len(), ModelTree::model_count)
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
    /// If `out` is too short.
    pub fn topk<T: Float>(
        &self,
        rows: Rows<'_, T>,
        request: Request<'_>,
        out: PicksMut<'_>,
    ) -> Result<()> {
        self.topk_flagged(rows, request, out).map(drop)
    }

    /// Like [`Self::topk`], and returns the rows in which the model knows no feature, such as
    /// an empty text. Their picks say only which classes were common in training.
    pub fn topk_flagged<T: Float>(
        &self,
        rows: Rows<'_, T>,
        request: Request<'_>,
        mut out: PicksMut<'_>,
    ) -> Result<Vec<usize>> {
        let mut featureless = self.search_all(rows, request, out.reborrow())?;
        if !self.index.is_empty() {
            self.obey_index(rows, request, &mut out)?;
            featureless.retain(|&row| self.index.find(self.inputs(), rows, row).is_empty());
        }
        Ok(featureless)
    }

    fn search_all<T: Float>(
        &self,
        rows: Rows<'_, T>,
        request: Request<'_>,
        mut out: PicksMut<'_>,
    ) -> Result<Vec<usize>> {
        let request = request.at_most(out.k);
        let lazy = request.method == Method::Kh && request.k <= MOST_LAZY_PICKS;
        let Some(tree) = self.tree.as_ref().filter(|_| lazy) else {
            return self.decode_all(rows, request, out);
        };
        let marks = Marks::new(tree, request.scope)?;
        out.reset_gaps(request.method);
        self.for_each(rows, ROW_NANOS, request.threads, out, |out, at, row, lazy, _| {
            let ((search, models), mut outcome) = (self.search(tree, row, &marks, lazy)?, Ok(()));
            out.fill(at, tree.path_weight.unwrap_or(0.0), &request, || {
                search.next(tree, &models).map_err(|overflow| outcome = Err(overflow)).ok()?
            });
            if tree.path_weight.is_none() || search.mass() == 0.0 {
                out.expected_loss[at] = f64::NAN;
            }
            outcome
        })
    }

    /// Like [`Self::topk`], but evaluates every node.
    pub fn topk_exhaustive<T: Float>(
        &self,
        rows: Rows<'_, T>,
        request: Request<'_>,
        mut out: PicksMut<'_>,
    ) -> Result<()> {
        self.decode_all(rows, request, out.reborrow())?;
        if self.index.is_empty() { Ok(()) } else { self.obey_index(rows, request, &mut out) }
    }

    fn decode_all<T: Float>(
        &self,
        rows: Rows<'_, T>,
        request: Request<'_>,
        out: PicksMut<'_>,
    ) -> Result<Vec<usize>> {
        if let Some(Calibrated { calibrator, calibration }) = self.calibrator_alone() {
            with_scores(self.inputs(), rows, |scores| {
                calibrator.topk(calibration, scores, request, out)
            })?;
            return Ok(vec![]);
        }
        let scoped = Scoped::new(&self.decoder, request.scope, request.method)?;
        self.for_each(rows, self.dense_nanos(), request.threads, out, |out, _, row, _, dense| {
            self.decode_row(row, &scoped, request, dense, out.split_rows(1))
        })
    }

    /// Evaluates every node for one row, and writes its picks. `scoped` has the request's scope.
    pub(super) fn decode_row(
        &self,
        row: Row<'_>,
        scoped: &Scoped<'_>,
        request: Request<'_>,
        dense: &mut Dense,
        out: PicksMut<'_>,
    ) -> Result<(), Overflow> {
        let outcome = if let Some(Calibrated { calibrator, calibration }) = &self.calibrated {
            self.linear.evaluate_all(row, &mut dense.lazy.sums, &mut dense.shares)?;
            let scores = one_row(&dense.shares.as_flattened()[..self.classes.len()]);
            calibrator.topk(calibration, scores, request, out)
        } else {
            scoped.topk(one_row(self.class_proba(row, dense)?), request, out)
        };
        // The scores are sound, so only the weights can be too large.
        outcome.map_err(|_| Overflow)
    }

    /// Writes the deepest sure node of each row, as [`Decoder::deepest`] does. A per-parent
    /// model evaluates only the sure nodes. A row in which it knows no feature gets the root.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn deepest<T: Float>(
        &self,
        rows: Rows<'_, T>,
        confidence: f64,
        scope: Scope<'_>,
        threads: Option<NonZeroUsize>,
        out: &mut [Deepest],
    ) -> Result<()> {
        Deepest::check(self.decoder.taxonomy(), confidence)?;
        if let Some(Calibrated { calibrator, calibration }) = self.calibrator_alone() {
            return with_scores(self.inputs(), rows, |scores| {
                calibrator.deepest(calibration, scores, confidence, scope, threads, out)
            });
        }
        let featureless = if let Some(tree) = &self.tree {
            let marks = Marks::new(tree, scope)?;
            self.for_each(rows, ROW_NANOS, threads, &mut *out, |out, at, row, lazy, _| {
                let (search, models) = self.search(tree, row, &marks, lazy)?;
                out[at] = search.deepest(tree, &models, &self.decoder, confidence)?;
                Ok(())
            })
        } else {
            let scoped = Scoped::new(&self.decoder, scope, Method::Kh)?;
            self.for_each(rows, self.dense_nanos(), threads, &mut *out, |out, at, row, _, dense| {
                let proba = one_row(self.class_proba(row, dense)?);
                scoped.deepest(proba, confidence, None, &mut out[at..]).map_err(|_| Overflow)
            })
        };
        featureless?.into_iter().for_each(|row| out[row] = Deepest::ROOT);
        Ok(())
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
        if let Some(Calibrated { calibrator, calibration }) = self.calibrator_alone() {
            return with_scores(self.inputs(), rows, |scores| {
                calibrator.proba(calibration, scores, threads, out)
            });
        }
        let out = Table { width: self.classes.len(), values: out };
        self.for_each(rows, self.dense_nanos(), threads, out, |out, at, row, _, dense| {
            out.row(at).copy_from_slice(self.class_proba(row, dense)?);
            Ok(())
        })
        .map(drop)
    }

    /// Writes how many node models lazy K-H evaluates for `k` picks in each row.
    ///
    /// # Panics
    /// If `out` is too short.
    pub fn models_opened<T: Float>(
        &self,
        rows: Rows<'_, T>,
        k: usize,
        out: &mut [f64],
    ) -> Result<()> {
        let out = Table { width: 1, values: out };
        self.for_each(rows, ROW_NANOS, None, out, |out, at, row, lazy, _| {
            out.row(at)[0] = self.linear_model_count() as f64;
            if let Some(tree) = &self.tree {
                let (search, models) = self.search(tree, row, &Marks::ALL, lazy)?;
                for _ in 0..k.min(self.classes.len()) {
                    search.next(tree, &models)?;
                }
                out.row(at)[0] = search.opened() as f64;
            }
            Ok(())
        })
        .map(drop)
    }

    /// For training: writes what [`Rerank::describe`] does for each row, given the `shares` of
    /// every output and its one of `vectors`.
    #[doc(hidden)]
    pub fn describe_rerank(&self, shares: &[f64], vectors: &[f32], out: &mut [f64]) {
        let (Some(tree), Some(rerank)) = (&self.tree, &self.rerank) else { return };
        let (rows, mut padded) = (out.len().div_ceil(ROW_WIDTH).max(1), vec![]);
        let given = shares.chunks(shares.len() / rows).zip(vectors.chunks(vectors.len() / rows));
        for ((shares, vector), out) in given.zip(out.chunks_mut(ROW_WIDTH)) {
            tree.pad(shares, &mut padded);
            let Ok(()) = rerank.describe(tree, &Evaluated(tree, &padded), vector, out);
        }
    }

    /// Starts one row's search, which is reranked and then conditioned on a scope.
    #[inline]
    pub(super) fn search<'a>(
        &'a self,
        tree: &ModelTree,
        row: Row<'a>,
        marks: &Marks,
        Lazy { search, reranked, sums }: &'a mut Lazy,
    ) -> Result<(&'a mut LazySearch, RowModels<'a>), Overflow> {
        let models = self.linear.on(row, sums);
        search.start(tree);
        if let Some(rerank) = &self.rerank {
            rerank.apply(tree, &models, row, search, reranked)?;
            search.reshare(tree, &reranked.list, reranked.factor);
        }
        search.settle(tree, &models, marks)?;
        Ok((search, models))
    }

    pub(super) fn class_proba<'a>(
        &self,
        row: Row<'_>,
        dense: &'a mut Dense,
    ) -> Result<&'a [f64], Overflow> {
        let Dense { lazy: Lazy { search, reranked, sums }, shares, reached, proba } = dense;
        self.linear.evaluate_all(row, sums, shares)?;
        let (chunks, shares, count) = (&shares[..], shares.as_flattened(), self.classes.len());
        proba.resize(count, 0.0);
        match (&self.tree, &self.calibrated) {
            (Some(tree), _) => {
                tree.spread(shares, reached, proba);
                if let Some(rerank) = &self.rerank {
                    search.start(tree);
                    let Ok(()) =
                        rerank.apply(tree, &Evaluated(tree, chunks), row, search, reranked);
                    proba.iter_mut().for_each(|probability| *probability *= reranked.factor);
                    for candidate in &reranked.list.candidates {
                        proba[candidate.column as usize] = candidate.probability;
                    }
                }
            }
            (None, Some(Calibrated { calibrator, calibration })) => {
                let scores = one_row(&shares[..count]);
                calibrator.proba(calibration, scores, None, proba).map_err(|_| Overflow)?;
            }
            (None, None) => return Ok(&shares[..count]),
        }
        Ok(proba)
    }

    fn dense_nanos(&self) -> usize {
        ROW_NANOS + CLASS_NANOS * self.classes.len()
    }

    /// Calls `write` with a part of `out`, a row's place in that part, and its features.
    /// Returns the rows in which the model knows no feature.
    pub(super) fn for_each<T: Float, O: Split>(
        &self,
        rows: Rows<'_, T>,
        row_nanos: usize,
        threads: Option<NonZeroUsize>,
        out: O,
        write: impl Fn(&mut O, usize, Row<'_>, &mut Lazy, &mut Dense) -> Result<(), Overflow> + Sync,
    ) -> Result<Vec<usize>> {
        let count = self.inputs().check(rows)?;
        let featureless = Mutex::new(vec![]);
        let nanos = |range: Range<usize>| {
            range.len() * row_nanos + BYTE_NANOS * self.inputs().bulk(rows, range)
        };
        parallel::for_uneven_rows(count, nanos, 1, threads, out, |range, mut part| {
            let mut buffers = BUFFERS.take().unwrap_or_default();
            let ThreadBuffers { features, lazy, dense } = &mut *buffers;
            let outcome = range.enumerate().try_for_each(|(at, row)| {
                let values = self.features.extract(rows, row, features)?;
                if self.features.knows_none(rows, values) {
                    featureless.lock().expect("a push does not panic").push(row);
                }
                write(&mut part, at, values, lazy, dense).map_err(|_| Error::Overflow { row })
            });
            features.trim();
            BUFFERS.set(Some(buffers));
            outcome
        })?;
        let mut featureless = featureless.into_inner().expect("a push does not panic");
        featureless.sort_unstable();
        Ok(featureless)
    }
}

pub(super) fn one_row(proba: &[f64]) -> Scores<'_, f64> {
    Scores::Proba(ArrayView1::from(proba).insert_axis(Axis(0)))
}

/// Reads which node each linear model is at, and where its outputs lead.
fn read_tree(file: &File<'_>, linear: &LinearModels, decoder: &Decoder) -> Result<ModelTree> {
    let with_parts = decoder.taxonomy().node_count() + linear.len();
    let homes = file.indices("gates.nodes", with_parts)?;
    let targets = file.indices("outputs.nodes", with_parts)?;
    ensure!(homes.len() == linear.len(), "'gates.nodes' needs one node for each linear model");
    let outputs = (0..linear.len() as u32).map(|model| linear.outputs(model));
    let count = outputs.clone().next_back().map_or(0, |last| last.end);
    ensure!(targets.len() == count, "'outputs.nodes' has the wrong length");
    make_room(targets.len() + decoder.taxonomy().node_count(), EDGE_BYTES)?;
    let models: Vec<_> = homes.into_iter().zip(outputs.map(|range| &targets[range])).collect();
    ModelTree::new(&models, decoder).map_err(Error::Invalid)
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Model")
            .field("classes", &self.classes.len())
            .field("features", &self.features.len())
            .field("linear_models", &self.linear_model_count())
            .finish_non_exhaustive()
    }
}
