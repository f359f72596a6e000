//! The text behind a function, for showing the line of an error.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::{Rc, Weak};

use mihir_lualib::SourceFile;
use mihir_vm::bytecode::Function;

/// A chunk with no file. Entries of the REPL all have the same name, but each has its own copy of it.
struct Remembered {
    name: Weak<[u8]>,
    text: Vec<u8>,
}

thread_local! {
    static REMEMBERED: RefCell<Vec<Remembered>> = const { RefCell::new(Vec::new()) };
}

/// Keeps the text of a chunk for as long as any of its functions lives.
pub fn remember(chunk: &Function, text: &[u8]) {
    let Some(name) = chunk.source.as_ref().filter(|name| name.starts_with(b"=")) else { return };
    REMEMBERED.with_borrow_mut(|chunks| {
        chunks.retain(|chunk| chunk.name.strong_count() > 0);
        chunks.push(Remembered { name: Rc::downgrade(name), text: text.to_vec() });
    });
}

pub fn text_of(function: &Function) -> Option<Vec<u8>> {
    let name = function.source.as_ref()?;
    match &**name {
        // Reading a pipe again could wait for ever.
        [b'@', path @ ..] if !Path::new(OsStr::from_bytes(path)).is_file() => None,
        [b'@', path @ ..] => SourceFile::read(Some(path)).ok().map(|file| file.chunk().to_vec()),
        [b'=', ..] => REMEMBERED.with_borrow(|chunks| {
            chunks.iter().find(|chunk| chunk.name.ptr_eq(&Rc::downgrade(name))).map(|chunk| chunk.text.clone())
        }),
        text => Some(text.to_vec()),
    }
}
