//! Cuts a text into the n-grams of scikit-learn's three analyzers.

use serde::Deserialize;

use super::alphabet::{ALONE, Alphabet, SPACE, SPOILER, TOKEN};
use super::vocabulary::Vocabulary;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Analyzer {
    Word,
    Char,
    /// Characters within each word, which gets a space on either side.
    CharWb,
}

pub struct Tokenizer {
    pub analyzer: Analyzer,
    pub alphabet: Alphabet,
    /// The least and the most units in an n-gram. The least is not 0.
    pub ngrams: (usize, usize),
    /// The fewest characters in a word. It is not 0.
    pub min_length: usize,
    pub stop_words: Vocabulary,
    /// Whether an n-gram with accents counts as it is written, as well as without them.
    pub accented: bool,
}

/// The units that are laid out at once, besides those that an n-gram needs from before.
const WINDOW: usize = 4096;

/// The *units* of a text, words or characters, laid out so that any n-gram is a slice.
#[derive(Default)]
pub struct Units {
    text: String,
    /// Where each unit starts, and then where another would.
    starts: Vec<usize>,
}

impl Units {
    fn clear(&mut self) {
        self.text.clear();
        self.starts.clear();
        self.starts.push(0);
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    fn push_char(&mut self, character: char) {
        self.text.push(character);
        self.starts.push(self.text.len());
    }

    /// Emits each run of `least..=most` units, less the `gap` bytes after its last.
    #[inline]
    fn ngrams(&self, ngrams: (usize, usize), gap: usize, emit: &mut impl FnMut(&[u8])) {
        self.ngrams_from(self.len(), ngrams, gap, emit);
    }

    /// The same, for the runs that start at one of the `first` units.
    #[inline]
    fn ngrams_from(
        &self,
        first: usize,
        (least, most): (usize, usize),
        gap: usize,
        emit: &mut impl FnMut(&[u8]),
    ) {
        for n in least..=most.min(self.len()) {
            for (&start, &next) in self.starts[..first].iter().zip(&self.starts[n..]) {
                emit(&self.text.as_bytes()[start..next - gap]);
            }
        }
    }

    /// Once a window is full, emits the runs that start in it, and drops it.
    #[inline(always)]
    fn slide(&mut self, ngrams: (usize, usize), gap: usize, emit: &mut impl FnMut(&[u8])) {
        if self.len() >= WINDOW + ngrams.1 {
            self.drop_window(ngrams, gap, emit);
        }
    }

    #[cold]
    fn drop_window(&mut self, ngrams: (usize, usize), gap: usize, emit: &mut impl FnMut(&[u8])) {
        self.ngrams_from(WINDOW, ngrams, gap, emit);
        let bytes = self.starts[WINDOW];
        self.text.drain(..bytes);
        self.starts.drain(..WINDOW);
        self.starts.iter_mut().for_each(|start| *start -= bytes);
    }
}

impl Tokenizer {
    /// Emits the n-grams of `text`, and gives up once `goes_on` fails. `folded` is a buffer.
    #[inline]
    pub fn terms(
        &self,
        text: &str,
        folded: &mut String,
        units: &mut Units,
        goes_on: &impl Fn() -> bool,
        mut emit: impl FnMut(&[u8]),
    ) {
        self.alphabet.fold(text, folded, goes_on);
        let stops = |character| !goes_on() || self.alphabet.is_accent(character);
        let has_accent = |text: &str| !text.is_ascii() && text.contains(stops);
        if has_accent(folded) {
            if self.accented {
                self.cut(folded, units, goes_on, |term| {
                    if str::from_utf8(term).is_ok_and(has_accent) {
                        emit(term);
                    }
                });
            }
            folded.retain(|character| !stops(character));
        }
        self.cut(folded, units, goes_on, emit);
    }

    /// Emits the n-grams of a `text` that is already folded.
    #[inline]
    fn cut(
        &self,
        text: &str,
        units: &mut Units,
        goes_on: &impl Fn() -> bool,
        mut emit: impl FnMut(&[u8]),
    ) {
        match self.analyzer {
            Analyzer::Word => {
                self.words(text, units, goes_on, &mut emit);
                units.ngrams(self.ngrams, 1, &mut emit);
            }
            Analyzer::Char => {
                self.characters(text, units, goes_on, &mut emit);
                units.ngrams(self.ngrams, 0, &mut emit);
            }
            Analyzer::CharWb => {
                let words = text.split(|c| !goes_on() || self.is_space(c));
                for word in words.take_while(|_| goes_on()).filter(|word| !word.is_empty()) {
                    units.clear();
                    units.push_char(' ');
                    for character in word.chars().take_while(|_| goes_on()) {
                        units.push_char(character);
                        units.slide(self.ngrams, 0, &mut emit);
                    }
                    units.push_char(' ');
                    if units.len() < self.ngrams.0 {
                        // Too short for any n-gram, the word counts once as it is.
                        emit(units.text.as_bytes());
                    }
                    units.ngrams(self.ngrams, 0, &mut emit);
                }
            }
        }
    }

    /// Lays out the words that are not stop words, each with a space after it.
    #[inline]
    fn words(
        &self,
        text: &str,
        units: &mut Units,
        goes_on: &impl Fn() -> bool,
        emit: &mut impl FnMut(&[u8]),
    ) {
        units.clear();
        let mut keep = |word: &str, length: usize, flags: u8| {
            let stopped = || self.stop_words.find(word.as_bytes()).is_some();
            if length >= self.min_length && flags & SPOILER == 0 && !stopped() {
                units.text.push_str(word);
                units.push_char(' ');
                units.slide(self.ngrams, 1, emit);
            }
        };
        let (mut start, mut length, mut seen) = (0, 0, 0);
        for (at, character) in text.char_indices().take_while(|_| goes_on()) {
            let flags = self.alphabet.flags(character);
            if flags & (TOKEN | ALONE) != TOKEN {
                keep(&text[start..at], length, seen);
                if flags & ALONE != 0 {
                    keep(&text[at..at + character.len_utf8()], 1, flags);
                }
                (start, length, seen) = (at + character.len_utf8(), 0, 0);
            } else {
                (length, seen) = (length + 1, seen | flags);
            }
        }
        keep(&text[start..], length, seen);
    }

    /// Lays out the characters. Two or more spaces of any kind become one plain space.
    fn characters(
        &self,
        text: &str,
        units: &mut Units,
        goes_on: &impl Fn() -> bool,
        emit: &mut impl FnMut(&[u8]),
    ) {
        units.clear();
        let mut characters = text.chars().take_while(|_| goes_on()).peekable();
        while let Some(mut character) = characters.next() {
            if self.is_space(character) {
                while characters.next_if(|&next| self.is_space(next)).is_some() {
                    character = ' ';
                }
            }
            units.push_char(character);
            units.slide(self.ngrams, 0, emit);
        }
    }

    #[inline]
    fn is_space(&self, character: char) -> bool {
        self.alphabet.flags(character) & SPACE != 0
    }
}
