//! What must hold for any model that loads, on any text.

use hitopk_core::serving::{Encoder, Kind, Model, Rows, Value};
use hitopk_core::{Deepest, Method, Picks, Request, Scope};

/// Predicts one row that holds `text`. Returns whether the model accepted it.
pub fn check_row(model: &Model, text: &str) -> bool {
    let cell = |kind: &Kind| match kind {
        Kind::Text | Kind::Category => Value::Text(text),
        Kind::Number => Value::Float(text.len() as f64),
    };
    let mut row: Vec<_> = model.inputs().kinds().iter().map(cell).collect();
    let numbers = text.bytes().chain([0]).cycle().map(|byte| Value::Float(byte.into()));
    row.extend(numbers.take(model.inputs().encoder().map_or(0, Encoder::size)));
    let (rows, k) = (Rows::values(&row), model.classes().len());

    let (mut lazy, mut dense) = (Picks::new(1, k), Picks::new(1, k));
    let mut plain = Request::new(k);
    plain.method = Method::KOnly;
    let _ = model.topk(rows, plain, dense.as_mut());
    let outcome = model.topk(rows, Request::new(k), lazy.as_mut());
    if outcome.and(model.topk_exhaustive(rows, Request::new(k), dense.as_mut())).is_err() {
        return false;
    }

    let mut proba = vec![0.0; k];
    model.proba(rows, None, &mut proba).expect("the same row was just accepted");
    assert!((proba.iter().sum::<f64>() - 1.0).abs() < 1e-9, "{proba:?}");
    // The lazy search against the decoder, which shares no code with it.
    let tolerance = 1e-9 * dense.rewards[0] + 1e-300;
    for (ours, theirs) in lazy.rewards.iter().zip(&dense.rewards) {
        assert!(ours == theirs || (ours - theirs).abs() <= tolerance, "{lazy:?} {dense:?}");
    }
    lazy.columns.sort_unstable();
    assert!(lazy.columns.iter().copied().eq(0..k as i64), "{lazy:?}");
    check_scope(model, rows, text.len());
    true
}

/// The lazy search and the decoder allow the same classes, in a scope that `seed` chooses.
fn check_scope(model: &Model, rows: Rows<'_, f64>, seed: usize) {
    let (k, nodes) = (model.classes().len(), model.decoder().taxonomy().node_count());
    let (within, exclude) = ([(seed % nodes) as u32], [(seed / 2 % k) as u32]);
    let mut request = Request::new(k);
    request.scope = Scope { within: Some(&within), exclude: &exclude };
    let (mut lazy, mut dense) = (Picks::new(1, k), Picks::new(1, k));
    let outcome = model.topk(rows, request, lazy.as_mut());
    if outcome.and(model.topk_exhaustive(rows, request, dense.as_mut())).is_ok() {
        let _ = model.deepest(rows, 0.3, request.scope, None, &mut [Deepest::ROOT]);
        let _ = model.explain(rows, lazy.columns[0] as u32, request.scope);
        lazy.columns.sort_unstable();
        dense.columns.sort_unstable();
        assert_eq!(lazy.columns, dense.columns);
    }
}
