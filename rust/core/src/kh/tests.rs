//! Every back end faces the same naive oracle.

use fastrand::Rng;
use ndarray::{Array2, ShapeBuilder};

use super::Decoder;
use crate::simd::every_way;
use crate::{Csr, Error, Float, Indices, Picks, Request, Scores, Taxonomy, Weights};

struct Case {
    decoder: Decoder,
    costs: Vec<f64>,
}

/// A random ragged tree, with some classes at inner nodes and some leaves unused.
fn case(rng: &mut Rng) -> Case {
    let nodes = [rng.u32(2..12), rng.u32(12..400), rng.u32(800..1000)][rng.usize(..9) / 4];
    let stay = [0.0, 0.6, 0.98][rng.usize(..3)];
    let mut parent = 0;
    let edges: Vec<_> = (1..nodes)
        .map(|child| {
            parent = if rng.f64() < stay { parent } else { rng.u32(..child) };
            (parent, child)
        })
        .collect();
    let taxonomy = Taxonomy::new(nodes as usize, &edges).unwrap();
    let mut classes: Vec<_> = (1..nodes).filter(|&v| v == 1 || rng.f64() < 0.9).collect();
    if rng.bool() {
        rng.shuffle(&mut classes);
    }
    let mut costs: Vec<_> = (0..taxonomy.depth()).map(|_| f64::from(rng.u8(..8))).collect();
    costs.sort_by(|a, b| b.total_cmp(a));
    // A zero may have either sign: -ln 1 is -0.
    let zero = if rng.bool() { 0.0 } else { -0.0 };
    let signed: Vec<_> = costs.iter().map(|&cost| if cost == 0.0 { zero } else { cost }).collect();
    let weights = Weights::from_costs(&taxonomy, &signed).unwrap();
    Case { decoder: Decoder::new(taxonomy.into(), &weights, &classes).unwrap(), costs }
}

/// The paper's algorithm on padded paths: every column with its reward, best first.
fn oracle(Case { decoder, costs }: &Case, row: &[f64]) -> Vec<(i64, f64)> {
    let path = |&node: &u32| {
        let up = |&v: &u32| decoder.taxonomy().parents(v).first().copied();
        let mut path: Vec<_> = std::iter::successors(Some(node), up).collect();
        path.reverse();
        path
    };
    let row: Vec<_> = row.iter().map(|p| p.abs()).collect();
    let paths: Vec<_> = decoder.classes().iter().map(path).collect();
    let order = |r: &[f64], a: usize, b: usize| {
        r[b].total_cmp(&r[a]).then(row[b].total_cmp(&row[a])).then(a.cmp(&b))
    };
    let mut rewards: Vec<_> = row.iter().map(|p| p * costs[costs.len() - 1]).collect();
    for depth in (1..costs.len()).rev() {
        let mut nodes = std::collections::HashMap::<_, Vec<_>>::new();
        for (column, path) in paths.iter().enumerate() {
            nodes.entry(&path[..path.len().min(depth + 1)]).or_default().push(column);
        }
        for members in nodes.values() {
            let best = *members.iter().min_by(|&&a, &&b| order(&rewards, a, b)).unwrap();
            let mass: f64 = members.iter().map(|&column| row[column]).sum();
            rewards[best] += (costs[depth - 1] - costs[depth]) * mass;
        }
    }
    let mut ranking: Vec<_> = (0..row.len()).collect();
    ranking.sort_by(|&a, &b| order(&rewards, a, b));
    ranking.into_iter().map(|column| (column as i64, rewards[column])).collect()
}

pub fn decode<T: Float>(decoder: &Decoder, scores: Scores<'_, T>, k: usize) -> Picks {
    every_way(|| {
        let mut picks = Picks::new(scores.shape().0, k);
        decoder.topk(scores, Request::new(k), picks.as_mut()).unwrap();
        picks
    })
}

#[test]
fn picks_and_rewards_equal_the_oracle_ties_included() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..200 {
        let case = case(&mut rng);
        let width = case.decoder.classes().len();
        let levels = [2, 4, 200][rng.usize(..3)];
        let proba = Array2::from_shape_fn((9, width), |_| match rng.u8(..levels) {
            0 if rng.bool() => -0.0,
            level => f64::from(level) / 256.0,
        });
        // Few picks are walked to, and many are sieved. The ninth row goes alone.
        for k in [1, 5, 20, width + 33] {
            let picks = decode(&case.decoder, Scores::Proba(proba.view()), k);
            let single = proba.mapv(|value| value as f32);
            assert_eq!(picks, decode(&case.decoder, Scores::Proba(single.view()), k));
            assert!(picks.rewards.iter().chain(&picks.probabilities).all(|x| x.is_sign_positive()));
            let ours: Vec<_> = picks.columns.into_iter().zip(picks.rewards).collect();
            for (row, ours) in proba.rows().into_iter().zip(ours.chunks(k)) {
                let mut expected = oracle(&case, row.to_slice().unwrap());
                expected.resize(k, (-1, 0.0));
                assert_eq!(ours, expected);
            }
        }
    }
}

/// Each row's picks, rewards and expected loss.
fn rows<T: Float>(decoder: &Decoder, scores: Scores<'_, T>, k: usize) -> Vec<(Vec<i64>, Vec<f64>)> {
    let Picks { columns, rewards, expected_loss, .. } = decode(decoder, scores, k);
    let numbers = rewards.chunks(k).zip(expected_loss).map(|(row, loss)| [row, &[loss]].concat());
    columns.chunks(k).map(<[i64]>::to_vec).zip(numbers).collect()
}

fn every_route_gives_the_same_bits<T: Float>() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..200 {
        let Case { decoder, .. } = case(&mut rng);
        let shape = (rng.usize(1..20), decoder.classes().len());
        let draw = |_| T::narrow(if rng.bool() { rng.f64().powi(8) } else { 0.0 });
        let proba = Array2::from_shape_fn(shape, draw);
        let fortran = Array2::from_shape_fn(shape.f(), |place| proba[place]);
        let (mut starts, mut columns, mut values) = (vec![0], vec![], vec![]);
        for row in proba.rows() {
            for (column, &value) in row.iter().enumerate().rev().filter(|(_, v)| **v != T::ZERO) {
                columns.push(column as i32);
                values.push(value);
            }
            starts.push(columns.len() as i64);
        }
        let (starts, columns) = (Indices::I64(&starts), Indices::I32(&columns));
        let sparse = Scores::Sparse(Csr { width: shape.1, starts, columns, values: &values });

        // One pick is walked to even in a block, and a sparse row is walked to its end.
        let k = [1, 3, 30, shape.1 + 33][rng.usize(..4)];
        let each = || proba.axis_chunks_iter(ndarray::Axis(0), 1);
        let alone: Vec<_> = each().flat_map(|row| rows(&decoder, Scores::Proba(row), k)).collect();
        for scores in [Scores::Proba(proba.view()), Scores::Proba(fortran.view()), sparse] {
            assert_eq!(rows(&decoder, scores, k), alone);
        }
        let alone: Vec<_> = each().flat_map(|row| rows(&decoder, Scores::Logits(row), k)).collect();
        for view in [proba.view(), fortran.view()] {
            assert_eq!(rows(&decoder, Scores::Logits(view), k), alone);
        }
    }
}

#[test]
fn back_end_batch_and_form_change_no_bit() {
    every_route_gives_the_same_bits::<f32>();
    every_route_gives_the_same_bits::<f64>();
}

#[test]
fn a_bad_value_is_found_wherever_it_is() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..500 {
        let Case { decoder, .. } = case(&mut rng);
        let shape = (rng.usize(1..20), decoder.classes().len());
        let mut proba = Array2::from_elem(shape, 0.25_f32);
        let place = (rng.usize(..shape.0), rng.usize(..shape.1));
        proba[place] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -1e-30][rng.usize(..4)];
        let found = every_way(|| {
            let mut picks = Picks::new(shape.0, 1);
            match decoder.topk(Scores::Proba(proba.view()), Request::new(1), picks.as_mut()) {
                Err(Error::BadProbability { row, column, .. }) => (row, column),
                other => panic!("{other:?} for a bad value at {place:?}"),
            }
        });
        assert_eq!(found, place);
    }
}

#[test]
fn a_bad_logit_is_found_wherever_it_is() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..300 {
        let Case { decoder, .. } = case(&mut rng);
        let shape = (rng.usize(1..20), decoder.classes().len());
        let mut logits = Array2::from_elem(shape.set_f(rng.bool()), -3.0_f32);
        let (row, column) = (rng.usize(..shape.0), rng.usize(..shape.1));
        let bad = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY][rng.usize(..3)];
        if rng.bool() || bad < 0.0 {
            logits.row_mut(row).fill(f32::NEG_INFINITY);
        }
        logits[(row, column)] = bad;
        let found = every_way(|| {
            let mut picks = Picks::new(shape.0, 1);
            match decoder.topk(Scores::Logits(logits.view()), Request::new(1), picks.as_mut()) {
                Err(Error::BadLogit { row, column, .. }) => (row, Some(column)),
                Err(Error::NoFiniteLogit { row }) => (row, None),
                other => panic!("{other:?} for {bad} in row {row}"),
            }
        });
        assert_eq!(found, (row, (bad != f32::NEG_INFINITY).then_some(column)));
    }
}
