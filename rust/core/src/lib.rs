//! Exact top-K decoding under a hierarchical loss: Algorithm K-H of Oh,
//! "Top-k Hierarchical Classification" (AAAI 2017).
//!
//! Nodes and classes are integers here. A [`Taxonomy`] says how nodes hang
//! together, [`Weights`] what it costs to miss each, and a [`Decoder`] which
//! classes to show for a row of probabilities.
//!
//! ```
//! use hitopk_core::{Decoder, Options, Picks, Scores, Taxonomy, Weights};
//!
//! // Fruit (1) has Apple (3) and Pear (4); Nut (2) has Pecan (5).
//! let taxonomy = Taxonomy::new(6, &[(0, 1), (0, 2), (1, 3), (1, 4), (2, 5)])?;
//! let weights = Weights::from_costs(&taxonomy, &[10.0, 2.0])?;
//! let decoder = Decoder::new(taxonomy.into(), &weights, &[3, 4, 5])?;
//!
//! let proba = ndarray::array![[0.5, 0.375, 0.125]];
//! let mut picks = Picks::new(1, 2);
//! decoder.topk(Scores::Proba(proba.view()), Options::default(), picks.as_mut())?;
//! assert_eq!(picks.columns, [0, 2]);
//! assert_eq!(picks.expected_loss, [0.75]);
//! # Ok::<(), hitopk_core::Error>(())
//! ```

#![warn(missing_docs)]

mod decode;
mod error;
mod loss;
mod parallel;
mod picks;
#[cfg(feature = "serving")]
pub mod serving;
mod taxonomy;
mod weights;

pub use decode::{Csr, Decoder, Float, Indices, Method, Options, Scores};
pub use error::{Error, Result};
pub use loss::{Outcome, Scorer};
pub use picks::{Picks, PicksMut};
pub use taxonomy::Taxonomy;
pub use weights::Weights;
