//! Sorts every lane at once.

/// Calls `order(i, j)`, with i < j, on pairs that sort any `len` items if each call
/// puts its two in order. This is Batcher's merge exchange (Knuth, Algorithm 5.2.2M).
#[inline(always)]
pub fn sorting_network(len: usize, mut order: impl FnMut(usize, usize)) {
    let half = len.next_power_of_two() / 2;
    let mut bit = half;
    while bit > 0 {
        let (mut span, mut side, mut distance) = (half, 0, bit);
        while distance > 0 {
            // Every `i` whose `bit` equals `side`.
            let mut i = side;
            while i + distance < len {
                order(i, i + distance);
                i = ((i | bit) + 1) & !bit | side;
            }
            (span, side, distance) = (span / 2, bit, span - bit);
        }
        bit /= 2;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_network_sorts_any_length() {
        let mut rng = fastrand::Rng::with_seed(6);
        for len in (0..300).flat_map(|len| [len; 5]) {
            let mut items = Vec::from_iter(0..len);
            rng.shuffle(&mut items);
            super::sorting_network(len, |i, j| {
                (items[i], items[j]) = (items[i].min(items[j]), items[i].max(items[j]));
            });
            assert!(items.into_iter().eq(0..len));
        }
    }
}
