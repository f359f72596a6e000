//! Functions in shared libraries.

use bstr::ByteSlice;
use mihir_vm::{NativeResult, Value, Vm};

use crate::capi::find_function;

pub(crate) struct Failure {
    pub stage: Stage,
    pub message: Vec<u8>,
}

/// What `package.loadlib` failed at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Unsupported,
    Open,
    Symbol,
}

pub(super) fn load_lib(vm: &mut Vm) -> NativeResult {
    let (path, symbol) = (vm.check_str(1)?, vm.check_str(2)?);
    match find_function(vm, &path, &symbol) {
        Ok(function) => vm.ret(function),
        Err(Failure { stage, message }) => {
            let stage = vm.name(match stage {
                Stage::Unsupported => "absent",
                Stage::Open => "open",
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
