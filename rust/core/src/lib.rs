//! Exact top-K decoding under a hierarchical loss: Algorithm K-H of Oh,
//! "Top-k Hierarchical Classification" (AAAI 2017).
//!
//! Nodes and classes are integers here. A [`Taxonomy`] says how nodes hang
//! together, [`Weights`] what it costs to miss each, and a [`Decoder`] which
//! classes to show for a row of probabilities.
//!
//! ```
//! use hitopk_core::{Decoder, Picks, Request, Scores, Taxonomy, Weights};
//!
//! // Fruit (1) has Apple (3) and Pear (4); Nut (2) has Pecan (5).
//! let taxonomy = Taxonomy::new(6, &[(0, 1), (0, 2), (1, 3), (1, 4), (2, 5)])?;
//! let weights = Weights::from_costs(&taxonomy, &[10.0, 2.0])?;
//! let decoder = Decoder::new(taxonomy.into(), &weights, &[3, 4, 5])?;
//!
//! let proba = ndarray::array![[0.5, 0.375, 0.125]];
//! let mut picks = Picks::new(1, 2);
//! decoder.topk(Scores::Proba(proba.view()), Request::new(2), picks.as_mut())?;
//! assert_eq!(picks.columns, [0, 2]);
//! assert_eq!(picks.expected_loss, [0.75]);
//! # Ok::<(), hitopk_core::Error>(())
//! ```

#![warn(missing_docs)]

mod calibration;
mod error;
#[cfg(feature = "serving")]
mod features;
#[cfg(feature = "serving")]
mod format;
mod interrupt;
mod kh;
#[cfg(feature = "serving")]
mod linear;
mod loss;
mod parallel;
mod picks;
mod request;
#[cfg(feature = "serving")]
mod rerank;
mod scores;
#[cfg(feature = "serving")]
pub mod serving;
mod simd;
mod taxonomy;
mod weights;

/// What the Python package trains with. It is not part of this crate's API.
#[cfg(feature = "serving")]
#[doc(hidden)]
pub mod training {
    pub use crate::features::{Matching, SparseRows, TermCounts, Vectorizer, fold, hash_term};
    pub use crate::linear::train::{FeatureRows, NodeFit, NodeProblem};
    pub use crate::rerank::{ROW_WIDTH as RERANK_WIDTH, SKETCH_SIZE, sketch_rows};
}

pub use calibration::{Calibration, Calibrator};
pub use error::{Error, Result};
#[doc(hidden)]
pub use interrupt::IS_INTERRUPTED;
pub use kh::{Decoder, Deepest};
pub use loss::{Outcome, Scorer};
pub use picks::{Picks, PicksMut};
pub use request::{Method, Request, Scope};
pub use scores::{Csr, Indices, Scores};
pub use simd::{Float, HalfFormat};
pub use taxonomy::Taxonomy;
pub use weights::Weights;
