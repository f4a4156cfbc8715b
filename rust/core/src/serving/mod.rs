//! Compiled models: from text, tables or arrays to picks, with no Python.
//!
//! `hitopk.compile(pipeline).save(path)` writes a file that [`Model::load`]
//! reads; `docs/model-format.md` specifies it. A file is validated once and
//! trusted after.
//!
//! ```no_run
//! use hitopk_core::serving::{Model, Rows, Value};
//! use hitopk_core::{Options, Picks};
//!
//! let model = Model::load("jobs.safetensors")?;
//! let mut picks = Picks::new(1, 3);
//! let row = [Value::Text("data scientist")];
//! model.topk(Rows::values(&row), Options::default(), picks.as_mut())?;
//! println!("{}", model.classes().get(picks.columns[0] as usize));
//! # Ok::<(), hitopk_core::serving::Error>(())
//! ```

mod blocks;
mod error;
mod features;
mod file;
mod gates;
mod lanes;
mod lazy;
mod model;
mod outline;
mod tree;
mod values;

pub use error::{Error, Result};
pub use features::{Inputs, Kind, Rows};
pub use file::FORMAT_VERSION;
pub use model::Model;
pub use outline::{Loss, Outline};
pub use values::{Value, Values};
