//! Reads a chunk from a file or standard input.

use std::fs::File;
use std::io::{self, Read};

use mihir_vm::bytecode::SIGNATURE;
use mihir_vm::bytes::clip;

use crate::io::CFile;
use crate::system::{describe, os_str};

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";

pub struct SourceFile {
    /// `@` and the path, or `=stdin`.
    pub chunk_name: Vec<u8>,
    contents: Vec<u8>,
}

impl SourceFile {
    /// Reads the file at `path`, or standard input. The error is a message for the user.
    pub fn read(path: Option<&[u8]>) -> Result<Self, Vec<u8>> {
        Self::read_within(path, usize::MAX)
    }

    /// The same, for a file that may be larger than memory, or endless.
    pub fn read_within(path: Option<&[u8]>, max_bytes: usize) -> Result<Self, Vec<u8>> {
        let chunk_name = path.map_or_else(|| b"=stdin".to_vec(), |path| [b"@", clip(path)].concat());
        let failure = |action: &str, reason: &str| {
            [b"cannot ", action.as_bytes(), b" ", &chunk_name[1..], b": ", reason.as_bytes()].concat()
        };
        let contents = match path {
            Some(path) => {
                read_all(File::open(os_str(path)).map_err(|error| failure("open", &describe(&error)))?, max_bytes)
            }
            None => {
                let mut bytes = Vec::new();
                CFile::stdin().read_up_to(usize::MAX, max_bytes, &mut bytes).map(|()| bytes)
            }
        };
        let contents = contents.map_err(|error| failure("read", &describe(&error)))?;
        Ok(Self { chunk_name, contents })
    }

    /// The contents after a byte order mark and a first line that starts with `#`.
    pub fn chunk(&self) -> &[u8] {
        let text = self.contents.strip_prefix(UTF8_BOM).unwrap_or(&self.contents);
        if !text.starts_with(b"#") {
            return text;
        }
        // Source keeps the line break, so that its lines keep their numbers.
        match &text[memchr::memchr(b'\n', text).unwrap_or(text.len())..] {
            [_, binary @ ..] if is_binary(binary) => binary,
            source => source,
        }
    }
}

pub(crate) fn is_binary(chunk: &[u8]) -> bool {
    chunk.starts_with(&SIGNATURE[..1])
}

fn read_all(file: File, max_bytes: usize) -> io::Result<Vec<u8>> {
    let (mut contents, limit) = (Vec::new(), (max_bytes as u64).saturating_add(1));
    contents.try_reserve_exact(file.metadata()?.len().min(limit) as usize)?;
    file.take(limit).read_to_end(&mut contents)?;
    if contents.len() > max_bytes { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(contents) }
}
