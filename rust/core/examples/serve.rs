//! Answers from a model that Python saved, with no Python:
//!
//! ```text
//! cargo run --release -p hitopk-core --features serving --example serve -- \
//!     jobs.safetensors "data scientist"
//! ```
//!
//! Give one argument for each column that the model reads. An empty category or
//! number is a missing value. If the model has an encoder, the numbers of the text's
//! vector follow.

use std::error::Error;
use std::process::ExitCode;

use hitopk_core::serving::{Encoder, Kind, Model, Rows, Value};
use hitopk_core::{Picks, Request};

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (path, cells) = arguments.split_first().ok_or("usage: serve MODEL VALUE...")?;
    let model = Model::load(path).map_err(|error| format!("cannot load {path}: {error}"))?;
    let kinds = model.inputs().kinds();
    let size = model.inputs().encoder().map_or(0, Encoder::size);
    if cells.len() != kinds.len() + size {
        let vector = if size > 0 { format!(", and a vector of {size}") } else { String::new() };
        return Err(format!("give one value for each of the inputs {kinds:?}{vector}").into());
    }
    let kinds = kinds.iter().chain(std::iter::repeat(&Kind::Number));
    let row = cells.iter().zip(kinds).map(|(cell, kind)| match (kind, cell.as_str()) {
        (Kind::Category | Kind::Number, "") => Value::None,
        (Kind::Number, _) => cell.parse().map_or(Value::Text(cell), Value::Float),
        _ => Value::Text(cell),
    });

    let mut picks = Picks::new(1, model.classes().len().min(3));
    model.topk(Rows::values(&row.collect::<Vec<_>>()), Request::new(3), picks.as_mut())?;
    for (&column, reward) in picks.columns.iter().zip(&picks.rewards) {
        println!("{reward:.4}  {}", model.classes().get(column as usize));
    }
    Ok(())
}

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
