//! The standard `package.searchers`. Each returns a loader and its data, or says where it looked.

use bstr::ByteSlice;
use mihir_vm::bytes::clip;
use mihir_vm::{NativeFn, NativeResult, Raised, Return, Table, Value, Vm};

use super::PRELOAD;
use super::c_library::{self, Stage};
use super::search_path::{self, Search};
use crate::base::load_file;
use crate::support::{named, push_entry};

pub(super) fn standard(vm: &mut Vm, package: Table) -> Result<Table, Raised> {
    let searchers = vm.new_table();
    for (index, searcher) in (1..).zip([preloaded as NativeFn, lua_file, c_file, c_root_file]) {
        let searcher = vm.new_closure(searcher, &[package.into()]);
        searchers.set_int(vm, index, searcher.into())?;
    }
    Ok(searchers)
}

fn preloaded(vm: &mut Vm) -> NativeResult {
    let name = clip(&vm.check_str(1)?).to_vec();
    let preload = vm.registry().get_field(vm, PRELOAD);
    vm.insert_arg(2, preload);
    vm.suspend(async move |mut task| {
        push_entry(&mut task, 2, |vm| vm.arg(1)).await?;
        let vm = task.vm();
        match vm.pop() {
            none if none.is_nil() => vm.ret_bytes(&[b"no field package.preload['", &*name, b"']"].concat()),
            loader => ret_loader(vm, loader, b":preload:"),
        }
    })
}

fn lua_file(vm: &mut Vm) -> NativeResult {
    let name = vm.check_str(1)?;
    with_file(vm, "path", &name, |vm, name, file| match load_file(vm, Some(file)) {
        Ok(chunk) => ret_loader(vm, chunk.into(), file),
        Err(raised) => {
            let (_, error) = vm.take_error(raised);
            let reason = vm.plain_string(error)?;
            Err(loading_error(vm, name, file, &reason))
        }
    })
}

fn c_file(vm: &mut Vm) -> NativeResult {
    let name = vm.check_str(1)?;
    with_file(vm, "cpath", &name, |vm, name, file| match c_library::find_opener(vm, file, name) {
        Ok(opener) => ret_loader(vm, opener, file),
        Err(failure) => Err(loading_error(vm, name, file, &failure.message)),
    })
}

/// Looks for the module `a.b` inside the library of `a`.
fn c_root_file(vm: &mut Vm) -> NativeResult {
    let name = vm.check_str(1)?;
    let Some((root, _)) = name.split_once_str(".") else { return Ok(Return::NOTHING) };
    with_file(vm, "cpath", root, |vm, name, file| match c_library::find_opener(vm, file, name) {
        Ok(opener) => ret_loader(vm, opener, file),
        Err(failure) if failure.stage == Stage::Symbol => {
            vm.ret_bytes(&[b"no module '", name, b"' in file '", file, b"'"].concat())
        }
        Err(failure) => Err(loading_error(vm, name, file, &failure.message)),
    })
}

/// Searches the path in a field of `package` for `stem`, and passes the module's name and the file to `load`.
fn with_file(
    vm: &mut Vm,
    field: &'static str,
    stem: &[u8],
    load: fn(&mut Vm, &[u8], &[u8]) -> NativeResult,
) -> NativeResult {
    let stem = search_path::replace(vm, stem, b".", b"/")?;
    vm.insert_arg(2, vm.upvalue(0).get());
    vm.suspend(async move |mut task| {
        push_entry(&mut task, 2, named(field)).await?;
        let vm = task.vm();
        let path = vm.pop().as_str().ok_or_else(|| vm.error(format_args!("'package.{field}' must be a string")))?;
        let name = vm.check_str(1)?;
        match search_path::find(vm, &stem, &path)? {
            Search::Found(file) => load(vm, &name, &file),
            Search::Missing(tried) => vm.ret_bytes(&tried),
        }
    })
}

fn ret_loader(vm: &mut Vm, loader: Value, data: &[u8]) -> NativeResult {
    let data = vm.string(data)?;
    vm.ret_all([loader, data.into()])
}

fn loading_error(vm: &mut Vm, name: &[u8], file: &[u8], reason: &[u8]) -> Raised {
    vm.error_at(1, &[b"error loading module '", name, b"' from file '", file, b"':\n\t", reason].concat())
}
