//! Binary chunks: what `string.dump` writes and `load` reads. `docs/bytecode.md` describes the format.

use std::rc::Rc;

use super::encoding::{Encode, Reader};
use super::{Function, verify};

/// How every binary chunk starts.
pub const SIGNATURE: &[u8] = b"\x1bLua";

const FORMAT_VERSION: u8 = 1;

/// Lua 5.4's header and then Mihir's, each part with what a difference means.
const HEADER: [(&[u8], &str); 11] = [
    (SIGNATURE, "not a binary chunk"),
    (&[0x54], "version mismatch"),
    (&[0], "format mismatch"),
    (b"\x19\x93\r\n\x1a\n", "corrupted chunk"),
    (&[4], "Instruction size mismatch"),
    (&[8], "lua_Integer size mismatch"),
    (&[8], "lua_Number size mismatch"),
    (&0x5678_i64.to_le_bytes(), "integer format mismatch"),
    (&370.5_f64.to_le_bytes(), "float format mismatch"),
    (b"Mihir", "made by luac or another Lua; Mihir needs the source"),
    (&[FORMAT_VERSION], "made by another version of Mihir"),
];

const TRUNCATED: &str = "truncated chunk";
const NO_MEMORY: &str = "not enough memory";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UndumpError {
    /// The whole `chunk: bad binary format (cause)`.
    pub message: Vec<u8>,
}

/// `strip` leaves out the chunk name, lines and the names of variables.
pub fn dump(function: &Function, strip: bool) -> Vec<u8> {
    let mut stored = without_sources(function, strip);
    stored.source = function.source.clone().filter(|_| !strip);
    let mut chunk = HEADER.map(|(bytes, _)| bytes).concat();
    let summary = chunk.len()..chunk.len() + size_of::<u32>() + size_of::<u64>();
    chunk.resize(summary.end, 0);
    stored.encode(&mut chunk);
    let body = &chunk[summary.end..];
    let (checksum, length) = (crc32fast::hash(body).to_le_bytes(), (body.len() as u64).to_le_bytes());
    chunk[summary].copy_from_slice(&[&checksum[..], &length].concat());
    chunk
}

/// Reads a binary chunk, ignoring any bytes after it. `chunk_name` serves only the error message.
pub fn undump(bytes: &[u8], chunk_name: &[u8]) -> Result<Rc<Function>, UndumpError> {
    undump_within(bytes, chunk_name, usize::MAX)
}

/// As [`undump`], but fails with `not enough memory` if that would take much more than `max_bytes`.
pub fn undump_within(bytes: &[u8], chunk_name: &[u8], max_bytes: usize) -> Result<Rc<Function>, UndumpError> {
    read_chunk(bytes, max_bytes).map_err(|cause| {
        let name = match chunk_name {
            _ if cause == NO_MEMORY => return UndumpError { message: cause.into() },
            [b'@' | b'=', name @ ..] => name,
            _ if chunk_name.first() == SIGNATURE.first() => b"binary string",
            _ => chunk_name,
        };
        UndumpError { message: [name, b": bad binary format (", cause.as_bytes(), b")"].concat() }
    })
}

fn read_chunk(bytes: &[u8], max_bytes: usize) -> Result<Rc<Function>, &'static str> {
    let mut reader = Reader::new(bytes);
    for (expected, cause) in HEADER {
        if reader.take(expected.len()).ok_or(TRUNCATED)? != expected {
            return Err(cause);
        }
    }
    let checksum = reader.take(size_of::<u32>()).ok_or(TRUNCATED)?;
    let length = i64::decode(&mut reader).and_then(|length| usize::try_from(length).ok());
    let body = length.and_then(|length| reader.take(length)).ok_or(TRUNCATED)?;
    if crc32fast::hash(body).to_le_bytes() != checksum {
        return Err("corrupted chunk: checksum mismatch");
    }
    let mut reader = Reader::new(body);
    // The texts are copied.
    reader.room = max_bytes.checked_sub(body.len());
    let function = Function::decode(&mut reader);
    let mut function = function.ok_or(if reader.room.is_none() { NO_MEMORY } else { "malformed function" })?;
    share_source(&mut function);
    verify(&function)?;
    Ok(Rc::new(function))
}

/// A copy to be stored. Nested functions have their parent's chunk name, so it is written once.
fn without_sources(function: &Function, strip: bool) -> Function {
    let mut copy = Function { source: None, ..function.clone() };
    if strip {
        copy.lines.clear();
        copy.locals.iter_mut().for_each(|local| local.name = None);
        copy.upvalues.iter_mut().for_each(|upvalue| upvalue.name = None);
    }
    for nested in &mut copy.functions {
        *nested = Rc::new(without_sources(nested, strip));
    }
    copy
}

fn share_source(function: &mut Function) {
    for nested in function.functions.iter_mut().map(Rc::make_mut) {
        nested.source.clone_from(&function.source);
        share_source(nested);
    }
}
