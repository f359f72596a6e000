//! Native functions through which a host, in Rust or C, does what only running code can.

use mihir_vm::{NativeResult, Return, Vm};

/// Serves what is due, such as a collection.
pub fn poll(vm: &mut Vm) -> NativeResult {
    vm.suspend(async |mut task| task.poll().await.map(|()| Return::NOTHING))
}

pub fn collect_garbage(vm: &mut Vm) -> NativeResult {
    vm.suspend(async |mut task| task.collect_garbage().await.map(|()| Return::NOTHING))
}

/// Resumes the first argument with the others. Unlike `coroutine.resume`, it passes an error on.
pub fn resume(vm: &mut Vm) -> NativeResult {
    let args = vm.arg_count() - 1;
    vm.suspend(async move |mut task| {
        task.resume(1, args).await?;
        Ok(Return::values(task.vm().arg_count() - 1))
    })
}
