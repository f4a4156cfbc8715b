//! Selects from finished rewards, with a whole block in SIMD lanes.
//!
//! A threshold lets through few more than K classes of each row, and a sorting
//! network puts those in order.

use crate::kh::knockout::{Entrant, Knockout, meet};
use crate::kh::propagate::Propagated;
use crate::simd::{
    Aligned, Chunk, Lanes, Real, Simd, SimdBase, SimdMask, Vector, WIDTH, by_lane, dispatch, load,
    sorting_network, splat,
};

/// Rewards are read so many at a time: a bit for each of their lanes fills a `u64`.
const STEP: usize = u64::BITS as usize / WIDTH;

/// One block's picks. Its memory is reused for the next.
#[derive(Default)]
pub struct Sieve<T> {
    buckets: Vec<Aligned<T>>,
    /// The classes that got through, best first.
    ranked: Vec<Entrant<Chunk<T>>>,
}

impl<T: Real> Sieve<T> {
    /// Ties at the threshold all get through, so this may grow with the classes.
    pub fn bytes(&self) -> usize {
        (self.buckets.capacity() + 3 * self.ranked.capacity()) * size_of::<Chunk<T>>()
    }

    /// Ranks the best `k` classes of each row.
    pub fn run(&mut self, finished: &Knockout<T>, block: &[Propagated<'_, T>], k: usize) {
        dispatch!(simd => self.run_with(simd, finished, block, k))
    }

    /// A row's columns and rewards, best first. Only the first `k` count.
    pub fn picks(&self, lane: usize) -> impl Iterator<Item = (u32, T)> {
        self.ranked.iter().map(move |class| (class.column[lane].rank() as u32, class.reward[lane]))
    }

    #[inline(always)]
    fn run_with<S: Simd>(
        &mut self,
        simd: S,
        finished: &Knockout<T>,
        block: &[Propagated<'_, T>],
        k: usize,
    ) {
        let threshold = self.threshold(simd, &finished.rewards, k);
        self.gather(simd, finished, block, threshold);
        let ranked = &mut self.ranked[..];
        sorting_network(
            ranked.len(),
            #[inline(always)]
            |i, j| {
                let [winner, loser] = meet::<T, S>(ranked[i].load(simd), ranked[j].load(simd));
                // Or else these compile to masked stores, which are very slow on AMD.
                std::hint::black_box(ranked.as_mut_ptr());
                ranked[i].store::<S>(winner);
                ranked[j].store::<S>(loser);
            },
        );
    }

    /// A reward that at least `k` classes reach, and few more. The classes are dealt
    /// into about 2·`k` buckets, and this is the `k`-th largest of the buckets' bests.
    #[inline(always)]
    fn threshold<S: Simd>(&mut self, simd: S, rewards: &[Aligned<T>], k: usize) -> Vector<T, S> {
        // The last rewards, from the top of the tree, are the likeliest to be large.
        let (zero, (_, steps)) = (splat(simd, T::ZERO), rewards.as_rchunks::<STEP>());
        let sets = k.div_ceil(STEP / 2);
        if !(1..=steps.len()).contains(&sets) {
            return zero;
        }
        self.buckets.clear();
        for set in 0..sets {
            let mut bests = [zero; STEP];
            for step in steps[set..].iter().step_by(sets) {
                for (best, reward) in bests.iter_mut().zip(step) {
                    *best = best.larger(load(simd, &reward.0));
                }
            }
            self.buckets.extend_from_slice(&by_lane(|i| Aligned(bests[i].to_array())));
        }
        let buckets = &mut self.buckets[..];
        sorting_network(
            buckets.len(),
            #[inline(always)]
            |i, j| {
                let (a, b) = (load(simd, &buckets[i].0), load(simd, &buckets[j].0));
                (buckets[i].0, buckets[j].0) = (a.larger(b).to_array(), a.smaller(b).to_array());
            },
        );
        load(simd, &buckets[k - 1].0)
    }

    /// Copies each row's classes that reach `threshold` to the top of its lane of `ranked`.
    #[inline(always)]
    fn gather<S: Simd>(
        &mut self,
        simd: S,
        Knockout { rewards, columns, .. }: &Knockout<T>,
        block: &[Propagated<'_, T>],
        threshold: Vector<T, S>,
    ) {
        let nobody = Entrant { reward: [-T::ONE; WIDTH], ..Entrant::default() };
        let rows = u64::from_ne_bytes([u8::MAX >> (WIDTH - block.len()); STEP]);
        let (steps, rest) = rewards.as_chunks();
        let mut last = [Aligned(nobody.reward); STEP];
        last[..rest.len()].copy_from_slice(rest);

        let (ranked, mut counts) = (&mut self.ranked, [0; WIDTH]);
        ranked.clear();
        for (number, step) in steps.iter().chain([&last]).enumerate() {
            let mut best = load(simd, &step[0].0);
            for reward in &step[1..] {
                best = best.larger(load(simd, &reward.0));
            }
            if !best.simd_ge(threshold).any_true() {
                continue;
            }
            let mut hits = 0;
            for (i, reward) in step.iter().enumerate() {
                hits |= load(simd, &reward.0).simd_ge(threshold).to_bitmask() << (i * WIDTH);
            }
            hits &= rows;
            while hits != 0 {
                let bit = hits.trailing_zeros() as usize;
                let (class, lane) = (bit / WIDTH, bit % WIDTH);
                if counts[lane] == ranked.len() {
                    ranked.push(nobody);
                }
                let column = columns[number * STEP + class].0[lane];
                let probability = block[lane].value(column.rank() as u32);
                let slot = &mut ranked[counts[lane]];
                (slot.reward[lane], slot.column[lane]) = (step[class].0[lane], column);
                slot.probability[lane] = T::from_rank(probability.rank());
                counts[lane] += 1;
                hits &= hits - 1;
            }
        }
    }
}
