//! Terms and categories, known by their hashes alone, so that a file holds no training text.

use foldhash::HashMap;

use crate::format::{File, Result, Strings, ensure, make_room};

/// The most that a hash table takes for one entry, in bytes.
const ENTRY_BYTES: usize = 40;

/// The hash that a file stores for a term: XXH3 of its UTF-8, in 64 bits.
#[inline]
pub fn hash_term(term: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(term)
}

/// A number for each of some hashes.
pub struct Vocabulary(HashMap<u64, u32>);

impl Vocabulary {
    /// Of entries with the same hash, the last counts.
    pub fn new(entries: impl ExactSizeIterator<Item = (u64, u32)>) -> Result<Self> {
        make_room(entries.len(), ENTRY_BYTES)?;
        Ok(Self(entries.collect()))
    }

    /// Numbers the terms of the list `name` in order. Formats 1 and 2 spell them out.
    pub fn read(file: &File<'_>, name: &str) -> Result<Self> {
        let hashes: Vec<u64> = if file.has_hashes() {
            file.vector(name)?
        } else {
            let terms = Strings::read(file, name)?;
            make_room(terms.len(), size_of::<u64>())?;
            (0..terms.len()).map(|index| hash_term(terms.get(index).as_bytes())).collect()
        };
        let all = Self::new(hashes.iter().enumerate().map(|(at, &hash)| (hash, at as u32)))?;
        ensure!(all.len() == hashes.len(), "'{name}' repeats a term");
        Ok(all)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn get(&self, hash: u64) -> Option<u32> {
        self.0.get(&hash).copied()
    }

    #[inline]
    pub fn find(&self, term: &[u8]) -> Option<u32> {
        if self.0.is_empty() { None } else { self.get(hash_term(term)) }
    }
}

/// In how many rows each hash occurs.
#[derive(Default)]
pub struct TermCounts {
    /// Each hash's count, and the last row that had it.
    counts: HashMap<u64, (u32, u32)>,
    rows: u32,
    /// Whether a hash was lost for want of memory.
    exhausted: bool,
}

impl TermCounts {
    pub(super) fn start_row(&mut self) {
        self.rows += 1;
    }

    #[inline]
    pub(super) fn add(&mut self, hash: u64) {
        self.exhausted = self.exhausted || self.counts.try_reserve(1).is_err();
        if !self.exhausted {
            let (count, last) = self.counts.entry(hash).or_default();
            *count += u32::from(std::mem::replace(last, self.rows) != self.rows);
        }
    }

    /// The `most` commonest hashes that `least` rows have, with their counts. The commonest
    /// come first, so that their weights lie together. Ties are in the order of the hashes,
    /// which tells nothing of the terms. It is `None` if they did not fit in memory.
    pub fn commonest(&self, least: u32, most: usize) -> Option<Vec<(u64, u32)>> {
        let counted = self.counts.iter().map(|(&hash, &(count, _))| (hash, count));
        let counted = counted.filter(|&(_, count)| count >= least);
        let mut kept = vec![];
        kept.try_reserve_exact(counted.clone().count()).ok().filter(|()| !self.exhausted)?;
        kept.extend(counted);
        kept.sort_unstable_by_key(|&(hash, count)| (u32::MAX - count, hash));
        kept.truncate(most);
        Some(kept)
    }
}
