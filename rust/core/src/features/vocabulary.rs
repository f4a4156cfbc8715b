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

pub struct Vocabulary {
    text: Vec<u8>,
    table: HashTable<Entry>,
    state: RandomState,
    longest: usize,
}

impl Vocabulary {
    pub fn read(file: &File<'_>, name: &str) -> Result<Self> {
        let Strings { text, starts } = Strings::read(file, name)?;
        let table = HashTable::with_capacity(starts.len());
        let mut all = Self { text: text.into(), table, state: RandomState::default(), longest: 0 };
        for (index, range) in starts.iter().enumerate() {
            let term = &all.text[range.clone()];
            ensure!(all.find(term).is_none(), "'{name}' repeats term {index}");
            let (start, end, index) = (range.start as u32, range.end as u32, index as u32);
            let rehash = |entry: &Entry| hash(&all.state, entry.term(&all.text));
            all.table.insert_unique(hash(&all.state, term), Entry { start, end, index }, rehash);
            all.longest = all.longest.max(term.len());
        }
        Ok(all)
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
