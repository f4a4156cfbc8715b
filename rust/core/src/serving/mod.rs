//! Compiled models: from text, tables or arrays to picks, with no Python.
//!
//! `hitopk.compile(pipeline).save(path)` writes a file that [`Model::load`]
//! reads; `docs/model-format.md` specifies it. A file is validated once and
//! trusted after.
//!
//! ```no_run
//! use hitopk_core::serving::{Model, Rows, Value};
//! use hitopk_core::{Picks, Request};
//!
//! let model = Model::load("jobs.safetensors")?;
//! let mut picks = Picks::new(1, 3);
//! let row = [Value::Text("data scientist")];
//! model.topk(Rows::values(&row), Request::new(3), picks.as_mut())?;
//! println!("{}", model.classes().get(picks.columns[0] as usize));
//! # Ok::<(), hitopk_core::serving::Error>(())
//! ```

mod calibrated;
mod decide;
mod explain;
mod index;
mod model;
mod taxonomy;

pub use decide::{Decision, Status};
pub use explain::{Evidence, Explanation, Level};
pub use index::MOST_ENTRY_BYTES;
pub use model::Model;
pub use taxonomy::{LabelledTaxonomy, Loss};

pub use crate::features::{Encoder, EncoderSource, Inputs, Kind, MOST_TEXT_BYTES, Rows, tidy};
pub use crate::format::{Error, FORMAT_VERSION, Result, Value, Values};
