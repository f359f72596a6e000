//! Functions in shared libraries.

use bstr::ByteSlice;
use mihir_vm::{NativeResult, Value, Vm};

pub(super) struct Failure {
    pub stage: Stage,
    pub message: Vec<u8>,
}

/// What `package.loadlib` failed at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Unsupported,
    Symbol,
}

pub(super) fn load_lib(vm: &mut Vm) -> NativeResult {
    let (path, symbol) = (vm.check_str(1)?, vm.check_str(2)?);
    match find_function(vm, &path, &symbol) {
        Ok(function) => vm.ret(function),
        Err(Failure { stage, message }) => {
            let stage = vm.name(match stage {
                Stage::Unsupported => "absent",
                Stage::Symbol => "init",
            });
            let message = vm.string(&message)?;
            vm.ret_all([Value::NIL, message.into(), stage.into()])
        }
    }
}

/// The function that opens a module: `luaopen_a_b` for `a.b-v2`, or failing that, for the older form `v2-a.b`.
pub(super) fn find_opener(vm: &mut Vm, path: &[u8], module: &[u8]) -> Result<Value, Failure> {
    let mut find = |name: &[u8]| find_function(vm, path, &[b"luaopen_", &*name.replace(".", "_")].concat());
    let Some((before, after)) = module.split_once_str("-") else { return find(module) };
    find(before).or_else(|failure| if failure.stage == Stage::Symbol { find(after) } else { Err(failure) })
}

fn find_function(_: &mut Vm, _path: &[u8], _symbol: &[u8]) -> Result<Value, Failure> {
    Err(Failure { stage: Stage::Unsupported, message: b"dynamic libraries are not supported".to_vec() })
}
