//! Columns of numbers: filled in, clipped and scaled.

use super::{Fault, Feature};
use crate::format::{File, Result, Value, ensure, make_room};

/// The feature `x * scale + shift`, where x is the input or, if it equals `missing`, `fill`.
/// First, x is clipped to `low..=high`.
struct Number {
    input: u32,
    missing: f64,
    /// NaN where there is no imputer.
    fill: f64,
    low: f64,
    high: f64,
    scale: f64,
    shift: f64,
}

pub struct Numbers(Vec<Number>);

impl Numbers {
    pub fn read(file: &File<'_>, name: &str, input_count: usize) -> Result<Self> {
        let inputs = file.indices(&format!("{name}.inputs"), input_count)?;
        let missing = file.sized(&format!("{name}.missing"), inputs.len())?;
        let fill: Vec<f64> = file.sized(&format!("{name}.fill"), inputs.len())?;
        ensure!(!fill.iter().any(|fill| fill.is_infinite()), "'{name}.fill' is infinite");
        let scale = file.finite(&format!("{name}.scale"), inputs.len())?;
        let shift = file.finite(&format!("{name}.shift"), inputs.len())?;
        let bounds = |field: &str, none: f64| {
            let name = format!("{name}.{field}");
            make_room(inputs.len(), size_of::<f64>() + size_of::<Number>())?;
            match file.dtype(&name) {
                Some(_) => file.finite(&name, inputs.len()),
                None => Ok(vec![none; inputs.len()]),
            }
        };
        let (low, high) = (bounds("low", f64::NEG_INFINITY)?, bounds("high", f64::INFINITY)?);
        ensure!(low.iter().zip(&high).all(|(low, high)| low <= high), "'{name}.low' is too high");
        let number = |at: usize| Number {
            input: inputs[at],
            missing: missing[at],
            fill: fill[at],
            low: low[at],
            high: high[at],
            scale: scale[at],
            shift: shift[at],
        };
        Ok(Self((0..inputs.len()).map(number).collect()))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|number| number.input as usize)
    }

    /// Whether these are the inputs `0..count` in order, and each maps 0 to 0.
    pub fn keeps_zeros(&self, count: usize) -> bool {
        let keeps =
            |n: &Number| n.shift == 0.0 && n.missing != 0.0 && (n.low..=n.high).contains(&0.0);
        self.inputs().eq(0..count) && self.0.iter().all(keeps)
    }

    /// Appends feature number `at` of this part, whose input is `cell`.
    #[inline]
    pub fn push(
        &self,
        at: usize,
        cell: Value<'_>,
        first: u32,
        out: &mut Vec<Feature>,
    ) -> Result<(), Fault> {
        let Number { missing, fill, low, high, scale, shift, .. } = self.0[at];
        let given = match cell {
            Value::Float(number) => number,
            Value::Int(number) => number as f64,
            Value::None => f64::NAN,
            Value::Text(_) => return Err(Fault::WrongType("a number")),
        };
        let absent = given == missing || (given.is_nan() && missing.is_nan());
        let number = if absent { fill } else { given };
        if !number.is_finite() {
            return Err(if number.is_nan() { Fault::Missing } else { Fault::Infinite(number) });
        }
        let value = number.clamp(low, high) * scale + shift;
        if value != 0.0 {
            out.push(Feature { index: first + at as u32, value });
        }
        Ok(())
    }
}
