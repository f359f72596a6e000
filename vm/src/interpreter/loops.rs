//! The numeric `for` loop.
//!
//! Its three hidden registers hold the index, the last index and the step. In an integer loop the last index is exact,
//! so the test is equality and nothing overflows.

use crate::error::Fault;
use crate::number::{Number, float_to_int};
use crate::{Value, Vm};

/// The last index of an integer loop whose step is not zero; `None` if it does not run.
#[inline(always)]
pub fn last_index(start: i64, limit: i64, step: i64) -> Option<i64> {
    let skips = if step > 0 { start > limit } else { start < limit };
    if skips {
        return None;
    }
    if step.unsigned_abs() == 1 {
        return Some(limit);
    }
    Some(start.wrapping_add(((limit.abs_diff(start) / step.unsigned_abs()) as i64).wrapping_mul(step)))
}

/// The integer limit that admits the same indices as a float one; `None` if it admits none.
fn clip_limit(limit: f64, step: i64) -> Option<i64> {
    float_to_int(if step > 0 { limit.floor() } else { limit.ceil() }).or(match (limit > 0.0, step > 0) {
        (true, true) => Some(i64::MAX),
        (false, false) => Some(i64::MIN),
        _ => None,
    })
}

impl Vm {
    /// The hidden registers of a loop with this start, limit and step; `None` if it does not run.
    pub(super) fn prepare_loop(&self, [start, limit, step]: [Value; 3]) -> Result<Option<[Value; 3]>, Fault> {
        let number = |value: Value, role| {
            value.to_number().ok_or_else(|| {
                let actual = self.type_name_of(value);
                Fault::message(format_args!("bad 'for' {role} (number expected, got {})", actual.escape_ascii()))
            })
        };
        let zero_step = || Fault::message("'for' step is zero");
        if let (Some(first), Some(stride)) = (start.as_int(), step.as_int()) {
            if stride == 0 {
                return Err(zero_step());
            }
            let limit = match number(limit, "limit")? {
                Number::Int(limit) => Some(limit),
                Number::Float(limit) => clip_limit(limit, stride),
            };
            return Ok(limit.and_then(|limit| last_index(first, limit, stride)).map(|last| [start, last.into(), step]));
        }
        let limit = number(limit, "limit")?.to_float();
        let step = number(step, "step")?.to_float();
        let start = number(start, "initial value")?.to_float();
        if step == 0.0 {
            return Err(zero_step());
        }
        let skips = if step > 0.0 { limit < start } else { start < limit };
        Ok((!skips).then(|| [start, limit, step].map(Value::from)))
    }
}

/// The next index, unless the loop is over.
pub(super) fn step_loop([index, last, step]: [Value; 3]) -> Option<Value> {
    if let (Some(index), Some(last), Some(step)) = (index.as_int(), last.as_int(), step.as_int()) {
        return (index != last).then(|| index.wrapping_add(step).into());
    }
    let (step, limit) = (step.as_float()?, last.as_float()?);
    let next = index.as_float()? + step;
    let goes_on = if step > 0.0 { next <= limit } else { limit <= next };
    goes_on.then_some(next.into())
}
