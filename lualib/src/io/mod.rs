//! The `io` library and the methods of files.

mod c_file;
mod handle;
mod numeral;
mod open;
mod read;

use mihir_vm::{Intrinsic, NativeResult, Raised, Return, Table, Value, View, Vm, number};

pub(crate) use c_file::{CFile, check, exit_status};
use handle::{Handle, Kind};

use crate::support::{add_functions, add_intrinsics, check_option, library, registry_field, registry_table};
use crate::system::{ret_failure, ret_outcome};

/// The file that `io.read` or `io.write` uses.
#[derive(Clone, Copy)]
enum DefaultFile {
    Input,
    Output,
}

impl DefaultFile {
    const fn registry_key(self) -> &'static str {
        match self {
            Self::Input => "_IO_input",
            Self::Output => "_IO_output",
        }
    }

    #[inline]
    fn handle(self, vm: &mut Vm) -> Value {
        registry_field(vm, self.registry_key())
    }

    fn set_handle(self, vm: &mut Vm, handle: Value) -> Result<(), Raised> {
        vm.registry().set_field(vm, self.registry_key(), handle)
    }

    /// The handle and its file, which must be open.
    #[inline]
    fn check_open(self, vm: &mut Vm) -> Result<(Value, CFile), Raised> {
        let handle = self.handle(vm);
        let file = Handle::from_value(vm, handle).and_then(Handle::file);
        let name = || self.registry_key().trim_start_matches("_IO_");
        Ok((handle, file.ok_or_else(|| vm.error(format_args!("default {} file is closed", name())))?))
    }
}

pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    register_metatable(vm)?;
    let io = library(
        vm,
        &[
            ("close", close_given_or_default),
            ("flush", flush_default),
            ("input", |vm| open::select_default(vm, DefaultFile::Input)),
            ("lines", open::lines),
            ("open", open::file),
            ("output", |vm| open::select_default(vm, DefaultFile::Output)),
            ("popen", open::command),
            ("read", read_default),
            ("tmpfile", open::temporary),
            ("type", handle_type),
        ],
    )?;
    add_intrinsics(vm, io, &[("write", write_default, Intrinsic::Write)])?;
    for (name, file, default) in [
        ("stdin", CFile::stdin(), Some(DefaultFile::Input)),
        ("stdout", CFile::stdout(), Some(DefaultFile::Output)),
        ("stderr", CFile::stderr(), None),
    ] {
        let handle = Handle::new(vm)?.attach(file, Kind::Standard);
        io.set_field(vm, name, handle)?;
        default.map_or(Ok(()), |default| default.set_handle(vm, handle))?;
    }
    Ok(io)
}

fn register_metatable(vm: &mut Vm) -> Result<(), Raised> {
    let methods = library(
        vm,
        &[
            ("close", close),
            ("flush", flush),
            ("lines", lines),
            ("read", read),
            ("seek", seek),
            ("setvbuf", set_buffering),
        ],
    )?;
    add_intrinsics(vm, methods, &[("write", write, Intrinsic::Write)])?;
    let (metatable, name) = (registry_table(vm, handle::TYPE_NAME)?, vm.name(handle::TYPE_NAME));
    metatable.set_field(vm, "__name", name)?;
    metatable.set_field(vm, "__index", methods)?;
    add_functions(vm, metatable, &[("__close", discard), ("__gc", discard), ("__tostring", describe)])
}

fn handle_type(vm: &mut Vm) -> NativeResult {
    let value = vm.check_any(1)?;
    let name = Handle::from_value(vm, value).map(|handle| handle.file().map_or("closed file", |_| "file"));
    let name = name.map(|name| vm.name(name));
    vm.ret(name)
}

fn describe(vm: &mut Vm) -> NativeResult {
    match Handle::check(vm, 1)?.file() {
        Some(file) => vm.ret_bytes(format!("file ({:p})", file.as_ptr()).as_bytes()),
        None => vm.ret_bytes(b"file (closed)"),
    }
}

fn close(vm: &mut Vm) -> NativeResult {
    Handle::check_open(vm, 1)?;
    Handle::check(vm, 1)?.close(vm)
}

fn close_given_or_default(vm: &mut Vm) -> NativeResult {
    if vm.arg_count() == 0 {
        let output = DefaultFile::Output.handle(vm);
        vm.push(output);
    }
    close(vm)
}

fn discard(vm: &mut Vm) -> NativeResult {
    Handle::check(vm, 1)?.close(vm)
}

fn flush(vm: &mut Vm) -> NativeResult {
    let file = Handle::check_open(vm, 1)?;
    ret_outcome(vm, file.flush(), None)
}

fn flush_default(vm: &mut Vm) -> NativeResult {
    let (_, file) = DefaultFile::Output.check_open(vm)?;
    ret_outcome(vm, file.flush(), None)
}

fn read(vm: &mut Vm) -> NativeResult {
    let file = Handle::check_open(vm, 1)?;
    read::read(vm, file, 2)
}

fn read_default(vm: &mut Vm) -> NativeResult {
    let (_, file) = DefaultFile::Input.check_open(vm)?;
    read::read(vm, file, 1)
}

fn lines(vm: &mut Vm) -> NativeResult {
    Handle::check_open(vm, 1)?;
    read::push_iterator(vm, false)?;
    Ok(Return::values(1))
}

fn write(vm: &mut Vm) -> NativeResult {
    if vm.staged_text(vm.arg(1)).is_some() {
        // The error must call it a string, as the program does.
        let string = vm.name("");
        vm.set_arg(1, string);
    }
    let file = Handle::check_open(vm, 1)?;
    write_arguments(vm, vm.arg(1), file, 2)
}

fn write_default(vm: &mut Vm) -> NativeResult {
    let (handle, file) = DefaultFile::Output.check_open(vm)?;
    write_arguments(vm, handle, file, 1)
}

fn write_arguments(vm: &mut Vm, handle: Value, file: CFile, first: usize) -> NativeResult {
    file.while_locked(|| {
        for position in first..=vm.arg_count() {
            if let Err(error) = write_argument(vm, file, position)? {
                return ret_failure(vm, &error, None);
            }
        }
        vm.ret(handle)
    })
}

#[inline(always)]
pub(crate) fn write_argument(vm: &mut Vm, file: CFile, position: usize) -> Result<std::io::Result<()>, Raised> {
    let value = vm.arg(position);
    Ok(match value.view() {
        View::Str(string) => file.write(&string),
        _ if let Some(number) = value.as_number() => vm.with_buffer(|_, text| {
            number::write(number, text);
            // Unlike `tostring`, `write` does not mark a whole float as one.
            file.write(text.strip_suffix(b".0").unwrap_or(text))
        }),
        _ if let Some(text) = vm.staged_text(value) => file.write(text),
        _ => return Err(vm.type_error(position, "string")),
    })
}

fn seek(vm: &mut Vm) -> NativeResult {
    let file = Handle::check_open(vm, 1)?;
    let origins = [("set", libc::SEEK_SET), ("cur", libc::SEEK_CUR), ("end", libc::SEEK_END)];
    match file.seek(check_option(vm, 2, Some("cur"), &origins)?, vm.opt_int(3, 0)?) {
        Ok(position) => vm.ret(position),
        Err(error) => ret_failure(vm, &error, None),
    }
}

fn set_buffering(vm: &mut Vm) -> NativeResult {
    let file = Handle::check_open(vm, 1)?;
    let mode = check_option(vm, 2, None, &[("no", libc::_IONBF), ("full", libc::_IOFBF), ("line", libc::_IOLBF)])?;
    let size = vm.opt_int(3, libc::BUFSIZ.into())?;
    ret_outcome(vm, file.set_buffering(mode, size as usize), None)
}
