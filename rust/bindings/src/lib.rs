//! `hitopk._core`: borrows arrays, releases the GIL, calls the core and maps
//! its errors. It decides nothing.

mod arrays;
mod calibrator;
mod decoder;
mod errors;
mod model;
mod records;
mod request;
mod taxonomy;
mod training;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::calibrator::{Calibration, Calibrator};
    #[pymodule_export]
    use crate::decoder::Decoder;
    #[pymodule_export]
    use crate::errors::{InputError, Unreadable};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::request::Request;
    #[pymodule_export]
    use crate::taxonomy::{Taxonomy, Weights};
    #[pymodule_export]
    use crate::training::{NodeFit, Vectorizer, fold, hash_categories, hash_terms, sketch, tidy};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const MOST_TEXT_BYTES: usize = hitopk_core::serving::MOST_TEXT_BYTES;

    #[pymodule_export]
    const MOST_ENTRY_BYTES: usize = hitopk_core::serving::MOST_ENTRY_BYTES;

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::errors::install_hooks();
        Ok(())
    }
}
