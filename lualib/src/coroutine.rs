//! The `coroutine` library. The VM does the switching.

use mihir_vm::{Intrinsic, NativeResult, Raised, Status, Table, Thread, Vm, resume, resume_wrapped, yield_all};

use crate::support::{add_intrinsics, library};

pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    let table = library(
        vm,
        &[
            ("close", close),
            ("create", create),
            ("isyieldable", is_yieldable),
            ("running", running),
            ("status", status),
            ("wrap", wrap),
        ],
    )?;
    add_intrinsics(vm, table, &[("resume", resume, Intrinsic::Resume), ("yield", yield_all, Intrinsic::Yield)])?;
    Ok(table)
}

fn new_coroutine(vm: &mut Vm) -> Result<Thread, Raised> {
    let body = vm.check_function(1)?;
    vm.new_coroutine(body)
}

fn create(vm: &mut Vm) -> NativeResult {
    let thread = new_coroutine(vm)?;
    vm.ret(thread)
}

fn wrap(vm: &mut Vm) -> NativeResult {
    let thread = new_coroutine(vm)?;
    let resumer = vm.new_intrinsic(resume_wrapped, Intrinsic::ResumeWrapped, &[thread.into()]);
    vm.ret(resumer)
}

fn close(vm: &mut Vm) -> NativeResult {
    let thread = vm.check_thread(1)?;
    if thread.status() == Status::Active {
        return Err(vm.error(format_args!("cannot close a {} coroutine", vm.status_name(thread))));
    }
    vm.close_thread(thread)
}

fn status(vm: &mut Vm) -> NativeResult {
    let thread = vm.check_thread(1)?;
    let name = vm.static_name(vm.status_name(thread));
    vm.ret(name)
}

fn is_yieldable(vm: &mut Vm) -> NativeResult {
    let thread = if vm.arg_count() == 0 { vm.current_thread() } else { vm.check_thread(1)? };
    vm.ret(vm.is_yieldable(thread))
}

fn running(vm: &mut Vm) -> NativeResult {
    let thread = vm.current_thread();
    vm.ret_all([thread.into(), (thread == vm.main_thread()).into()])
}
