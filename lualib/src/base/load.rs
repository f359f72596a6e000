//! `load`, `loadfile` and `dofile`.

use mihir_vm::bytes::clip;
use mihir_vm::{Closure, NativeResult, Raised, Return, Task, Value, Vm, bytecode, compiler};

use super::chunk_cache;
use crate::source_file::{SourceFile, is_binary};
use crate::support::{is_text, opt_bytes};

const ANY_MODE: &[u8] = b"bt";

#[derive(Default)]
struct RefusesBinary(bool);

/// Binary chunks are allowed at first. A crafted one can break the VM's safety.
pub fn allow_binary_chunks(vm: &mut Vm, allowed: bool) {
    *vm.extension() = RefusesBinary(!allowed);
}

/// Loads source or a binary chunk as a function that sees the globals.
pub fn load_chunk(vm: &mut Vm, chunk: &[u8], name: &[u8]) -> Result<Closure, Raised> {
    load_chunk_as(vm, chunk, name, ANY_MODE, None)
}

/// Loads the file at `path`, or standard input.
pub(crate) fn load_file(vm: &mut Vm, path: Option<&[u8]>) -> Result<Closure, Raised> {
    load_file_as(vm, path, ANY_MODE, None)
}

fn load_file_as(vm: &mut Vm, path: Option<&[u8]>, mode: &[u8], environment: Option<Value>) -> Result<Closure, Raised> {
    let file = SourceFile::read_within(path, vm.memory_room()).map_err(|message| vm.raise_message(message))?;
    load_chunk_as(vm, file.chunk(), &file.chunk_name, mode, environment)
}

/// As `load` does with a string, a name, a mode and perhaps an environment.
pub fn load_chunk_as(
    vm: &mut Vm,
    chunk: &[u8],
    name: &[u8],
    mode: &[u8],
    environment: Option<Value>,
) -> Result<Closure, Raised> {
    let kind = if is_binary(chunk) { "binary" } else { "text" }.as_bytes();
    let function = if !mode.contains(&kind[0]) {
        Err([b"attempt to load a ", kind, b" chunk (mode is '", clip(mode), b"')"].concat())
    } else if is_binary(chunk) && vm.extension::<RefusesBinary>().0 {
        Err(b"attempt to load a binary chunk (mode is 't')".to_vec())
    } else {
        let room = vm.memory_room();
        chunk_cache::find_or_make(chunk, name, || match is_binary(chunk) {
            true => bytecode::undump_within(chunk, name, room).map_err(|error| error.message),
            false => compiler::compile_within(chunk, name, room).map_err(|error| error.message),
        })
    };
    let function = function.map_err(|message| vm.raise_message(message))?;
    vm.load(function, environment.unwrap_or(vm.globals().into()))
}

/// Returns the function, or nil and the error.
fn ret_loaded(vm: &mut Vm, loaded: Result<Closure, Raised>) -> NativeResult {
    match loaded {
        Ok(function) => vm.ret(function),
        Err(raised) => {
            let (_, error) = vm.take_error(raised);
            vm.ret_all([Value::NIL, error])
        }
    }
}

pub(super) fn load(vm: &mut Vm) -> NativeResult {
    let mode = opt_bytes(vm, 3, ANY_MODE)?;
    if is_text(vm.arg(1)) {
        let chunk = vm.check_str(1)?.bytes();
        let name = opt_bytes(vm, 2, chunk)?;
        let loaded = load_chunk_as(vm, chunk, name, mode, vm.try_arg(4));
        return ret_loaded(vm, loaded);
    }
    let (name, mode) = (clip(opt_bytes(vm, 2, b"=(load)")?).to_vec(), clip(mode).to_vec());
    vm.check_function(1)?;
    vm.suspend(async move |mut task| {
        let arguments = task.vm().arg_count();
        let chunk = read_pieces(&mut task).await;
        let vm = task.vm();
        vm.set_arg_count(arguments);
        let loaded = chunk.and_then(|chunk| load_chunk_as(vm, &chunk, &name, &mode, vm.try_arg(4)));
        ret_loaded(vm, loaded)
    })
}

/// Calls the first argument until it has given the whole chunk. Errors go through the caller's message handler.
async fn read_pieces(task: &mut Task) -> Result<Vec<u8>, Raised> {
    let vm = task.vm();
    let handler = vm.message_handler().inspect(|&handler| vm.push(handler)).map(|_| vm.arg_count());
    let mut chunk = Vec::new();
    loop {
        // A native reader never polls by itself.
        task.poll().await?;
        let vm = task.vm();
        vm.push(vm.arg(1));
        task.protected_call(0, Some(1), handler, false).await?;
        let vm = task.vm();
        let piece = vm.arg(vm.arg_count());
        if !piece.is_nil() && !is_text(piece) {
            let refuse = vm.new_hidden_function(|vm| Err(vm.error("reader function must return a string")));
            vm.push(refuse);
            task.protected_call(0, Some(0), handler, false).await?;
        }
        let vm = task.vm();
        let piece = match vm.pop() {
            end if end.is_nil() => return Ok(chunk),
            text => vm.plain_string(text)?,
        };
        if piece.is_empty() {
            return Ok(chunk);
        }
        vm.check_memory(chunk.len() + piece.len())?;
        chunk.try_reserve(piece.len()).map_err(|_| vm.out_of_memory())?;
        chunk.extend_from_slice(&piece);
    }
}

pub(super) fn load_named_file(vm: &mut Vm) -> NativeResult {
    let path = vm.optional(1, Vm::check_str)?;
    let mode = opt_bytes(vm, 2, ANY_MODE)?;
    let loaded = load_file_as(vm, path.as_deref(), mode, vm.try_arg(3));
    ret_loaded(vm, loaded)
}

pub(super) fn do_file(vm: &mut Vm) -> NativeResult {
    let path = vm.optional(1, Vm::check_str)?;
    let chunk = load_file(vm, path.as_deref())?;
    vm.set_arg_count(0);
    vm.push(chunk);
    vm.suspend(async |mut task| {
        task.call_yieldable(0, None).await?;
        Ok(Return::values(task.vm().arg_count()))
    })
}
