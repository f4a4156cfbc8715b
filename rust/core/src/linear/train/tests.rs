use super::{FeatureRows, NodeFit, NodeProblem};
use crate::simd::{WIDTH, every_way};

/// At the optimum the objective's gradient, W + Σ Cᵢ·xᵢ·(pᵢ − yᵢ)ᵀ, is zero.
#[test]
fn the_gradient_vanishes_with_weights_shared_rows_and_a_warm_start() {
    let mut rng = fastrand::Rng::with_seed(7);
    for (outputs, vector_size) in [(2, 0), (8, 3), (11, 0), (19, 45), (43, 0)] {
        let (count, width) = (60, 5);
        let values = &Vec::from_iter((0..count * width).map(|_| rng.f32() - 0.5));
        let columns = Vec::from_iter((0..values.len()).map(|at| (at % width) as i32));
        let starts = Vec::from_iter((0..=count).map(|row| (row * width) as i64));
        let vectors = &Vec::from_iter((0..count * vector_size).map(|_| rng.f32() - 0.5));
        let features =
            FeatureRows { width, starts: &starts, columns: &columns, values, vector_size, vectors };
        let rows = &Vec::from_iter((0..count as u32).map(|example| example * 2 / 3));
        let targets = &Vec::from_iter(rows.iter().map(|_| rng.u32(..outputs as u32)));
        let weights = &Vec::from_iter(rows.iter().map(|_| f64::from(rng.u8(..4))));
        let problem = NodeProblem {
            features,
            rows,
            targets,
            weights,
            strength: 1.5,
            outputs,
            constant: 1.0,
            most_columns: width,
            tolerance: 1e-10,
            most_steps: 20_000,
            vector_scale: 0.5,
        };

        let (mut gradient, terms) = every_way(|| {
            let mut residuals = vec![0.0; count * outputs.next_multiple_of(WIDTH)];
            let mut fit = |problem| NodeFit::new(problem, &mut residuals, &mut || true);
            fit(NodeProblem { most_steps: 100, ..problem });
            let fit = fit(problem).unwrap();
            let (mut lines, mut terms) =
                (vec![0.0; (width + vector_size + 1) * outputs], vec![0.0; count * 3 * outputs]);
            fit.combine([1.0, 0.0, 0.0], &mut lines);
            fit.terms(&features, rows, &mut terms);
            (lines, terms)
        });
        for example in 0..count {
            let terms = Vec::from_iter(terms[example..].iter().step_by(count));
            let total: f32 = terms[..outputs].iter().map(|z| z.exp()).sum();
            // At half the scale, the embedding's weights are penalised four times as much.
            let vector = features.vector(rows[example]).iter().map(|x| x / 4.0);
            let x = values[rows[example] as usize * width..][..width].iter().copied();
            let x = x.chain(vector).chain([1.0]);
            for (x, line) in x.zip(gradient.chunks_mut(outputs)) {
                for (output, slope) in line.iter_mut().enumerate() {
                    let error = terms[output].exp() / total
                        - f32::from(output == targets[example] as usize);
                    *slope += 1.5 * weights[example] as f32 * x * error;
                }
            }
        }
        assert!(gradient.iter().all(|slope| slope.abs() < 2e-3), "{gradient:?}");
    }
}

#[test]
fn the_other_terms_count_what_each_output_has_seen() {
    // Output 0 has had columns 0 and 1, output 1 columns 1 and 2. The last row has them all.
    let (starts, columns) = (&[0, 2, 4, 8], &[0, 1, 1, 2, 0, 1, 2, 3]);
    let features = FeatureRows {
        width: 4,
        starts,
        columns,
        values: &[1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 4.0, 8.0],
        vector_size: 0,
        vectors: &[],
    };
    let (rows, targets, weights) = (&[0, 1, 2], &[0, 1, 1], &[1.0, 1.0, 0.0]);
    let problem = NodeProblem {
        features,
        rows,
        targets,
        weights,
        strength: 1.0,
        outputs: 2,
        constant: 1.0,
        most_columns: 4,
        tolerance: 0.0,
        most_steps: 10,
        vector_scale: 0.0,
    };
    let fit = NodeFit::new(problem, &mut [0.0; 3 * WIDTH], &mut || true).unwrap();
    let (mut terms, mut lines) = ([0.0; 6], [0.0; 8]);
    fit.terms(&features, &[2], &mut terms);
    fit.combine([0.0, 1.0, 10.0], &mut lines);
    assert_eq!(terms[2..], [3.0, 6.0, 2.0, 5.0]);
    assert_eq!(lines, [11.0, 0.0, 6.0, 6.0, 0.0, 11.0, 0.0, 0.0]);
}
