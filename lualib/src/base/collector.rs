//! `collectgarbage`.

use std::mem;

use mihir_vm::{GcMode, GcSettings, NativeResult, Raised, Value, Vm};

use crate::support::check_option;

#[derive(Clone, Copy)]
enum Request {
    Collect,
    Count,
    Step,
    Run(bool),
    IsRunning,
    Switch(GcMode),
    SetPause,
    SetStepMultiplier,
}

const REQUESTS: &[(&str, Request)] = &[
    ("collect", Request::Collect),
    ("count", Request::Count),
    ("step", Request::Step),
    ("stop", Request::Run(false)),
    ("restart", Request::Run(true)),
    ("isrunning", Request::IsRunning),
    ("incremental", Request::Switch(GcMode::Incremental)),
    ("generational", Request::Switch(GcMode::Generational)),
    ("setpause", Request::SetPause),
    ("setstepmul", Request::SetStepMultiplier),
];

pub(super) fn collect_garbage(vm: &mut Vm) -> NativeResult {
    let request = check_option(vm, 1, Some("collect"), REQUESTS)?;
    if vm.in_finalizer() {
        return vm.ret(Value::NIL);
    }
    let mut settings = vm.gc_settings();
    let result: Value = match request {
        Request::Count => return vm.ret(vm.heap_bytes() as f64 / 1024.0),
        Request::IsRunning => return vm.ret(settings.running),
        Request::Collect => return collect_then_return(vm, 0_i64),
        Request::Step => {
            let kilobytes = vm.opt_int(2, 0)?.max(0) as usize;
            return if vm.gc_step(kilobytes) { collect_then_return(vm, true) } else { vm.ret(false) };
        }
        Request::Run(running) => {
            settings.running = running;
            0.into()
        }
        Request::SetPause => i64::from(mem::replace(&mut settings.pause, percentage(vm, 2)?)).into(),
        Request::SetStepMultiplier => i64::from(mem::replace(&mut settings.step_multiplier, percentage(vm, 2)?)).into(),
        Request::Switch(mode) => switch_mode(vm, &mut settings, mode)?,
    };
    vm.set_gc_settings(settings);
    vm.ret(result)
}

fn collect_then_return(vm: &mut Vm, result: impl Into<Value> + Send + 'static) -> NativeResult {
    vm.suspend(async move |mut task| {
        task.collect_garbage().await?;
        task.vm().ret(result)
    })
}

/// Returns the name of the previous mode.
fn switch_mode(vm: &mut Vm, settings: &mut GcSettings, mode: GcMode) -> Result<Value, Raised> {
    for (position, setting) in [(2, &mut settings.pause), (3, &mut settings.step_multiplier)] {
        if vm.opt_int(position, 0)? != 0 && mode == GcMode::Incremental {
            *setting = percentage(vm, position)?;
        }
    }
    let name = match mem::replace(&mut settings.mode, mode) {
        GcMode::Incremental => "incremental",
        GcMode::Generational => "generational",
    };
    Ok(vm.name(name).into())
}

/// Programs can read a setting back, and the reference keeps only a byte of it, counting in fours.
fn percentage(vm: &mut Vm, position: usize) -> Result<u32, Raised> {
    Ok(u32::from((vm.opt_int(position, 0)? / 4) as u8) * 4)
}
