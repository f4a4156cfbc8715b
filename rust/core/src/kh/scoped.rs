//! A scope is a condition: other classes get probability 0, and the rest are divided by their sum.
//!
//! On a tree, a class of probability 0 earns nothing and loses every tie. So it is picked only
//! once all others are, and just those last picks need mending. Under H-only or on a DAG it may
//! win for its ancestors' sake, and there a decoder is made of the allowed classes alone.

use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView1, ArrayViewMut1, s};

use super::{Decoder, Deepest};
use crate::parallel::{self, Split};
use crate::scores::find_fault;
use crate::simd::{WIDTH, widen_row};
use crate::{Error, Float, Method, PicksMut, Request, Result, Scope, Scores};

/// A rough cost of conditioning and decoding one score.
const SCORE_NANOS: usize = 4;
const ONE_THREAD: Option<NonZeroUsize> = Some(NonZeroUsize::MIN);

/// A decoder under one scope, for any number of calls.
pub struct Scoped<'a> {
    decoder: &'a Decoder,
    /// The allowed columns in order, or `None` if there is no scope.
    allowed: Option<Vec<u32>>,
    /// The decoder of those columns, where zeros would not keep the others out.
    narrow: Option<Decoder>,
}

impl<'a> Scoped<'a> {
    pub fn new(decoder: &'a Decoder, scope: Scope<'_>, method: Method) -> Result<Self> {
        let allowed = (!scope.is_all()).then(|| allowed_columns(decoder, scope)).transpose()?;
        let zeros_win = method == Method::HOnly || !decoder.taxonomy().is_tree();
        let narrowed = allowed.as_ref().filter(|columns| zeros_win && !columns.is_empty());
        let narrow = narrowed.map(|columns| decoder.of_columns(columns)).transpose()?;
        Ok(Self { decoder, allowed, narrow })
    }

    /// The columns that may be picked, unless all may.
    pub fn allowed(&self) -> Option<&[u32]> {
        self.allowed.as_deref()
    }

    /// [`Decoder::topk`], under this scope in place of the request's.
    pub fn topk<T: Float>(
        &self,
        scores: Scores<'_, T>,
        request: Request<'_>,
        out: PicksMut<'_>,
    ) -> Result<()> {
        let Some(allowed) = self.allowed() else {
            return self.decoder.topk_of_all(scores, request, out);
        };
        let each = Request { threads: ONE_THREAD, ..request.at_most(allowed.len()) };
        self.for_blocks(scores, allowed, request.threads, out, |rows, possible, mut out| {
            self.narrow.as_ref().unwrap_or(self.decoder).topk_of_all(rows, each, out.reborrow())?;
            for &possible in possible {
                let mut row = out.split_rows(1);
                if !possible {
                    row.fill_impossible(0);
                } else if self.narrow.is_some() {
                    let picked = row.columns.iter_mut().filter(|column| **column >= 0);
                    picked.for_each(|column| *column = allowed[*column as usize].into());
                } else {
                    mend_zeros(row, allowed);
                }
            }
            Ok(())
        })
    }

    /// [`Decoder::deepest`]. A row whose scope has no probability is sure of the root alone.
    pub fn deepest<T: Float>(
        &self,
        scores: Scores<'_, T>,
        confidence: f64,
        threads: Option<NonZeroUsize>,
        out: &mut [Deepest],
    ) -> Result<()> {
        let Some(allowed) = self.allowed() else {
            return self.decoder.deepest_of_all(scores, confidence, threads, out);
        };
        self.for_blocks(scores, allowed, threads, out, |rows, possible, out| {
            self.decoder.deepest_of_all(rows, confidence, ONE_THREAD, out)?;
            let impossible = out.iter_mut().zip(possible).filter(|(_, possible)| !**possible);
            impossible.for_each(|(sure, _)| *sure = Deepest::ROOT);
            Ok(())
        })
    }

    /// Calls `write` with a few conditioned rows at a time, whether the scope has any
    /// probability in each, and their part of `out`.
    fn for_blocks<T: Float, O: Split>(
        &self,
        scores: Scores<'_, T>,
        allowed: &[u32],
        threads: Option<NonZeroUsize>,
        out: O,
        write: impl Fn(Scores<'_, f64>, &[bool], O) -> Result<()> + Sync,
    ) -> Result<()> {
        let (rows, width) = self.decoder.check_shape(scores)?;
        let logits = scores.are_logits();
        let narrow = self.narrow.is_some();
        parallel::for_rows(rows, SCORE_NANOS * width, threads, out, |range, mut out| {
            let shape = (range.len().min(WIDTH), if narrow { allowed.len() } else { width });
            let mut block = Array2::from_elem(shape, if logits { f64::NEG_INFINITY } else { 0.0 });
            let (mut staged, mut possible) = (vec![], [false; WIDTH]);
            for first in range.clone().step_by(WIDTH) {
                let count = (range.end - first).min(WIDTH);
                for (lane, possible) in possible[..count].iter_mut().enumerate() {
                    let given = dense_row(scores, first + lane, &mut staged)?;
                    find_fault(given, logits, true, first + lane)?;
                    *possible = condition(given, logits, allowed, narrow, block.row_mut(lane))
                        .ok_or(Error::Overflow { row: first + lane })?;
                }
                let view = block.slice(s![..count, ..]);
                let rows = if logits { Scores::Logits(view) } else { Scores::Proba(view) };
                write(rows, &possible[..count], out.split_rows(count))?;
            }
            Ok(())
        })
    }
}

fn allowed_columns(decoder: &Decoder, scope: Scope<'_>) -> Result<Vec<u32>> {
    let (taxonomy, classes) = (decoder.taxonomy(), decoder.classes());
    scope.check(taxonomy.node_count(), classes.len())?;
    let mut inside = vec![scope.within.is_none(); taxonomy.node_count()];
    let mut stack = scope.within.unwrap_or_default().to_vec();
    while let Some(node) = stack.pop() {
        if !std::mem::replace(&mut inside[node as usize], true) {
            stack.extend(taxonomy.children(node));
        }
    }
    for &column in scope.exclude {
        inside[classes[column as usize] as usize] = false;
    }
    Ok((0..classes.len() as u32).filter(|&at| inside[classes[at as usize] as usize]).collect())
}

fn dense_row<'a: 'b, 'b, T: Float>(
    scores: Scores<'a, T>,
    row: usize,
    staged: &'b mut Vec<T>,
) -> Result<ArrayView1<'b, T>> {
    match scores {
        Scores::Proba(view) | Scores::Logits(view) => {
            Ok(view.index_axis_move(ndarray::Axis(0), row).reborrow())
        }
        Scores::Half { bits, format, .. } => {
            staged.resize(bits.ncols(), T::ZERO);
            widen_row(bits.row(row), format, staged);
            Ok(staged[..].into())
        }
        Scores::Sparse(csr) => {
            staged.clear();
            staged.resize(csr.width, T::ZERO);
            let read = csr.read_row(row, |column, &value| staged[column] += value);
            read.map(|()| staged[..].into()).ok_or(Error::BadSparseRow { row })
        }
    }
}

/// Copies the `allowed` scores to `out`, side by side if `narrow`. Returns whether they have any
/// probability, or `None` if their sum overflows.
fn condition<T: Float>(
    given: ArrayView1<'_, T>,
    logits: bool,
    allowed: &[u32],
    narrow: bool,
    mut out: ArrayViewMut1<'_, f64>,
) -> Option<bool> {
    let values = allowed.iter().map(|&column| -> f64 { given[column as usize].into() });
    let sum = if logits { 1.0 } else { values.clone().sum() };
    let possible = sum > 0.0 && values.clone().any(|value| value > f64::NEG_INFINITY);
    for (at, (&column, value)) in allowed.iter().zip(values).enumerate() {
        out[if narrow { at } else { column as usize }] = if possible { value / sum } else { 0.0 };
    }
    if allowed.is_empty() {
        out[0] = 0.0; // A row of logits needs a finite one.
    }
    sum.is_finite().then_some(possible)
}

/// Gives the slots of one row that went to classes of probability 0 to the first allowed ones.
fn mend_zeros(row: PicksMut<'_>, allowed: &[u32]) {
    let positive = row.probabilities.iter().take_while(|&&p| p > 0.0).count();
    let (earned, rest) = row.columns.split_at_mut(positive);
    if rest.first().is_some_and(|&column| column >= 0) {
        let mut earned = earned.to_vec();
        earned.sort_unstable();
        let left =
            allowed.iter().map(|&c| i64::from(c)).filter(|c| earned.binary_search(c).is_err());
        rest.iter_mut().filter(|slot| **slot >= 0).zip(left).for_each(|(slot, next)| *slot = next);
    }
}
