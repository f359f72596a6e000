//! What the typed dialect adds to the library: `ravi.*`, `ravitype` and the constructors of typed arrays.

mod array;
mod settings;

use mihir_vm::{Event, Intrinsic, NativeFn, NativeResult, Proto, Raised, Report, Return, Table, Tag, Vm, bytecode};

use crate::stdio::{deliver_line, write_stdout};
use crate::support::{add_functions, add_intrinsics, library};

const FUNCTIONS: &[(&str, NativeFn)] = &[
    ("auto", settings::auto),
    ("compile", compile),
    ("dumpasm", |vm| dump_report(vm, Report::Assembly)),
    ("dumpescape", |vm| dump_report(vm, Report::Escapes)),
    ("dumpir", |vm| dump_report(vm, Report::Ir)),
    ("dumplua", dumplua),
    ("exp", |vm| apply(vm, f64::exp)),
    ("iscompiled", iscompiled),
    ("jit", settings::jit),
    ("jitname", |vm| vm.ret_bytes(if vm.has_jit() { b"mihir" } else { b"none" })),
    ("ln", |vm| apply(vm, f64::ln)),
    ("optlevel", settings::optlevel),
    ("options", |vm| vm.ret_bytes(if cfg!(debug_assertions) { b"assertions" } else { b"release" })),
    ("validation", settings::validation),
    ("verbosity", settings::verbosity),
];

/// Also adds to the globals and to the `table` library, so it is opened last.
pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    add_functions(vm, vm.globals(), &[("ravitype", ravitype)])?;
    if let Some(table_library) = vm.globals().get_field(vm, "table").as_table() {
        add_functions(vm, table_library, array::FUNCTIONS)?;
    }
    let ravi = library(vm, FUNCTIONS)?;
    add_intrinsics(vm, ravi, &[("debugstr", |_| Ok(Return::NOTHING), Intrinsic::DebugStr)])?;
    Ok(ravi)
}

fn ravitype(vm: &mut Vm) -> NativeResult {
    let value = vm.check_any(1)?;
    let own_name = vm.metamethod(value, Event::Name).as_str();
    let name = match (value.tag(), own_name) {
        (Tag::Table | Tag::IntArray | Tag::FloatArray | Tag::Userdata, Some(name)) => return vm.ret(name),
        (Tag::Int, _) => "integer",
        (Tag::Closure | Tag::Native, _) => "closure",
        (Tag::LightUserdata, _) => "lightuserdata",
        (Tag::IntArray, _) => "integer[]",
        (Tag::FloatArray, _) => "number[]",
        _ => value.type_name(),
    };
    vm.ret_bytes(name.as_bytes())
}

fn check_lua_function(vm: &mut Vm) -> Result<Proto, Raised> {
    let closure = vm.arg(1).as_closure().ok_or_else(|| vm.arg_error(1, "argument must be a Lua function"))?;
    Ok(closure.proto())
}

fn compile(vm: &mut Vm) -> NativeResult {
    let Some(table) = vm.arg(1).as_table() else {
        let proto = check_lua_function(vm)?;
        vm.compile_now(proto);
        return vm.ret(true);
    };
    let closures: Vec<_> = table.entries(vm).filter_map(|(_, value)| value.as_closure()).collect();
    let newly_requested = closures.into_iter().filter(|closure| vm.compile_now(closure.proto())).count();
    vm.ret(newly_requested > 0)
}

fn iscompiled(vm: &mut Vm) -> NativeResult {
    let proto = check_lua_function(vm)?;
    // Code that was asked for may be invalidated at any time, which a program should not have to expect.
    vm.ret(vm.is_compiled(proto) || vm.was_compile_requested(proto))
}

fn dumplua(vm: &mut Vm) -> NativeResult {
    print(&bytecode::listing(check_lua_function(vm)?.function()))
}

fn dump_report(vm: &mut Vm, report: Report) -> NativeResult {
    let proto = check_lua_function(vm)?;
    print(vm.jit_report(proto, report).as_deref().unwrap_or("; there is no JIT\n").as_bytes())
}

fn print(lines: &[u8]) -> NativeResult {
    write_stdout(lines);
    deliver_line();
    Ok(Return::NOTHING)
}

fn apply(vm: &mut Vm, function: fn(f64) -> f64) -> NativeResult {
    let argument = vm.check_float(1)?;
    vm.ret(function(argument))
}
