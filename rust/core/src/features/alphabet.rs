//! What each character is, and what it becomes in lower case and without accents.
//!
//! Rust and Python disagree on what a word character is, and so do two versions of
//! Python. So the tables come from the file, as the Python that compiled the model
//! saw them, and neither the host's locale nor its Unicode version plays a part.

use crate::format::{File, Result, Strings, ensure};

/// A maximal run of these is a token.
pub const TOKEN: u8 = 1;
/// A run that holds one of these is dropped.
pub const SPOILER: u8 = 2;
pub const SPACE: u8 = 4;
/// These two decide whether a sigma ends a word.
const CASED: u8 = 8;
const CASE_IGNORABLE: u8 = 16;
/// A mark that people often leave out, such as an accent. Terms are cut without these.
const ACCENT: u8 = 32;
/// A token by itself, in a script that puts no space between words.
pub const ALONE: u8 = 64;

pub struct Alphabet {
    /// `flags[i]` holds from the code point `starts[i]` up to the next start.
    starts: Vec<u32>,
    flags: Vec<u8>,
    /// The code points that change, in order, and what they change to.
    changed: Vec<u32>,
    replacements: Strings,
    ascii_flags: [u8; 128],
    /// Whether folding takes ASCII to lower case. It does nothing else to ASCII.
    lowercase: bool,
    /// Whether folding drops the other code points past ASCII, rather than keep them.
    ascii_only: bool,
}

impl Alphabet {
    pub fn read(file: &File<'_>, name: &str, lowercase: bool, ascii_only: bool) -> Result<Self> {
        let starts: Vec<u32> = file.vector(&format!("{name}.flag_starts"))?;
        let flags = file.sized(&format!("{name}.flags"), starts.len())?;
        let rising = starts.first() == Some(&0) && starts.is_sorted_by(|a, b| a < b);
        ensure!(rising, "'{name}.flag_starts' must rise from 0");
        let replacements = Strings::read(file, &format!("{name}.folded"))?;
        let changed: Vec<u32> = file.sized(&format!("{name}.unfolded"), replacements.len())?;
        let rising = changed.is_sorted_by(|a, b| a < b) && changed.iter().all(|&c| c >= 128);
        ensure!(rising, "'{name}.unfolded' must rise from 128 or more");
        let ascii_flags = std::array::from_fn(|code| look_up(&starts, &flags, code as u32));
        Ok(Self { starts, flags, changed, replacements, ascii_flags, lowercase, ascii_only })
    }

    #[inline]
    pub fn flags(&self, character: char) -> u8 {
        let ascii = self.ascii_flags.get(character as usize).copied();
        ascii.unwrap_or_else(|| look_up(&self.starts, &self.flags, character.into()))
    }

    /// Sets `out` to `text` in lower case and without accents, as far as the model asks.
    #[inline]
    pub fn fold(&self, text: &str, out: &mut String, goes_on: &impl Fn() -> bool) {
        out.clear();
        if text.is_ascii() {
            out.push_str(text);
            if self.lowercase {
                out.make_ascii_lowercase();
            }
            return;
        }
        for (at, mut character) in text.char_indices().take_while(|_| goes_on()) {
            if character.is_ascii() {
                out.push(if self.lowercase { character.to_ascii_lowercase() } else { character });
                continue;
            }
            if character == 'Σ' && self.lowercase && self.is_final_sigma(text, at) {
                character = 'ς';
            }
            match self.changed.binary_search(&character.into()) {
                Ok(index) => out.push_str(self.replacements.get(index)),
                Err(_) if self.ascii_only => {}
                Err(_) => out.push(character),
            }
        }
    }

    #[inline]
    pub fn is_accent(&self, character: char) -> bool {
        self.flags(character) & ACCENT != 0
    }

    /// Whether the sigma at `at` has a cased letter before it and none after it.
    fn is_final_sigma(&self, text: &str, at: usize) -> bool {
        let meets_cased = |characters: &mut dyn Iterator<Item = char>| {
            let next = characters.map(|c| self.flags(c)).find(|flags| flags & CASE_IGNORABLE == 0);
            next.is_some_and(|flags| flags & CASED != 0)
        };
        meets_cased(&mut text[..at].chars().rev()) && !meets_cased(&mut text[at..].chars().skip(1))
    }
}

fn look_up(starts: &[u32], flags: &[u8], code: u32) -> u8 {
    flags[starts.partition_point(|&start| start <= code) - 1]
}
