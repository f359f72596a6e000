//! `math.random` and `math.randomseed`.

use std::hash::{BuildHasher, RandomState};

use mihir_vm::number::Generator;
use mihir_vm::{Intrinsic, NativeResult, Raised, Table, Value, Vm};

use crate::support::{add_functions, add_intrinsics};

pub(super) fn add_to(vm: &mut Vm, library: Table) -> Result<(), Raised> {
    vm.generator = Generator::seeded(fresh_seed());
    add_intrinsics(vm, library, &[("random", random, Intrinsic::MathRandom)])?;
    add_functions(vm, library, &[("randomseed", randomseed)])
}

fn fresh_seed() -> [i64; 2] {
    let entropy = RandomState::new();
    [0, 1].map(|half| entropy.hash_one(half) as i64)
}

fn random(vm: &mut Vm) -> NativeResult {
    // A call that fails uses up a draw as well.
    let draw = vm.generator.bits();
    let (low, high) = match vm.arg_count() {
        0 => return vm.ret(Generator::unit_float(draw)),
        1 => match vm.check_int(1)? {
            0 => return vm.ret(draw as i64),
            high => (1, high),
        },
        2 => (vm.check_int(1)?, vm.check_int(2)?),
        _ => return Err(vm.error("wrong number of arguments")),
    };
    if low > high {
        return Err(vm.arg_error(1, "interval is empty"));
    }
    let chosen = vm.generator.between(draw, low, high);
    vm.ret(chosen)
}

fn randomseed(vm: &mut Vm) -> NativeResult {
    let seed = if vm.arg_count() == 0 { fresh_seed() } else { [vm.check_int(1)?, vm.opt_int(2, 0)?] };
    vm.generator = Generator::seeded(seed);
    vm.ret_all(seed.map(Value::from))
}
