//! The lazy search against the decoder, which meets the paper's algorithm in its own tests.

use fastrand::Rng;
use ndarray::{Array1, Axis};

use super::{Conditionals, LazySearch, ModelTree};
use crate::kh::tests::decode;
use crate::simd::{Chunk, Simd, both_ways};
use crate::{Decoder, Scores, Taxonomy, Weights};

struct Given(Vec<Vec<f64>>);

impl Conditionals for Given {
    type Error = ();

    fn evaluate<S: Simd>(&self, _: S, model: u32, shares: &mut [Chunk<f64>]) -> Result<(), ()> {
        let (given, shares) = (&self.0[model as usize], shares.as_flattened_mut());
        shares.fill(0.0);
        shares[..given.len()].copy_from_slice(given);
        Ok(())
    }
}

#[test]
fn picks_equal_the_decoders_ties_included_until_none_is_left() {
    let mut rng = Rng::with_seed(6);
    for _ in 0..300 {
        let (nodes, parents) = (rng.u32(2..60), rng.u32(1..8));
        let edges: Vec<_> = (1..nodes).map(|v| (rng.u32(..v.min(parents)), v)).collect();
        let taxonomy = Taxonomy::new(nodes as usize, &edges).unwrap();
        let (classes, inner): (Vec<_>, Vec<_>) =
            (0..nodes).partition(|&v| taxonomy.children(v).is_empty());
        let models: Vec<_> = inner.iter().map(|&v| (v, taxonomy.children(v))).collect();

        // Shares in sixteenths make every product and sum exact.
        let (mut given, mut proba) = (Given(vec![]), vec![1.0; nodes as usize]);
        for &(node, children) in &models {
            let mut shares = vec![0.0; children.len()];
            (0..16).for_each(|_| shares[rng.usize(..children.len())] += 0.0625);
            for (&child, share) in children.iter().zip(&shares) {
                proba[child as usize] = proba[node as usize] * share;
            }
            given.0.push(shares);
        }
        let weights: Vec<_> = (0..nodes).map(|_| f64::from(rng.u8(..4))).collect();
        let weights = Weights::from_nodes(&taxonomy, &weights).unwrap();
        let decoder = Decoder::new(taxonomy.clone().into(), &weights, &classes).unwrap();
        let tree = ModelTree::new(&models, &decoder, &weights).unwrap();

        let ours = both_ways(|| {
            let mut search = LazySearch::default();
            search.start(&tree);
            let picks = std::iter::from_fn(|| search.next(&tree, &given).unwrap());
            picks.map(|pick| (i64::from(pick.column), pick.reward)).unzip()
        });
        let row =
            Array1::from_iter(classes.iter().map(|&v| proba[v as usize])).insert_axis(Axis(0));
        let expected = decode(&decoder, Scores::Proba(row.view()), classes.len());
        assert_eq!(ours, (expected.columns, expected.rewards));
    }
}
