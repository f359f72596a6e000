//! The `math` library, with the functions that Lua 5.3 deprecated.

mod random;

use std::cmp::Ordering;
use std::f64::consts::PI;
use std::ffi::c_int;

use mihir_vm::bytecode::CompareOp;
use mihir_vm::number::{self, Number};
use mihir_vm::{Intrinsic, NativeResult, Operation, Raised, Table, Tag, Task, Value, Vm};

use crate::support::{self, add_intrinsics};

unsafe extern "C" {
    safe fn frexp(float: f64, exponent: &mut c_int) -> f64;
    safe fn ldexp(fraction: f64, exponent: c_int) -> f64;
}

pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    let library = support::library(
        vm,
        &[
            ("cosh", |vm| unary(vm, f64::cosh)),
            ("deg", |vm| unary(vm, |radians| radians * (180.0 / PI))),
            ("frexp", split_exponent),
            ("ldexp", join_exponent),
            ("log10", |vm| unary(vm, f64::log10)),
            ("rad", |vm| unary(vm, |degrees| degrees * (PI / 180.0))),
            ("sinh", |vm| unary(vm, f64::sinh)),
            ("tanh", |vm| unary(vm, f64::tanh)),
        ],
    )?;
    add_intrinsics(
        vm,
        library,
        &[
            ("abs", abs, Intrinsic::MathAbs),
            ("acos", |vm| unary(vm, f64::acos), Intrinsic::MathAcos),
            ("asin", |vm| unary(vm, f64::asin), Intrinsic::MathAsin),
            ("atan", atan, Intrinsic::MathAtan),
            ("ceil", |vm| round(vm, f64::ceil), Intrinsic::MathCeil),
            ("cos", |vm| unary(vm, f64::cos), Intrinsic::MathCos),
            ("exp", |vm| unary(vm, f64::exp), Intrinsic::MathExp),
            ("floor", |vm| round(vm, f64::floor), Intrinsic::MathFloor),
            ("fmod", fmod, Intrinsic::MathFmod),
            ("log", log, Intrinsic::MathLog),
            ("max", |vm| extreme(vm, Ordering::Greater), Intrinsic::MathMax),
            ("min", |vm| extreme(vm, Ordering::Less), Intrinsic::MathMin),
            ("modf", modf, Intrinsic::MathModf),
            ("pow", pow, Intrinsic::MathPow),
            ("sin", |vm| unary(vm, f64::sin), Intrinsic::MathSin),
            ("sqrt", |vm| unary(vm, f64::sqrt), Intrinsic::MathSqrt),
            ("tan", |vm| unary(vm, f64::tan), Intrinsic::MathTan),
            ("tointeger", to_integer, Intrinsic::MathToInteger),
            ("type", number_type, Intrinsic::MathType),
            ("ult", unsigned_less, Intrinsic::MathUlt),
        ],
    )?;
    let atan = library.get_field(vm, "atan");
    library.set_field(vm, "atan2", atan)?;
    library.set_field(vm, "huge", f64::INFINITY)?;
    library.set_field(vm, "maxinteger", i64::MAX)?;
    library.set_field(vm, "mininteger", i64::MIN)?;
    library.set_field(vm, "pi", PI)?;
    random::add_to(vm, library)?;
    Ok(library)
}

#[inline(always)]
fn unary(vm: &mut Vm, function: impl FnOnce(f64) -> f64) -> NativeResult {
    let float = vm.check_float(1)?;
    vm.ret(function(float))
}

fn abs(vm: &mut Vm) -> NativeResult {
    match vm.arg(1).as_int() {
        Some(integer) => vm.ret(integer.wrapping_abs()),
        None => unary(vm, f64::abs),
    }
}

/// A whole float as an integer, if one can hold it.
#[inline(always)]
fn narrow(whole: f64) -> Value {
    number::float_to_int(whole).map_or(whole.into(), Value::from)
}

#[inline(always)]
fn round(vm: &mut Vm, to_whole: impl FnOnce(f64) -> f64) -> NativeResult {
    let whole = if vm.arg(1).tag() == Tag::Int { vm.arg(1) } else { narrow(to_whole(vm.check_float(1)?)) };
    vm.ret(whole)
}

fn modf(vm: &mut Vm) -> NativeResult {
    if vm.arg(1).tag() == Tag::Int {
        return vm.ret_all([vm.arg(1), 0.0.into()]);
    }
    let float = vm.check_float(1)?;
    let whole = float.trunc();
    vm.ret_all([narrow(whole), if whole == float { 0.0 } else { float - whole }.into()])
}

fn fmod(vm: &mut Vm) -> NativeResult {
    let remainder = match (vm.arg(1).as_int(), vm.arg(2).as_int()) {
        (Some(_), Some(0)) => return Err(vm.arg_error(2, "zero")),
        (Some(dividend), Some(divisor)) => Number::Int(dividend.wrapping_rem(divisor)),
        _ => {
            // With two bad arguments, the reference blames the second.
            let divisor = vm.check_float(2)?;
            Number::Float(vm.check_float(1)? % divisor)
        }
    };
    vm.ret(remainder)
}

fn atan(vm: &mut Vm) -> NativeResult {
    let (y, x) = (vm.check_float(1)?, vm.optional(2, Vm::check_float)?);
    vm.ret(y.atan2(x.unwrap_or(1.0)))
}

fn log(vm: &mut Vm) -> NativeResult {
    let (float, base) = (vm.check_float(1)?, vm.optional(2, Vm::check_float)?);
    vm.ret(base.map_or_else(|| float.ln(), |base| number::log_in_base(float, base)))
}

fn pow(vm: &mut Vm) -> NativeResult {
    let (base, exponent) = (vm.check_float(1)?, vm.check_float(2)?);
    vm.ret(base.powf(exponent))
}

fn split_exponent(vm: &mut Vm) -> NativeResult {
    let mut exponent = 0;
    let fraction = frexp(vm.check_float(1)?, &mut exponent);
    vm.ret_all([fraction.into(), i64::from(exponent).into()])
}

fn join_exponent(vm: &mut Vm) -> NativeResult {
    let (fraction, exponent) = (vm.check_float(1)?, vm.check_int(2)?);
    vm.ret(ldexp(fraction, exponent as c_int))
}

fn to_integer(vm: &mut Vm) -> NativeResult {
    let value = vm.check_any(1)?;
    vm.ret(value.to_number().and_then(Number::to_int))
}

fn number_type(vm: &mut Vm) -> NativeResult {
    match vm.check_any(1)?.tag() {
        Tag::Int => vm.ret_bytes(b"integer"),
        Tag::Float => vm.ret_bytes(b"float"),
        _ => vm.ret(Value::NIL),
    }
}

fn unsigned_less(vm: &mut Vm) -> NativeResult {
    let (lhs, rhs) = (vm.check_int(1)?, vm.check_int(2)?);
    vm.ret((lhs as u64) < rhs as u64)
}

/// The first argument that no other lies beyond in `direction`.
#[inline(always)]
fn extreme(vm: &mut Vm, direction: Ordering) -> NativeResult {
    let first = vm.check_any(1)?.as_number();
    let best = first.and_then(|first| {
        (2..vm.arg_count() + 1).try_fold(first, |best, position| {
            let next = vm.arg(position).as_number()?;
            Some(if number::compare(next, best) == Some(direction) { next } else { best })
        })
    });
    match best {
        Some(best) => vm.ret(best),
        None => vm.suspend(|task| extreme_of_any(task, direction)),
    }
}

async fn extreme_of_any(mut task: Task, direction: Ordering) -> NativeResult {
    let mut best = 1;
    for next in 2..=task.vm().arg_count() {
        let vm = task.vm();
        for position in if direction == Ordering::Less { [next, best] } else { [best, next] } {
            vm.push(vm.arg(position));
        }
        task.operate(Operation::Compare(CompareOp::Lt)).await?;
        if task.vm().pop().is_truthy() {
            best = next;
        }
    }
    let vm = task.vm();
    vm.ret(vm.arg(best))
}
