//! The library for scripts that are not trusted. It reaches nothing outside the state but the clock and the standard
//! output and error.

use mihir_vm::{NativeResult, Raised, Return, Table, Value, Vm};

use crate::io::{CFile, write_argument};
use crate::support::{library, registry_table};
use crate::{Libraries, allow_binary_chunks, ignore_environment, open_libraries, package};

/// Opens the library without files, processes, the environment, C modules, `debug` or binary chunks.
pub fn open_sandboxed(vm: &mut Vm) -> Result<(), Raised> {
    allow_binary_chunks(vm, false);
    ignore_environment(vm)?;
    open_libraries(vm, Libraries::all() - Libraries::IO - Libraries::DEBUG)?;
    let (globals, loaded) = (vm.globals(), registry_table(vm, package::LOADED)?);
    ["dofile", "loadfile"].into_iter().try_for_each(|name| globals.set_field(vm, name, Value::NIL))?;
    keep_only(vm, loaded, "os", &["clock", "date", "difftime", "time"])?;
    let package = keep_only(vm, loaded, "package", &["config", "loaded", "preload", "searchers"])?;
    // The first searcher looks in `package.preload`, and the others in files.
    let searchers = package.get_field(vm, "searchers").as_table().expect("just opened");
    (2..=searchers.length()).try_for_each(|index| searchers.set_int(vm, index, Value::NIL))?;
    let io = library(vm, &[("write", write)])?;
    loaded.set_field(vm, "io", io)?;
    globals.set_field(vm, "io", io)
}

fn keep_only(vm: &mut Vm, loaded: Table, name: &str, kept: &[&str]) -> Result<Table, Raised> {
    let library = loaded.get_field(vm, name).as_table().expect("just opened");
    let is_kept = |key: &Value| key.as_str().is_some_and(|key| kept.iter().any(|name| *key == *name.as_bytes()));
    let removed: Vec<_> = library.entries(vm).map(|(key, _)| key).filter(|key| !is_kept(key)).collect();
    removed.into_iter().try_for_each(|key| library.set(vm, key, Value::NIL))?;
    Ok(library)
}

/// `io.write`, which has no file to return and reports no failure to write.
fn write(vm: &mut Vm) -> NativeResult {
    (1..=vm.arg_count()).try_for_each(|position| write_argument(vm, CFile::stdout(), position).map(drop))?;
    Ok(Return::NOTHING)
}
