//! A static embedding: a text's vector is the sum of its word pieces', from a table in the file.

use serde::Deserialize;
use tokenizers::{EncodeOptions, Override, Token, Tokenizer};

use super::cells::{compose, is_composed};
use super::encoder::centre;
use crate::format::{Error, File, Result, SmallVectors, ensure, make_room};
use crate::simd::dispatch;

/// A text is cut to this many bytes for each piece that counts, so a long one costs no more.
const PIECE_BYTES: usize = 12;
/// The most memory that a byte of the tokenizer's JSON takes while it is read.
const JSON_BYTES: usize = 40;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PiecesSpec {
    /// How many pieces of each text count.
    max_length: u16,
}

pub struct Pieces {
    tokenizer: Tokenizer,
    options: EncodeOptions,
    max_length: usize,
    table: SmallVectors,
    mean: Vec<f32>,
}

#[derive(Default)]
pub struct PieceBuffers {
    composed: String,
    pub pieces: Vec<Token>,
}

impl Pieces {
    pub fn read(file: &File<'_>, spec: PiecesSpec) -> Result<Self> {
        let json = &(**file.bytes()).as_ref()[file.locate::<u8>("pieces.tokenizer")?];
        make_room(json.len(), JSON_BYTES)?;
        let invalid = |error| Error::Invalid(format!("its tokenizer cannot be used: {error}"));
        let tokenizer = tokenizers::from_bytes(json).map_err(invalid)?;
        // A saved tokenizer may carry padding and truncation of its own.
        let mut options = EncodeOptions::no_specials();
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        tokenizer.encode_into("a \u{10fffd}", &options, &mut vec![]).map_err(invalid)?;
        let table = file.vectors("pieces.vectors")?;
        let mean: Vec<f32> = file.sized("pieces.mean", table.size)?;
        ensure!(mean.iter().all(|number| number.abs() <= 1.0), "'pieces.mean' is out of range");
        Ok(Self { tokenizer, options, max_length: spec.max_length.into(), table, mean })
    }

    pub fn size(&self) -> usize {
        self.table.size
    }

    /// Sets `buffers.pieces` to the pieces of `texts` that have a vector.
    #[inline]
    pub fn cut<'a>(&self, texts: impl Iterator<Item = &'a str>, buffers: &mut PieceBuffers) {
        let PieceBuffers { composed, pieces } = buffers;
        pieces.clear();
        for text in texts {
            let mut end = text.len().min(self.max_length * PIECE_BYTES);
            while !text.is_char_boundary(end) {
                end -= 1;
            }
            let (mut text, start) = (&text[..end], pieces.len());
            if !is_composed(text, &|| true) {
                composed.clear();
                compose(text, composed, &|| true);
                text = composed;
            }
            let cut = self.tokenizer.encode_into(text.trim(), &self.options, pieces);
            pieces.truncate(if cut.is_ok() { start + self.max_length } else { start });
        }
        pieces.retain(|piece| (piece.id() as usize) < self.table.scales.len());
    }

    /// Sets `out` to the unit vector along the sum of `pieces`, less the mean, or to nothing if
    /// they sum to zeros.
    #[inline]
    pub fn embed(&self, pieces: &[Token], out: &mut Vec<f32>) {
        let (bytes, size) = (self.table.bytes(), self.table.size);
        out.clear();
        out.resize(size, 0.0);
        dispatch!(_simd => for piece in pieces.iter().map(|piece| piece.id() as usize) {
            let (vector, scale) = (&bytes[piece * size..][..size], self.table.scales[piece]);
            out.iter_mut().zip(vector).for_each(|(sum, &x)| *sum += f32::from(x as i8) * scale);
        });
        centre(out, &self.mean);
    }
}
