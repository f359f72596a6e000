//! Ravi's JIT settings. Each function returns the previous setting and stores any new one.
//!
//! Only `jit` has an effect. Ravi programs set the others to suit Ravi's compiler, so they are just remembered.

use std::mem::replace;

use mihir_vm::{JitMode, NativeResult, Vm};

struct Settings {
    /// The mode that `ravi.jit(true)` goes back to.
    enabled_mode: JitMode,
    auto: bool,
    auto_size: i64,
    auto_calls: i64,
    optlevel: i64,
    validation: bool,
    verbosity: i64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled_mode: JitMode::On,
            auto: true,
            auto_size: 0,
            auto_calls: 0,
            optlevel: 2,
            validation: false,
            verbosity: 0,
        }
    }
}

fn flag(vm: &Vm) -> Option<bool> {
    vm.try_arg(1).map(|value| value.is_truthy())
}

fn exchange<T: Copy>(setting: &mut T, new: Option<T>) -> T {
    replace(setting, new.unwrap_or(*setting))
}

pub(super) fn jit(vm: &mut Vm) -> NativeResult {
    let mut settings = vm.jit_settings();
    let was_on = settings.mode != JitMode::Off;
    match flag(vm) {
        Some(true) if !was_on => settings.mode = vm.extension::<Settings>().enabled_mode,
        Some(false) if was_on => vm.extension::<Settings>().enabled_mode = replace(&mut settings.mode, JitMode::Off),
        _ => {}
    }
    vm.set_jit_settings(settings);
    vm.ret(was_on)
}

pub(super) fn auto(vm: &mut Vm) -> NativeResult {
    let (auto, size, calls) = (flag(vm), vm.optional(2, Vm::check_int)?, vm.optional(3, Vm::check_int)?);
    let settings = vm.extension::<Settings>();
    let previous = [
        exchange(&mut settings.auto, auto).into(),
        exchange(&mut settings.auto_size, size).into(),
        exchange(&mut settings.auto_calls, calls).into(),
    ];
    vm.ret_all(previous)
}

pub(super) fn optlevel(vm: &mut Vm) -> NativeResult {
    let level = vm.optional(1, Vm::check_int)?.filter(|level| (0..=3).contains(level));
    let previous = exchange(&mut vm.extension::<Settings>().optlevel, level);
    vm.ret(previous)
}

pub(super) fn validation(vm: &mut Vm) -> NativeResult {
    let validation = flag(vm);
    let previous = exchange(&mut vm.extension::<Settings>().validation, validation);
    vm.ret(previous)
}

pub(super) fn verbosity(vm: &mut Vm) -> NativeResult {
    let verbosity = vm.optional(1, Vm::check_int)?;
    let previous = exchange(&mut vm.extension::<Settings>().verbosity, verbosity);
    vm.ret(previous)
}
