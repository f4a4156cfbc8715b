//! A set of strings, each with its number.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::format::{File, Result, Strings, ensure};

/// A term's place in the text of all terms. Holding it here saves a cache miss.
struct Entry {
    start: u32,
    end: u32,
    index: u32,
}

#[derive(Default)]
pub struct Vocabulary {
    text: Vec<u8>,
    table: HashTable<Entry>,
    state: RandomState,
    longest: usize,
}

/// In how many texts each term occurs.
#[derive(Default)]
pub struct TermCounts {
    terms: Vocabulary,
    /// Each term's count, and the last text that had it.
    counts: Vec<(u32, u32)>,
    texts: u32,
    /// Whether a term was lost for want of memory.
    exhausted: bool,
}

impl TermCounts {
    pub(super) fn start_text(&mut self) {
        self.texts += 1;
    }

    #[inline]
    pub(super) fn add(&mut self, term: &[u8]) {
        let index = match self.terms.find(term) {
            Some(index) => index,
            // After 4 GB of distinct terms, a new one is too rare to be kept.
            None if self.terms.text.len() + term.len() > u32::MAX as usize => return,
            None if self.exhausted => return,
            None if self.counts.try_reserve(1).is_err() || !self.terms.try_reserve(term) => {
                return self.exhausted = true;
            }
            None => {
                self.counts.push((0, 0));
                self.terms.push(term)
            }
        };
        let (count, last) = &mut self.counts[index as usize];
        *count += u32::from(std::mem::replace(last, self.texts) != self.texts);
    }

    /// The `most` commonest terms that `least` texts have, with their counts. The commonest
    /// come first, so that their weights lie together, and ties are in the order of bytes.
    /// It is `None` if they did not fit in memory.
    pub fn commonest(&self, least: u32, most: usize) -> Option<Vec<(&[u8], u32)>> {
        let entries = self.terms.table.iter();
        let counted = entries.map(|e| (e.term(&self.terms.text), self.counts[e.index as usize].0));
        let mut kept = vec![];
        let count = self.counts.iter().filter(|&&(count, _)| count >= least).count();
        kept.try_reserve_exact(count).ok().filter(|()| !self.exhausted)?;
        kept.extend(counted.filter(|&(_, count)| count >= least));
        kept.sort_unstable_by_key(|&(term, count)| (u32::MAX - count, term));
        kept.truncate(most);
        Some(kept)
    }
}

impl Vocabulary {
    pub fn read(file: &File<'_>, name: &str) -> Result<Self> {
        let terms = Strings::read(file, name)?;
        let mut all = Self { table: HashTable::with_capacity(terms.len()), ..Self::default() };
        for index in 0..terms.len() {
            let term = terms.get(index).as_bytes();
            ensure!(all.find(term).is_none(), "'{name}' repeats term {index}");
            all.push(term);
        }
        Ok(all)
    }

    /// Makes room for one more term, unless memory has run out.
    fn try_reserve(&mut self, term: &[u8]) -> bool {
        let rehash = |entry: &Entry| hash(&self.state, entry.term(&self.text));
        self.table.try_reserve(1, rehash).is_ok() && self.text.try_reserve(term.len()).is_ok()
    }

    /// Adds a new term, and returns its number.
    fn push(&mut self, term: &[u8]) -> u32 {
        let (start, index) = (self.text.len() as u32, self.table.len() as u32);
        self.text.extend_from_slice(term);
        let entry = Entry { start, end: self.text.len() as u32, index };
        let rehash = |entry: &Entry| hash(&self.state, entry.term(&self.text));
        self.table.insert_unique(hash(&self.state, term), entry, rehash);
        self.longest = self.longest.max(term.len());
        index
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// The length of the longest term, in bytes.
    pub fn longest(&self) -> usize {
        self.longest
    }

    #[inline]
    pub fn find(&self, term: &[u8]) -> Option<u32> {
        let found = self.table.find(hash(&self.state, term), |e| e.term(&self.text) == term);
        found.map(|entry| entry.index)
    }
}

impl Entry {
    #[inline]
    fn term<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.start as usize..self.end as usize]
    }
}

#[inline]
fn hash(state: &RandomState, term: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    hasher.write(term);
    hasher.finish()
}
