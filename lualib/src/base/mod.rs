//! The basic library: the functions that are globals themselves.

mod access;
mod chunk_cache;
mod collector;
mod load;
mod text;

use mihir_vm::{Intrinsic, NativeResult, Raised, Return, Table, Value, Vm};

pub(crate) use load::load_file;
pub use load::{allow_binary_chunks, load_chunk, load_chunk_as};

use crate::support::{add_functions, add_intrinsics};

pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    let globals = vm.globals();
    add_intrinsics(
        vm,
        globals,
        &[
            ("assert", assert, Intrinsic::Assert),
            ("getmetatable", access::get_metatable, Intrinsic::GetMetatable),
            ("pcall", mihir_vm::pcall, Intrinsic::Pcall),
            ("rawequal", access::raw_equal, Intrinsic::RawEqual),
            ("rawget", access::raw_get, Intrinsic::RawGet),
            ("rawlen", access::raw_len, Intrinsic::RawLen),
            ("rawset", access::raw_set, Intrinsic::RawSet),
            ("select", select, Intrinsic::Select),
            ("setmetatable", access::set_metatable, Intrinsic::SetMetatable),
            ("tonumber", text::to_number, Intrinsic::ToNumber),
            ("tostring", text::to_string, Intrinsic::ToString),
            ("type", type_of, Intrinsic::Type),
            ("xpcall", mihir_vm::xpcall, Intrinsic::Xpcall),
        ],
    )?;
    add_functions(
        vm,
        globals,
        &[
            ("collectgarbage", collector::collect_garbage),
            ("dofile", load::do_file),
            ("error", error),
            ("load", load::load),
            ("loadfile", load::load_named_file),
            ("print", text::print),
            ("warn", text::warn),
        ],
    )?;
    access::add_iterators(vm, globals)?;
    let version = vm.name("Lua 5.4");
    globals.set_field(vm, "_VERSION", version)?;
    vm.set_warning_handler(text::warning_printer());
    Ok(globals)
}

fn assert(vm: &mut Vm) -> NativeResult {
    if vm.check_any(1)?.is_truthy() {
        return Ok(Return::values(vm.arg_count()));
    }
    Err(match vm.try_arg(2) {
        Some(message) => raise_at_level(vm, message, 1),
        None => vm.error("assertion failed!"),
    })
}

fn error(vm: &mut Vm) -> NativeResult {
    let level = vm.opt_int(2, 1)?;
    Err(raise_at_level(vm, vm.arg(1), level))
}

fn raise_at_level(vm: &mut Vm, error: Value, level: i64) -> Raised {
    match (error.as_str(), usize::try_from(level)) {
        (Some(message), Ok(level @ 1..)) => vm.error_at(level, &message),
        _ => vm.raise(error),
    }
}

fn select(vm: &mut Vm) -> NativeResult {
    let count = vm.arg_count() as i64 - 1;
    if vm.arg(1).as_str().is_some_and(|selector| selector.starts_with(b"#")) {
        return vm.ret(count);
    }
    let selected = match vm.check_int(1)? {
        first @ 1.. => (count - first + 1).max(0),
        from_end if (-count..0).contains(&from_end) => -from_end,
        _ => return Err(vm.arg_error(1, "index out of range")),
    };
    Ok(Return::values(selected as usize))
}

fn type_of(vm: &mut Vm) -> NativeResult {
    let name = vm.check_any(1)?.type_name();
    let name = vm.static_name(name);
    vm.ret(name)
}
