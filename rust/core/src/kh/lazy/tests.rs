//! The lazy search against the decoder, which meets the paper's algorithm in its own tests.

use fastrand::Rng;
use ndarray::{Array1, Axis};

use super::{Conditionals, LazySearch, Marks, ModelTree};
use crate::simd::{Chunk, Simd, every_way};
use crate::{Decoder, Deepest, Picks, Request, Scope, Scores, Taxonomy, Weights};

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
fn picks_and_sure_nodes_equal_the_decoders_in_any_scope_ties_included() {
    let mut rng = Rng::with_seed(6);
    for _ in 0..900 {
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
        let tree = ModelTree::new(&models, &decoder).unwrap();
        let within: Vec<_> = (0..rng.usize(..4)).map(|_| rng.u32(..nodes)).collect();
        let exclude: Vec<_> =
            (0..rng.usize(..3)).map(|_| rng.u32(..classes.len() as u32)).collect();
        let scope = Scope { within: rng.bool().then_some(&within), exclude: &exclude };
        let (marks, confidence) = (Marks::new(&tree, scope).unwrap(), 0.01 + 0.99 * rng.f64());

        let (picks, sure, mass): (Vec<_>, _, _) = every_way(|| {
            let mut search = LazySearch::default();
            search.start(&tree);
            search.settle(&tree, &given, &marks).unwrap();
            let sure = search.deepest(&tree, &given, &decoder, confidence).unwrap();
            search.start(&tree);
            search.settle(&tree, &given, &marks).unwrap();
            let picks = std::iter::from_fn(|| search.next(&tree, &given).unwrap());
            let picks = picks.map(|pick| (i64::from(pick.column), pick.reward)).collect();
            (picks, sure, search.mass())
        });
        let row =
            Array1::from_iter(classes.iter().map(|&v| proba[v as usize])).insert_axis(Axis(0));
        let (row, mut all) = (Scores::Proba(row.view()), Picks::new(1, classes.len()));
        decoder.topk(row, Request { scope, ..Request::new(all.k) }, all.as_mut()).unwrap();
        let expected: Vec<_> =
            all.columns.into_iter().zip(all.rewards).filter(|&(column, _)| column >= 0).collect();
        let mut deepest = [Deepest::ROOT];
        decoder.deepest(row, confidence, scope, None, &mut deepest).unwrap();

        // Dividing by the scope's probability is exact, and so keeps ties, at a power of two.
        if mass.log2().fract() == 0.0 {
            assert_eq!((picks, sure), (expected, deepest[0]));
        } else {
            assert_eq!((picks.len(), sure.depth), (expected.len(), deepest[0].depth));
            assert!(picks.iter().zip(&expected).all(|(a, b)| (a.1 - b.1).abs() < 1e-9));
        }
    }
}
