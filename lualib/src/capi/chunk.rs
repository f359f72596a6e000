//! Loading and dumping chunks.

#![expect(non_snake_case, reason = "these are C's names")]

use std::ffi::{c_int, c_void};

use mihir_vm::{Closure, ErrorKind, Raised, bytecode};

use super::pointers::Text;
use super::state::{FILE_ERROR, OK, SYNTAX_ERROR, State, status_of};
use crate::SourceFile;
use crate::base::load_chunk_as;

type Reader = extern "C" fn(State, *mut c_void, &mut usize) -> Text;
type Writer = extern "C" fn(State, *const u8, usize, *mut c_void) -> c_int;

fn compile(l: State, chunk: &[u8], name: &[u8], mode: Text) -> Result<Closure, Raised> {
    load_chunk_as(l.vm(), chunk, name, mode.or(b"bt"), Some(l.globals()))
}

/// Pushes the function or the message. `failure` is the status of any error but running out of memory.
fn conclude(l: State, loaded: Result<Closure, Raised>, failure: c_int) -> c_int {
    let (status, value) = match loaded.map_err(|raised| l.vm().take_error(raised)) {
        Ok(function) => (OK, function.into()),
        Err((ErrorKind::Memory, message)) => (status_of(ErrorKind::Memory), message),
        Err((_, message)) => (failure, message),
    };
    l.push_new(value);
    status
}

/// Has the thread own `bytes` while `work` runs C code, which may never return. `work` gets their place.
fn holding(l: State, bytes: Vec<u8>, work: impl FnOnce(usize)) -> Vec<u8> {
    let held = &l.data().held;
    let place = held.borrow().len();
    held.borrow_mut().push(bytes);
    work(place);
    held.borrow_mut().drain(place..).next().expect("just pushed")
}

pub extern "C" fn lua_load(l: State, reader: Reader, data: *mut c_void, name: Text, mode: Text) -> c_int {
    let chunk = holding(l, Vec::new(), |place| {
        let mut len = 0;
        while let piece = reader(l, data, &mut len)
            && !piece.is_null()
            && len > 0
        {
            l.data().held.borrow_mut()[place].extend_from_slice(piece.counted(len));
        }
    });
    let loaded = compile(l, &chunk, name.or(b"?"), mode);
    drop(chunk);
    conclude(l, loaded, SYNTAX_ERROR)
}

pub extern "C" fn luaL_loadbufferx(l: State, chunk: Text, len: usize, name: Text, mode: Text) -> c_int {
    conclude(l, compile(l, chunk.counted(len), name.or(b"?"), mode), SYNTAX_ERROR)
}

pub extern "C" fn luaL_loadstring(l: State, chunk: Text) -> c_int {
    luaL_loadbufferx(l, chunk, chunk.bytes().len(), chunk, Text::NULL)
}

pub extern "C" fn luaL_loadfilex(l: State, path: Text, mode: Text) -> c_int {
    let (loaded, failure) = match SourceFile::read_within(path.get(), l.vm().memory_room()) {
        Ok(file) => (compile(l, file.chunk(), &file.chunk_name, mode), SYNTAX_ERROR),
        Err(message) => (Err(l.vm().raise_message(message)), FILE_ERROR),
    };
    conclude(l, loaded, failure)
}

pub extern "C" fn lua_dump(l: State, writer: Writer, data: *mut c_void, strip: c_int) -> c_int {
    let Some(closure) = l.at(-1).as_closure() else { return 1 };
    let dump = bytecode::dump(closure.proto().function(), strip != 0);
    let (start, len, mut status) = (dump.as_ptr(), dump.len(), OK);
    holding(l, dump, |_| status = writer(l, start, len, data));
    status
}
