//! The `package` library and `require`. Like each searcher, `require` has the `package` table as its upvalue.

mod c_library;
mod search_path;
mod searchers;

use mihir_vm::bytes::clip;
use mihir_vm::{NativeResult, Raised, Return, Table, Task, Value, Vm};

pub(crate) use c_library::{Failure, Stage};
use search_path::Search;

use crate::support::{is_text, library, named, opt_bytes, pop_into_entry, push_entry, registry_table};

/// Registry keys.
pub(crate) const LOADED: &str = "_LOADED";
const PRELOAD: &str = "_PRELOAD";
const IGNORES_ENVIRONMENT: &str = "LUA_NOENV";

/// Makes a `package` library that is opened afterwards keep its default paths, whatever the environment says.
pub fn ignore_environment(vm: &mut Vm) -> Result<(), Raised> {
    vm.registry().set_field(vm, IGNORES_ENVIRONMENT, true)
}

pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    let package = library(vm, &[("loadlib", c_library::load_lib), ("searchpath", search)])?;
    let reads_environment = !vm.registry().get_field(vm, IGNORES_ENVIRONMENT).is_truthy();
    for (field, variable, default) in
        [("path", "LUA_PATH", search_path::DEFAULT_LUA_PATH), ("cpath", "LUA_CPATH", &search_path::default_c_path())]
    {
        let configured = search_path::from_environment(variable, default).filter(|_| reads_environment);
        let path = vm.string(configured.as_deref().unwrap_or(default.as_bytes()))?;
        package.set_field(vm, field, path)?;
    }
    let fields: [(&str, Value); 4] = [
        ("config", vm.name("/\n;\n?\n!\n-\n").into()),
        ("loaded", registry_table(vm, LOADED)?.into()),
        ("preload", registry_table(vm, PRELOAD)?.into()),
        ("searchers", searchers::standard(vm, package)?.into()),
    ];
    fields.into_iter().try_for_each(|(name, value)| package.set_field(vm, name, value))?;
    let require = vm.new_closure(require, &[package.into()]);
    vm.globals().set_field(vm, "require", require)?;
    Ok(package)
}

fn search(vm: &mut Vm) -> NativeResult {
    let (name, path) = (vm.check_str(1)?, vm.check_str(2)?);
    let (separator, replacement) = (opt_bytes(vm, 3, b".")?, opt_bytes(vm, 4, b"/")?);
    let name = if separator.is_empty() {
        clip(&name).to_vec()
    } else {
        search_path::replace(vm, &name, separator, replacement)?
    };
    match search_path::find(vm, &name, &path)? {
        Search::Found(file) => vm.ret_bytes(&file),
        Search::Missing(tried) => {
            let tried = vm.string(&tried)?;
            vm.ret_all([Value::NIL, tried.into()])
        }
    }
}

/// Positions in the frame of `require`.
const NAME: usize = 1;
const MODULES: usize = 2;
const PACKAGE: usize = 3;
const SEARCHERS: usize = 4;
const LOADER: usize = 5;
const LOADER_DATA: usize = 6;

fn require(vm: &mut Vm) -> NativeResult {
    let name = vm.check_str(NAME)?;
    let modules = vm.registry().get_field(vm, LOADED);
    if let Some(module) =
        modules.as_table().map(|modules| modules.get_str(vm, name)).filter(|module| module.is_truthy())
    {
        return vm.ret(module);
    }
    vm.set_arg_count(NAME);
    vm.push(modules);
    vm.push(vm.upvalue(0).get());
    vm.suspend(load_module)
}

async fn load_module(mut task: Task) -> NativeResult {
    let name = |vm: &mut Vm| vm.arg(NAME);
    // `package.loaded` may have a metatable.
    push_entry(&mut task, MODULES, name).await?;
    if last(task.vm()).is_truthy() {
        return Ok(Return::values(1));
    }
    task.vm().pop();
    push_loader(&mut task).await?;
    let vm = task.vm();
    [LOADER, NAME, LOADER_DATA].into_iter().for_each(|position| vm.push(vm.arg(position)));
    task.call(2, Some(1)).await?;
    if !last(task.vm()).is_nil() {
        pop_into_entry(&mut task, MODULES, name).await?;
    }
    // A module that returns nothing may have stored itself.
    push_entry(&mut task, MODULES, name).await?;
    if last(task.vm()).is_nil() {
        task.vm().push(true);
        task.vm().push(true);
        pop_into_entry(&mut task, MODULES, name).await?;
    }
    let vm = task.vm();
    vm.push(vm.arg(LOADER_DATA));
    Ok(Return::values(2))
}

/// Fills the frame up to `LOADER_DATA` from the first searcher that finds the module.
async fn push_loader(task: &mut Task) -> Result<(), Raised> {
    push_entry(task, PACKAGE, named("searchers")).await?;
    let mut reasons = Vec::new();
    for index in 1.. {
        let vm = task.vm();
        let searchers = vm.arg(SEARCHERS).as_table().ok_or_else(|| vm.error("'package.searchers' must be a table"))?;
        let searcher = searchers.get_int(index);
        if searcher.is_nil() {
            break;
        }
        vm.set_arg_count(SEARCHERS);
        vm.push(searcher);
        vm.push(vm.arg(NAME));
        task.call(1, Some(2)).await?;
        let vm = task.vm();
        match vm.arg(LOADER) {
            loader if loader.is_function() => return Ok(()),
            reason if is_text(reason) => {
                reasons.extend([b"\n\t", clip(&vm.plain_string(reason)?)].concat());
            }
            _ => {}
        }
    }
    let vm = task.vm();
    let name = vm.check_str(NAME)?;
    Err(vm.error_at(1, &[b"module '", clip(&name), b"' not found:", &reasons].concat()))
}

fn last(vm: &Vm) -> Value {
    vm.arg(vm.arg_count())
}
