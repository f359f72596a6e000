//! The VM by itself, with no library and no JIT.

use mihir_vm::{Delivery, GcSettings, NativeFn, Return, State, compiler};

/// Runs a chunk, collecting after every allocation, and returns its first result or its error as text.
fn run(source: &str) -> Result<String, String> {
    let natives: [(&str, NativeFn); 6] = [
        ("pcall", mihir_vm::pcall),
        ("next", mihir_vm::next),
        ("yield", |vm| vm.yield_values(vm.arg_count())),
        ("create", |vm| vm.new_coroutine(vm.arg(1)).and_then(|thread| vm.ret(thread))),
        ("resume", |vm| {
            vm.check_thread(1).and_then(|thread| vm.resume_thread(thread, vm.arg_count() - 1, Delivery::Status))
        }),
        ("setmetatable", |vm| {
            vm.set_metatable(vm.arg(1), vm.arg(2).as_table());
            vm.set_arg_count(1);
            Ok(Return::values(1))
        }),
    ];
    let mut state = State::default();
    state.enter(|vm| {
        for (name, function) in natives {
            let function = vm.new_function(function);
            vm.globals().set_field(vm, name, function).unwrap();
        }
        vm.set_gc_settings(GcSettings { stress: true, ..vm.gc_settings() });
        let chunk = vm.load(compiler::compile(source.as_bytes(), b"=test").unwrap(), vm.globals().into()).unwrap();
        vm.push(chunk);
    });
    let outcome = state.call(0, Some(1), None);
    let text = state.enter(|vm| {
        let value = vm.pop();
        String::from_utf8_lossy(&vm.plain_string(value).unwrap()).into_owned()
    });
    if outcome.is_ok() { Ok(text) } else { Err(text) }
}

#[test]
fn closures_tables_and_loops_survive_collections() {
    let source = "
        local function counter() local n = 0; return function(...) n = n + #{...}; return n end end
        local count, names = counter(), {}
        for i = 1, 50 do names['k' .. i] = count(1, 2); names[i] = {i} end
        local sum = 0
        for key, value in next, names do sum = sum + (key == 'k50' and value or 1) end
        return sum";
    assert_eq!(run(source), Ok("199".into()));
}

#[test]
fn a_coroutine_yields_across_a_metamethod_and_a_protected_call() {
    let source = "
        local lazy = setmetatable({}, {__index = function(_, key) return yield(key) end})
        local thread = create(function() return pcall(function() return lazy.a .. lazy.b end) end)
        local _, first = resume(thread)
        local _, second = resume(thread, 'x')
        local _, _, joined = resume(thread, 'y')
        return first .. second .. joined";
    assert_eq!(run(source), Ok("abxy".into()));
}

#[test]
fn an_error_closes_variables_and_names_its_culprit() {
    let source = "
        local log = ''
        local _, message = pcall(function()
            local guard <close> = setmetatable({}, {__close = function() log = 'closed: ' end})
            local missing
            return missing.field
        end)
        return log .. message";
    assert_eq!(run(source), Ok("closed: test:6: attempt to index a nil value (local 'missing')".into()));
}

#[test]
fn runaway_recursion_is_an_error() {
    assert_eq!(run("local function f() return 1 + f() end return f()"), Err("test:1: stack overflow".into()));
}
