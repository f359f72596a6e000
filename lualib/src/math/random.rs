//! `math.random` and `math.randomseed`, which share a generator as their upvalue.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};

use mihir_vm::{NativeFn, NativeResult, Raised, Table, Value, Vm};

use super::generator::Generator;

pub(super) fn add_to(vm: &mut Vm, library: Table) -> Result<(), Raised> {
    let generator = vm.new_rust_userdata(RefCell::new(Generator::seeded(fresh_seed())), 0)?;
    for (name, function) in [("random", random as NativeFn), ("randomseed", randomseed)] {
        let function = vm.new_closure(function, &[generator.into()]);
        library.set_field(vm, name, function)?;
    }
    Ok(())
}

fn fresh_seed() -> [i64; 2] {
    let entropy = RandomState::new();
    [0, 1].map(|half| entropy.hash_one(half) as i64)
}

#[inline(always)]
fn generator<'a>(vm: &mut Vm) -> Result<&'a RefCell<Generator>, Raised> {
    let generator = vm.upvalue(0).get().as_userdata().and_then(|userdata| userdata.downcast());
    generator.ok_or_else(|| vm.error("the random generator has been replaced"))
}

fn random(vm: &mut Vm) -> NativeResult {
    let mut generator = generator(vm)?.borrow_mut();
    // A call that fails uses up a draw as well.
    let draw = generator.bits();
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
    vm.ret(generator.between(draw, low, high))
}

fn randomseed(vm: &mut Vm) -> NativeResult {
    let seed = if vm.arg_count() == 0 { fresh_seed() } else { [vm.check_int(1)?, vm.opt_int(2, 0)?] };
    generator(vm)?.replace(Generator::seeded(seed));
    vm.ret_all(seed.map(Value::from))
}
