//! Numeric columns: `SimpleImputer` and `StandardScaler`.

use super::{Fault, Feature};
use crate::format::{File, Result, Value, ensure};

/// The feature `x * scale + shift`, where x is the input or, if it equals `missing`, `fill`.
struct Number {
    input: u32,
    missing: f64,
    /// NaN where there is no imputer.
    fill: f64,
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
        let number = |at: usize| Number {
            input: inputs[at],
            missing: missing[at],
            fill: fill[at],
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
        self.inputs().eq(0..count) && self.0.iter().all(|n| n.shift == 0.0 && n.missing != 0.0)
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
        let Number { missing, fill, scale, shift, .. } = self.0[at];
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
        let value = number * scale + shift;
        if value != 0.0 {
            out.push(Feature { index: first + at as u32, value });
        }
        Ok(())
    }
}
