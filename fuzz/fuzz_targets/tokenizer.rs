//! Any text gets an answer from a model that has all three analyzers.

#![no_main]

use std::sync::LazyLock;

use hitopk_core::serving::Model;

static MODEL: LazyLock<Model> = LazyLock::new(|| {
    let file = include_bytes!("../../tests/serving/v1/per_parent.safetensors");
    Model::from_bytes(file.into()).expect("a version 1 file loads")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(hitopk_fuzz::check_row(&MODEL, &String::from_utf8_lossy(bytes)));
});
