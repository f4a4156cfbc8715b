//! The named tensors that a model is stored in. Each part of a model reads its own.

mod error;
mod file;
mod values;

pub(crate) use error::ensure;
pub use error::{Error, FORMAT_VERSION, Result};
pub use file::{Bytes, Element, File, Half, SmallVectors, Starts, make_room};
pub use values::{Strings, Value, Values, all_distinct, check_labels, is_label};
