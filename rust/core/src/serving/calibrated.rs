//! A model's last stage, where it has a [`Calibrator`].

use ndarray::Array2;
use serde::Deserialize;

use super::{Error, Inputs, Result, Rows, Value};
use crate::format::{File, ensure};
use crate::{Calibration, Calibrator, Decoder, Float, Scores};

/// Larger centres and units would overflow in `f32`, and so would the logits of larger
/// coefficients.
const MOST_SCALE: f64 = 1e31;
const MOST_COEFFICIENT: f64 = 1e6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CalibratorSpec {
    log: bool,
    probabilities: bool,
    unit: f64,
    temperature: f64,
    unlisted_loss: f64,
}

/// A calibrator, and what it learned.
pub(super) struct Calibrated {
    pub calibrator: Calibrator,
    pub calibration: Calibration,
}

impl Calibrated {
    pub fn read(file: &File<'_>, spec: CalibratorSpec, decoder: &Decoder) -> Result<Self> {
        let CalibratorSpec { log, probabilities, unit, temperature, unlisted_loss } = spec;
        let classes = decoder.classes();
        let groups = file.indices("calibrator.groups", classes.len())?;
        let (mut levels, mut count) = (vec![], classes.len());
        for range in file.starts("calibrator.levels", groups.len())?.iter() {
            let level = groups[range].to_vec();
            let valid = level.len() == count && level.iter().all(|&group| (group as usize) < count);
            ensure!(valid, "a level of the calibrator needs a group for each one below it");
            count = level.iter().max().map_or(0, |&last| last as usize + 1);
            levels.push(level);
        }
        let taxonomy = decoder.taxonomy().clone().into();
        let calibrator = Calibrator::new(taxonomy, decoder.weights(), classes, &levels)?;
        let centres = file.finite("calibrator.centres", classes.len())?;
        let coefficients = file.finite("calibrator.coefficients", calibrator.feature_count())?;
        let in_range = centres.iter().all(|centre| centre.abs() <= MOST_SCALE)
            && coefficients.iter().all(|coefficient| coefficient.abs() <= MOST_COEFFICIENT)
            && (0.0..=MOST_SCALE).contains(&unit)
            && (0.0..=1.0).contains(&temperature)
            && unlisted_loss >= 0.0;
        ensure!(in_range, "a parameter of its calibrator is out of range");
        let calibration = Calibration {
            log,
            probabilities,
            centres,
            unit,
            coefficients,
            temperature,
            unlisted_loss,
        };
        Ok(Self { calibrator, calibration })
    }
}

/// Calls `work` with `rows` as a calibrator's scores. [`Value::None`] leaves a class out.
pub(super) fn with_scores<T: Float>(
    inputs: &Inputs,
    rows: Rows<'_, T>,
    work: impl FnOnce(Scores<'_, T>) -> crate::Result<()>,
) -> Result<()> {
    let values = match rows {
        Rows::Dense(array) => return Ok(work(Scores::Logits(array))?),
        Rows::Sparse(csr) => return Ok(work(Scores::Sparse(csr))?),
        Rows::Values(values) => values,
    };
    let width = inputs.kinds().len();
    let mut array = Array2::from_elem((inputs.count_rows(rows)?, width), -T::INFINITY);
    for (at, (score, &value)) in array.iter_mut().zip(values).enumerate() {
        match value {
            Value::None => {}
            Value::Int(number) => *score = T::narrow(number as f64),
            Value::Float(number) => *score = T::narrow(number),
            Value::Text(_) => {
                let place = inputs.place(at / width, at % width);
                return Err(Error::WrongType {
                    place,
                    value: value.quoted(),
                    expected: "a number",
                });
            }
        }
    }
    Ok(work(Scores::Logits(array.view()))?)
}
