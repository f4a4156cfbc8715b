//! Takes a sparse row through the pass, in time that depends on its non-zeros.

use super::flatten::WeightedTree;
use super::propagate::{Propagated, cells_len, propagate_row};
use crate::scores::check;
use crate::simd::{Real, Simd};
use crate::{Csr, Error, Result};

/// A dense image of one sparse row.
///
/// Invariant: `row`, `cells` and `is_touched` are zero but at `support` and
/// `touched`. So clearing them, like filling them, costs time in the non-zeros.
#[derive(Default)]
pub struct SparseRow<T> {
    row: Vec<T>,
    cells: Vec<T>,
    is_touched: Vec<bool>,
    support: Vec<u32>,
    touched: Vec<u32>,
}

impl<T: Real> SparseRow<T> {
    pub fn bytes(&self) -> usize {
        (self.row.len() + self.cells.len()) * size_of::<T>() + 4 * self.support.capacity()
    }

    /// Goes up only the groups above a row's entries. Adding a zero is exact, so
    /// the result is the dense row's, bit for bit.
    #[inline(always)]
    pub fn propagate<S: Simd>(
        &mut self,
        simd: S,
        tree: WeightedTree<'_, T>,
        csr: &Csr<'_, T>,
        number: usize,
    ) -> Result<Propagated<'_, T>> {
        let Self { row, cells, is_touched, support, touched } = self;
        for column in support.drain(..) {
            row[column as usize] = T::ZERO;
        }
        for group in touched.drain(..).map(|group| group as usize) {
            cells[2 * group..][..2].fill(T::ZERO);
            is_touched[group] = false;
        }

        // New zeros cost nothing until they are touched, unlike those of `resize`.
        if row.len() < csr.width {
            *row = vec![T::ZERO; csr.width];
        }
        if is_touched.len() < tree.len() {
            (*cells, *is_touched) = (vec![T::ZERO; cells_len(&tree, 1)], vec![false; tree.len()]);
        }

        let read = csr.read_row(number, |column, &value| {
            row[column] += value;
            support.push(column as u32);
            tree.mark_path(column, is_touched, |group| touched.push(group));
        });
        read.ok_or(Error::BadSparseRow { row: number })?;
        support.sort_unstable();
        support.dedup();
        touched.sort_unstable();

        let row = &row[..csr.width];
        let low = propagate_row(simd, tree, row, Some(touched), cells);
        let scored = Propagated { support: Some(support), ..Propagated::lone(&tree, row, cells) };
        check(|| row.into(), false, scored.sum, low, number)?;
        Ok(scored)
    }
}
