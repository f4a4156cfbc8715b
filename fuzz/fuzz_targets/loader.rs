//! Any bytes either fail to load, or give a model that is sound to use.

#![no_main]

use hitopk_core::serving::Model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Mend the checksum, or no mutation would reach the checks behind it.
    let mut file = bytes.to_vec();
    if let Some((covered, checksum)) = file.split_last_chunk_mut() {
        *checksum = crc32fast::hash(covered).to_le_bytes();
    }
    if let Ok(model) = Model::from_bytes(file) {
        for text in ["", "tax", "Big data of the  science, ΟΔΟΣ café data"] {
            hitopk_fuzz::check_row(&model, text);
        }
    }
});
