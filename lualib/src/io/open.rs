//! The functions that open files.

use std::ffi::CString;
use std::io;

use mihir_vm::{NativeResult, Raised, Return, Value, Vm};

use super::handle::{Handle, Kind};
use super::{CFile, DefaultFile, read};
use crate::support::{is_text, opt_bytes};
use crate::system::{c_string, describe, ret_failure};

pub(super) fn file(vm: &mut Vm) -> NativeResult {
    let (path, mode) = (check_c_string(vm, 1)?, c_string(opt_bytes(vm, 2, b"r")?));
    if !matches!(mode.as_bytes(), [b'r' | b'w' | b'a', flags @ ..] if matches!(flags, b"" | b"+" | b"b" | b"+b")) {
        return Err(vm.arg_error(2, "invalid mode"));
    }
    open_then(vm, Kind::File, move || CFile::open(&path, &mode), ret_opened)
}

pub(super) fn command(vm: &mut Vm) -> NativeResult {
    let (command, mode) = (check_c_string(vm, 1)?, c_string(opt_bytes(vm, 2, b"r")?));
    if !matches!(mode.as_bytes(), b"r" | b"w") {
        return Err(vm.arg_error(2, "invalid mode"));
    }
    open_then(vm, Kind::Command, move || CFile::spawn(&command, &mode), ret_opened)
}

pub(super) fn temporary(vm: &mut Vm) -> NativeResult {
    vm.set_arg_count(0);
    open_then(vm, Kind::File, CFile::temporary, ret_opened)
}

/// `io.input` and `io.output`.
pub(super) fn select_default(vm: &mut Vm, default: DefaultFile) -> NativeResult {
    let select = move |vm: &mut Vm, handle| default.set_handle(vm, handle).and_then(|()| vm.ret(handle));
    match vm.arg(1) {
        none if none.is_nil() => {
            let handle = default.handle(vm);
            vm.ret(handle)
        }
        path if is_text(path) => {
            let path = check_c_string(vm, 1)?;
            let mode = if matches!(default, DefaultFile::Input) { c"r" } else { c"w" };
            let open = move || CFile::open(&path, mode);
            open_then(vm, Kind::File, open, move |vm, opened| {
                expect_opened(vm, opened).and_then(|handle| select(vm, handle))
            })
        }
        handle => Handle::check_open(vm, 1).and_then(|_| select(vm, handle)),
    }
}

pub(super) fn lines(vm: &mut Vm) -> NativeResult {
    if vm.arg(1).is_nil() {
        let input = DefaultFile::Input.handle(vm);
        vm.set_arg_count(vm.arg_count().max(1));
        vm.set_arg(1, input);
        return super::lines(vm);
    }
    let path = check_c_string(vm, 1)?;
    let open = move || CFile::open(&path, c"r");
    open_then(vm, Kind::File, open, |vm, opened| {
        let handle = expect_opened(vm, opened)?;
        vm.set_arg(1, handle);
        read::push_iterator(vm, true)?;
        // The fourth value makes a `for` loop close the file however it ends.
        [Value::NIL, Value::NIL, handle].into_iter().for_each(|value| vm.push(value));
        Ok(Return::values(4))
    })
}

/// Opens a file and goes on with its handle. Files that a program has dropped stay open until they are collected, so
/// running out of descriptors is a reason to collect and try again.
fn open_then(
    vm: &mut Vm,
    kind: Kind,
    open: impl Fn() -> io::Result<CFile> + Send + 'static,
    then: impl FnOnce(&mut Vm, io::Result<Value>) -> NativeResult + Send + 'static,
) -> NativeResult {
    let attempt = move |vm: &mut Vm| Handle::new(vm).map(|handle| open().map(|file| handle.attach(file, kind)));
    match attempt(vm)? {
        Err(error) if error.raw_os_error() == Some(libc::EMFILE) && vm.gc_settings().running => {
            vm.suspend(async move |mut task| {
                task.collect_garbage().await?;
                let opened = attempt(task.vm())?;
                then(task.vm(), opened)
            })
        }
        opened => then(vm, opened),
    }
}

/// Returns the handle, or a failure that names the first argument.
fn ret_opened(vm: &mut Vm, opened: io::Result<Value>) -> NativeResult {
    match opened {
        Ok(handle) => vm.ret(handle),
        Err(error) => ret_failure(vm, &error, vm.arg(1).as_str().as_deref()),
    }
}

fn expect_opened(vm: &mut Vm, opened: io::Result<Value>) -> Result<Value, Raised> {
    let path = check_c_string(vm, 1)?;
    opened.map_err(|error| {
        vm.error_at(1, &[b"cannot open file '", path.as_bytes(), b"' (", describe(&error).as_bytes(), b")"].concat())
    })
}

fn check_c_string(vm: &mut Vm, position: usize) -> Result<CString, Raised> {
    Ok(c_string(&vm.check_str(position)?))
}
