//! Any text gets an answer from models that have all three analyzers, and accents.

#![no_main]

use std::sync::LazyLock;

use hitopk_core::serving::Model;

static MODELS: LazyLock<[Model; 2]> = LazyLock::new(|| {
    let files: [&[u8]; 2] = [
        include_bytes!("../../tests/serving/v1/per_parent.safetensors"),
        include_bytes!("../../tests/serving/v2/text.safetensors"),
    ];
    files.map(|file| Model::from_bytes(file.into()).expect("a sample loads"))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for model in &*MODELS {
        assert!(hitopk_fuzz::check_row(model, &String::from_utf8_lossy(bytes)));
    }
});
