//! The `coroutine` library. The VM does the switching.

use mihir_vm::{Delivery, NativeResult, Raised, Status, Table, Thread, Vm};

use crate::support::library;

pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    library(
        vm,
        &[
            ("close", close),
            ("create", create),
            ("isyieldable", is_yieldable),
            ("resume", resume),
            ("running", running),
            ("status", status),
            ("wrap", wrap),
            ("yield", yield_all),
        ],
    )
}

fn new_coroutine(vm: &mut Vm) -> Result<Thread, Raised> {
    let body = vm.check_function(1)?;
    vm.new_coroutine(body)
}

fn create(vm: &mut Vm) -> NativeResult {
    let thread = new_coroutine(vm)?;
    vm.ret(thread)
}

fn resume(vm: &mut Vm) -> NativeResult {
    let thread = vm.check_thread(1)?;
    vm.resume_thread(thread, vm.arg_count() - 1, Delivery::Status)
}

fn wrap(vm: &mut Vm) -> NativeResult {
    let thread = new_coroutine(vm)?;
    let resumer = vm.new_closure(resume_wrapped, &[thread.into()]);
    vm.ret(resumer)
}

fn resume_wrapped(vm: &mut Vm) -> NativeResult {
    let thread = vm.upvalue(0).get().as_thread().ok_or_else(|| vm.error("cannot resume dead coroutine"))?;
    vm.resume_thread(thread, vm.arg_count(), Delivery::Values)
}

fn yield_all(vm: &mut Vm) -> NativeResult {
    vm.yield_values(vm.arg_count())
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
