//! `debug.sethook` and `debug.gethook`.

use mihir_vm::{HookSettings, NativeResult, Raised, Return, Table, Value, Vm};

use super::subject_thread;

pub(super) fn sethook(vm: &mut Vm) -> NativeResult {
    let (thread, first) = subject_thread(vm);
    let settings = vm
        .optional(first, check_settings)?
        .filter(|settings| settings.on_call || settings.on_return || settings.on_line || settings.count > 0);
    hook_table(vm)?.set(vm, thread.into(), settings.map(|settings| settings.function).into())?;
    vm.set_hook(thread, settings);
    Ok(Return::NOTHING)
}

fn check_settings(vm: &mut Vm, first: usize) -> Result<HookSettings, Raised> {
    let mask = vm.check_str(first + 1)?;
    Ok(HookSettings {
        function: vm.check_function(first)?,
        count: vm.opt_int(first + 2, 0)?.clamp(0, u32::MAX.into()) as u32,
        on_call: mask.contains(&b'c'),
        on_return: mask.contains(&b'r'),
        on_line: mask.contains(&b'l'),
    })
}

pub(super) fn gethook(vm: &mut Vm) -> NativeResult {
    let (thread, _) = subject_thread(vm);
    let Some(settings) = vm.hook(thread) else { return vm.ret(Value::NIL) };
    let is_ours = hook_table(vm)?.get(vm, thread.into()) == settings.function;
    let function = if is_ours { settings.function } else { vm.name("external hook").into() };
    let events = [(settings.on_call, 'c'), (settings.on_return, 'r'), (settings.on_line, 'l')];
    let mask = vm.name(&events.into_iter().filter_map(|(wanted, letter)| wanted.then_some(letter)).collect::<String>());
    vm.ret_all([function, mask.into(), i64::from(settings.count).into()])
}

/// The hooks that this library has set, by thread, as opposed to those set by a host or by C.
fn hook_table(vm: &mut Vm) -> Result<Table, Raised> {
    const KEY: &str = "_HOOKKEY";
    if let Some(table) = vm.registry().get_field(vm, KEY).as_table() {
        return Ok(table);
    }
    let (table, metatable, weak_keys) = (vm.new_table(), vm.new_table(), vm.name("k"));
    metatable.set_field(vm, "__mode", weak_keys)?;
    vm.set_metatable(table.into(), Some(metatable));
    vm.registry().set_field(vm, KEY, table)?;
    Ok(table)
}
