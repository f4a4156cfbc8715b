use ndarray::Array2;

use super::*;
use crate::simd::ln;
use crate::simd::{Real, dispatch, every_way, splat};
use crate::{Picks, Scorer};

#[test]
fn ln_is_accurate_over_the_whole_range() {
    fn check<T: Real>(widest: f64) {
        for step in -20_000..=20_000 {
            let x = T::narrow(((f64::from(step) / 20_000.0).powi(3) * widest).exp());
            let ours: f64 = every_way(|| dispatch!(simd => ln::<T, _>(splat(simd, x))[0])).into();
            let exact = x.into().ln();
            assert!((ours - exact).abs() <= 5e-7 * exact.abs(), "at {exact}");
        }
    }
    check::<f32>(87.0);
    check::<f64>(708.0);
}

/// The loss is linear in the true class's probability, so scoring each class in turn is an oracle.
#[test]
fn the_expected_loss_is_that_of_the_probabilities_at_every_temperature() {
    let mut rng = fastrand::Rng::with_seed(0);
    // Five parents have six leaves each, and node 6 has a second parent.
    let mut edges: Vec<_> = (1..36).map(|v| (if v < 6 { 0 } else { v / 6 }, v)).collect();
    edges.push((2, 6));
    let taxonomy = Arc::new(Taxonomy::new(36, &edges).unwrap());
    let weights: Vec<_> = (0..36).map(|_| rng.f64()).collect();
    let weights = Weights::from_nodes(&taxonomy, &weights).unwrap();
    let classes: Vec<u32> = (5..36).collect();
    let level = classes.iter().map(|&v| if v == 5 { 4 } else { v / 6 - 1 }).collect();
    let calibrator = Calibrator::new(taxonomy.clone(), &weights, &classes, &[level]).unwrap();
    let draw = |_| if rng.u8(..5) == 0 { f32::NEG_INFINITY } else { f32::from(rng.u8(..40)) };
    let rows = Array2::from_shape_fn((19, 31), draw);
    let (scores, mut scorer) = (Scores::Logits(rows.view()), Scorer::new(&taxonomy, &weights));

    for temperature in [0.0, 0.3, 1.0] {
        let calibration = Calibration {
            log: temperature == 0.3,
            probabilities: false,
            centres: vec![0.5; 31],
            unit: 0.2,
            coefficients: (0..10).map(|_| -0.3 * rng.f64()).collect(),
            temperature,
            unlisted_loss: 0.0,
        };
        let (proba, columns, expected) = every_way(|| {
            let (mut proba, mut picks) = (vec![0.0; rows.len()], Picks::new(19, 3));
            calibrator.proba(&calibration, scores, None, &mut proba).unwrap();
            calibrator.topk(&calibration, scores, Request::new(3), picks.as_mut()).unwrap();
            (proba, picks.columns, picks.expected_loss)
        });
        for ((proba, picks), expected) in proba.chunks(31).zip(columns.chunks(3)).zip(expected) {
            let picks = picks.iter().map(|&column| classes[column as usize]);
            let each = classes.iter().map(|&truth| scorer.score(truth, picks.clone()).loss);
            let oracle: f64 = each.zip(proba).map(|(loss, p)| loss * p).sum();
            assert!((expected - oracle).abs() < 1e-5, "{expected} at {temperature}");
        }
    }
}
