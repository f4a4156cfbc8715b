//! Cleans a table's cells, so that texts which look alike to a person are alike to a model.

use caseless::Caseless;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

fn is_invisible(character: char) -> bool {
    matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}' | '\u{ad}')
}

/// What Python's `str.split` splits at.
fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

/// Whether [`compose`] is sure to leave `text` as it is.
#[inline]
pub(super) fn is_composed(text: &str, goes_on: &impl Fn() -> bool) -> bool {
    let characters = || text.chars().take_while(|_| goes_on());
    text.is_ascii()
        || (is_nfc_quick(characters()) == IsNormalized::Yes && !characters().any(is_invisible))
}

/// Appends `text` to `out` in Unicode's NFC, without invisible characters.
pub(super) fn compose(text: &str, out: &mut String, goes_on: &impl Fn() -> bool) {
    if is_composed(text, goes_on) {
        out.push_str(text);
    } else {
        out.extend(text.chars().take_while(|_| goes_on()).filter(|&c| !is_invisible(c)).nfc());
    }
}

/// Returns `text` in NFC, without invisible characters, and with one plain space between words.
pub fn tidy(text: &str) -> String {
    let (mut composed, mut out) = (String::new(), String::with_capacity(text.len()));
    compose(text, &mut composed, &|| true);
    for word in composed.split(is_space).filter(|word| !word.is_empty()) {
        out.push_str(if out.is_empty() { "" } else { " " });
        out.push_str(word);
    }
    out
}

/// Returns what is left of a name without its case, spacing, Unicode form and last period.
pub fn fold(text: &str) -> String {
    let mut folded = if text.is_ascii() {
        tidy(text).to_ascii_lowercase()
    } else {
        tidy(&text.nfkc().collect::<String>()).chars().default_case_fold().collect()
    };
    if folded.ends_with('.') {
        folded.pop();
    }
    folded
}
