//! Greedy picks and their bound, against sets of nodes and brute force.

use fastrand::Rng;
use ndarray::Array2;

use crate::kh::tests::decode;
use crate::{Decoder, Scores, Taxonomy, Weights};

/// A random DAG. Rewards are exact in both precisions, so ties are real.
struct Case {
    decoder: Decoder,
    proba: Array2<f64>,
    weights: Vec<f64>,
    /// What a pick of each column covers, one bit a node. An inner class's own leaf is a node.
    covers: Vec<u64>,
}

impl Case {
    fn new(rng: &mut Rng) -> Self {
        let nodes = rng.usize(4..18);
        let (mut edges, mut above) = (vec![], vec![0_u64; nodes]);
        for child in 1..nodes {
            let mut parents = vec![rng.usize(..child); 2];
            parents[1] = if rng.bool() { rng.usize(..child) } else { parents[0] };
            parents.dedup();
            above[child] = parents.iter().fold(1 << child, |bits, &parent| bits | above[parent]);
            edges.extend(parents.iter().map(|&parent| (parent as u32, child as u32)));
        }
        let taxonomy = Taxonomy::new(nodes, &edges).unwrap();
        let classes: Vec<_> = (1..nodes as u32).filter(|&v| v == 1 || rng.f64() < 0.7).collect();
        let mut weights: Vec<_> = (0..nodes).map(|_| f64::from(rng.u8(..5))).collect();
        let loss = Weights::from_nodes(&taxonomy, &weights).unwrap();
        weights.extend(classes.iter().map(|&class| loss.below(class)));
        let covers =
            classes.iter().zip(nodes..).map(|(&v, own)| above[v as usize] | 1 << own).collect();
        let proba = Array2::from_shape_fn((10, classes.len()), |_| f64::from(rng.u8(..8)) / 64.0);
        Self {
            decoder: Decoder::new(taxonomy.into(), &loss, &classes).unwrap(),
            proba,
            weights,
            covers,
        }
    }

    /// A row's expected loss when the nodes `covered` are covered.
    fn loss(&self, row: usize, covered: u64) -> f64 {
        let weigh = |bits: u64| -> f64 {
            self.weights.iter().enumerate().map(|(v, w)| w * (bits >> v & 1) as f64).sum()
        };
        self.covers
            .iter()
            .zip(self.proba.row(row))
            .map(|(path, p)| p * weigh(path & !covered))
            .sum()
    }

    /// The lowest loss that `k` more picks from the column `from` on can reach.
    fn best_loss(&self, row: usize, covered: u64, from: usize, k: usize) -> f64 {
        let columns = (from..self.covers.len()).filter(|_| k > 0);
        let losses = columns.map(|c| self.best_loss(row, covered | self.covers[c], c + 1, k - 1));
        losses.fold(self.loss(row, covered), f64::min)
    }
}

#[test]
fn each_pick_adds_the_most_until_none_is_left() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..200 {
        let case = Case::new(&mut rng);
        let (width, single) = (case.covers.len(), case.proba.mapv(|p| p as f32));
        let picks = decode(&case.decoder, Scores::Proba(case.proba.view()), width + 1);
        assert_eq!(
            decode(&case.decoder, Scores::Proba(single.view()), width + 1).columns,
            picks.columns
        );
        let slots = picks.columns.chunks(width + 1).zip(picks.rewards.chunks(width + 1));
        for (row, (columns, rewards)) in slots.enumerate() {
            let mut covered = 0;
            for (&column, &reward) in columns[..width].iter().zip(rewards) {
                let (before, best) = (case.loss(row, covered), case.best_loss(row, covered, 0, 1));
                assert_ne!(covered | case.covers[column as usize], covered, "a repeated pick");
                covered |= case.covers[column as usize];
                assert_eq!((case.loss(row, covered), before - reward), (best, best));
            }
            assert_eq!(columns[width], -1);
        }
    }
}

#[test]
fn the_gap_bounds_the_excess_over_brute_force() {
    let (mut rng, mut beaten, mut proven) = (Rng::with_seed(5), 0, 0);
    for _ in 0..300 {
        let case = Case::new(&mut rng);
        let k = case.covers.len().min(rng.usize(2..4));
        let picks = decode(&case.decoder, Scores::Proba(case.proba.view()), k);
        for (row, columns) in picks.columns.chunks(k).enumerate() {
            let loss =
                case.loss(row, columns.iter().fold(0, |bits, &c| bits | case.covers[c as usize]));
            let excess = loss - case.best_loss(row, 0, 0, k);
            assert_eq!(picks.expected_loss[row], loss);
            assert!(excess <= picks.gaps[row] + 1e-12, "{excess} above {}", picks.gaps[row]);
            beaten += usize::from(excess > 0.0);
            proven += usize::from(picks.gaps[row] == 0.0);
        }
    }
    assert!(beaten > 0 && proven > 2000, "{beaten} rows beaten, {proven} proven optimal");
}
