//! The sample files answer from Rust alone as the estimators did when they were written.

use hitopk_core::serving::{Decision, Error, Kind, Model, Rows, Value};
use hitopk_core::{Deepest, Picks, Request};

fn fixture(name: &str) -> Vec<u8> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/serving");
    std::fs::read(format!("{folder}/{name}")).unwrap()
}

fn assert_answers(name: &str, rows: Rows<'_, f64>) {
    let model = Model::from_bytes(fixture(&format!("{name}.safetensors"))).unwrap();
    let json: serde_json::Value =
        serde_json::from_slice(&fixture(&format!("{name}.json"))).unwrap();
    let expected = |key: &str, slot: usize| &json[key][slot / 3][slot % 3];
    let mut picks = Picks::new(json["rows"].as_array().unwrap().len(), 3);
    model.topk(rows, Request::new(3), picks.as_mut()).unwrap();

    for (slot, (&column, reward)) in picks.columns.iter().zip(&picks.rewards).enumerate() {
        match model.classes().get(column as usize) {
            Value::Int(label) => assert_eq!(expected("labels", slot), label as i64),
            label => assert_eq!(expected("labels", slot), &label.to_string()),
        }
        assert!((reward - expected("rewards", slot).as_f64().unwrap()).abs() < 1e-4);
    }
}

#[test]
fn a_per_parent_model_reads_text_a_category_and_a_number() {
    let rows = [
        [Value::Text("Big data of the science, data"), Value::Text("tax"), Value::Float(61e3)],
        [Value::Text("ΟΔΟΣ Café plan"), Value::None, Value::None],
        [Value::Text(""), Value::Text("new"), Value::Int(3)],
    ];
    assert_answers("v1/per_parent", Rows::values(rows.as_flattened()));
}

#[test]
fn a_flat_model_reads_an_array() {
    let rows = ndarray::array![[0.5, -1.0, 2.0], [0.0, 0.0, -3.0]];
    assert_answers("v1/flat", Rows::Dense(rows.view()));
}

#[test]
fn a_text_model_reads_half_precision_and_accents() {
    assert_answers("v2/text", Rows::values(&["Dứa apple", "CAFE", "红茶 ﾊﾞｽ"].map(Value::Text)));
}

#[test]
fn a_model_obeys_its_index_and_decides_as_python_did() {
    let json: serde_json::Value = serde_json::from_slice(&fixture("v3/coding.json")).unwrap();
    let texts = json["rows"].as_array().unwrap().iter();
    let rows: Vec<_> = texts.map(|text| Value::Text(text.as_str().unwrap())).collect();
    assert_answers("v3/coding", Rows::values(&rows));

    let model = Model::from_bytes(fixture("v3/coding.safetensors")).unwrap();
    let mut decisions = vec![Decision::REVIEW; rows.len()];
    model.decide(Rows::values(&rows), Request::new(1).scope, None, &mut decisions).unwrap();
    for (row, decision) in decisions.iter().enumerate() {
        let status = format!("{:?}", decision.status).to_lowercase();
        assert_eq!(json["decisions"]["status"][row], status);
    }
}

/// Each text of the sample with an encoder, followed by its vector.
fn embedded_rows() -> Vec<Value<'static>> {
    let json: serde_json::Value = serde_json::from_slice(&fixture("v2/encoder.json")).unwrap();
    let mut values = vec![];
    for (row, text) in ["RN", "", "a pear for the medic"].into_iter().enumerate() {
        let vector = json["vectors"][row].as_array().unwrap();
        values.push(Value::Text(text));
        values.extend(vector.iter().map(|number| Value::Float(number.as_f64().unwrap())));
    }
    values
}

#[test]
fn a_model_with_an_encoder_reads_each_text_and_its_vector() {
    assert_answers("v2/encoder", Rows::values(&embedded_rows()));
}

#[test]
fn a_vector_must_be_there_and_finite() {
    let model = Model::from_bytes(fixture("v2/encoder.safetensors")).unwrap();
    let encoder = model.inputs().encoder().unwrap();
    assert_eq!((encoder.name(), encoder.size()), ("Topics", 11));
    let topk = |row: &[Value<'_>]| {
        model.topk(Rows::values(row), Request::new(1), Picks::new(3, 1).as_mut()).unwrap_err()
    };
    assert!(matches!(topk(&[Value::Text("RN")]), Error::NoVectors { size: 11 }));
    for wrong in [Value::Float(f64::NAN), Value::Float(1e300), Value::Text("RN"), Value::None] {
        let mut rows = embedded_rows();
        rows[20] = wrong;
        assert!(matches!(topk(&rows), Error::BadVector { row: 1, size: 11 }));
    }
}

#[test]
fn a_row_needs_a_value_for_each_input() {
    let model = Model::from_bytes(fixture("v1/per_parent.safetensors")).unwrap();
    assert_eq!(model.inputs().kinds(), [Kind::Text, Kind::Category, Kind::Number]);
    let (row, mut picks) = ([Value::Text("data")], Picks::new(1, 1));
    let outcome = model.topk(Rows::values(&row), Request::new(3), picks.as_mut());
    assert!(matches!(outcome, Err(Error::PartialRow { given: 1, width: 3 })));
}

#[test]
fn the_first_releases_call_runs_out_of_classes_as_a_request_does() {
    let model = Model::from_bytes(fixture("v1/per_parent.safetensors")).unwrap();
    let (classes, row) = (model.classes().len(), [Value::Text("data"), Value::None, Value::None]);
    let (mut lazy, mut dense) = (Picks::new(1, classes + 2), Picks::new(1, classes + 2));
    model.topk(Rows::values(&row), Request::new(lazy.k), lazy.as_mut()).unwrap();
    model.topk_exhaustive(Rows::values(&row), Request::new(99), dense.as_mut()).unwrap();
    assert_eq!(lazy.columns, dense.columns);
    assert_eq!(lazy.columns[classes..], [-1, -1]);
}

#[test]
fn every_truncation_and_every_flipped_bit_is_refused() {
    let file = fixture("v1/flat.safetensors");
    for at in 0..file.len() {
        assert!(Model::from_bytes(file[..at].to_vec()).is_err(), "cut at {at}");
        for bit in 0..8 {
            let mut changed = file.clone();
            changed[at] ^= 1 << bit;
            assert!(Model::from_bytes(changed).is_err(), "bit {bit} of byte {at}");
        }
    }
}

#[test]
fn damage_under_a_mended_checksum_is_refused_or_leaves_a_sound_model() {
    let file = fixture("v1/flat.safetensors");
    let (row, mut invalid) = (ndarray::array![[0.5, -1.0, 2.0]], 0);
    for (at, bit) in (0..file.len() - 4).flat_map(|at| [0, 3, 7].map(|bit| (at, bit))) {
        let mut changed = file.clone();
        changed[at] ^= 1 << bit;
        let (covered, checksum) = changed.split_last_chunk_mut().unwrap();
        *checksum = crc32fast::hash(covered).to_le_bytes();
        match Model::from_bytes(changed) {
            Err(error) => invalid += usize::from(matches!(error, Error::Invalid(_))),
            Ok(model) => {
                let mut proba = vec![0.0; model.classes().len()];
                if model.proba(Rows::Dense(row.view()), None, &mut proba).is_ok() {
                    assert!((proba.iter().sum::<f64>() - 1.0).abs() < 1e-9, "byte {at}");
                }
            }
        }
    }
    assert!(invalid > 500, "only {invalid} files reached the structural checks");
}

#[test]
fn a_scope_a_sure_node_and_an_explanation_need_no_python() {
    let model = Model::from_bytes(fixture("v2/text.safetensors")).unwrap();
    let fruit = model.taxonomy().find(&[Value::Text("Fruit")]).unwrap();
    assert_eq!(model.taxonomy().find(&[Value::Text("Fruit"), Value::Text("Tea")]), None);
    let (texts, mut proba) = ([Value::Text("apple"), Value::Text("")], [0.0; 14]);
    let (rows, within) = (Rows::values(&texts), [fruit]);
    model.proba(rows, None, &mut proba).unwrap();
    // Columns 2 and 3 are the two fruits.
    let apple = proba[2] / (proba[2] + proba[3]);

    let (mut request, mut picks) = (Request::new(3), Picks::new(2, 3));
    request.scope.within = Some(&within);
    assert_eq!(model.topk_flagged(rows, request, picks.as_mut()).unwrap(), [1]);
    assert_eq!(picks.columns[..3], [2, 3, -1]);
    assert!((picks.probabilities[0] - apple).abs() < 1e-12);

    let mut sure = [Deepest::ROOT; 2];
    model.deepest(rows, apple + 1e-6, request.scope, None, &mut sure).unwrap();
    assert_eq!(sure.map(|each| each.node), [fruit, 0]);

    let why = model.explain(Rows::values(&texts[..1]), 3, request.scope).unwrap();
    assert_eq!((why.position, why.levels[0].covered_by), (1, Some(2)));
    assert_eq!(why.levels[1].evidence[0].word.as_deref(), Some("apple"));

    request.scope.exclude = &[7];
    let refused = model.topk(rows, request, picks.as_mut()).unwrap_err();
    assert_eq!(refused.to_string(), "there is no column 7");
}

/// The rows of a sample, as values in the order of its model's inputs.
fn assert_answers_its_rows(name: &str) {
    let model = Model::from_bytes(fixture(&format!("{name}.safetensors"))).unwrap();
    let json: serde_json::Value =
        serde_json::from_slice(&fixture(&format!("{name}.json"))).unwrap();
    let mut values = vec![];
    for row in json["rows"].as_array().unwrap() {
        for input in 0..model.inputs().kinds().len() {
            let by_name = || &row[model.inputs().names().unwrap().get(input).to_string()];
            let cell = if row.is_object() { by_name() } else { row.get(input).unwrap_or(row) };
            let number = cell.as_f64().map_or(Value::None, Value::Float);
            values.push(cell.as_str().map_or(number, Value::Text));
        }
    }
    assert_answers(name, Rows::values(&values));
}

#[test]
fn every_kind_of_model_answers_as_it_does_in_python() {
    ["v2/command", "v3/table", "v3/static", "v3/pruned", "v3/calibrator", "v3/coding"]
        .into_iter()
        .for_each(assert_answers_its_rows);
}
