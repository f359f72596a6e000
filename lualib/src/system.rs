//! Lua's conventions for talking to the operating system: names end at a NUL, and failures are results.

use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use mihir_vm::bytes::clip;
use mihir_vm::{NativeResult, Value, Vm};

pub(crate) fn os_str(bytes: &[u8]) -> &OsStr {
    let bytes = clip(bytes);
    OsStr::from_bytes(&bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())])
}

pub(crate) fn c_string(bytes: &[u8]) -> CString {
    CString::new(os_str(bytes).as_bytes()).expect("cut at the first NUL")
}

/// The C library's words for an error.
pub(crate) fn describe(error: &io::Error) -> String {
    let Some(code) = error.raw_os_error() else { return error.to_string() };
    // SAFETY: `strerror` returns a C string that lasts until this thread calls it again.
    unsafe { CStr::from_ptr(libc::strerror(code)) }.to_string_lossy().into_owned()
}

/// Returns nil, a message that names `path` if there is one, and the error's number.
#[cold]
pub(crate) fn ret_failure(vm: &mut Vm, error: &io::Error, path: Option<&[u8]>) -> NativeResult {
    let Some(code) = error.raw_os_error() else { return Err(vm.out_of_memory()) };
    let mut message = path.map_or_else(Vec::new, |path| [os_str(path).as_bytes(), b": "].concat());
    message.extend(describe(error).bytes());
    let message = vm.string(&message)?;
    vm.ret_all([Value::NIL, message.into(), i64::from(code).into()])
}

/// Returns true, or a failure.
pub(crate) fn ret_outcome(vm: &mut Vm, outcome: io::Result<()>, path: Option<&[u8]>) -> NativeResult {
    match outcome {
        Ok(()) => vm.ret(true),
        Err(error) => ret_failure(vm, &error, path),
    }
}

/// Returns how a command ended, as `os.execute` does.
pub(crate) fn ret_exit_status(vm: &mut Vm, status: io::Result<ExitStatus>) -> NativeResult {
    let status = match status {
        Ok(status) => status,
        Err(error) => return ret_failure(vm, &error, None),
    };
    let how = vm.name(if status.signal().is_some() { "signal" } else { "exit" });
    let code = status.signal().or(status.code()).unwrap_or(status.into_raw());
    vm.ret_all([status.success().then_some(true).into(), how.into(), i64::from(code).into()])
}
