//! Compile errors, worded as reference Lua words them.

use std::fmt;
use std::ops::Range;

use crate::bytecode::short_source;
use crate::bytes::clip;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// The whole `chunk:line: text near 'token'`.
    pub message: Vec<u8>,
    pub line: u32,
    /// The bytes of the offending token.
    pub span: Range<usize>,
    /// Whether the source merely stopped too soon.
    pub incomplete: bool,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&String::from_utf8_lossy(&self.message))
    }
}

impl std::error::Error for SyntaxError {}

pub type Result<T> = std::result::Result<T, Box<Fault>>;

/// An error whose text does not yet say where it is.
#[derive(Debug)]
pub struct Fault {
    pub text: Vec<u8>,
    pub line: u32,
    pub span: Range<usize>,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Invalid,
    Incomplete,
    /// Too deep or too large, which the reference reports as a run-time error of `load`, with no position.
    Exhausted,
}

impl Fault {
    pub fn new(text: &str, line: u32, span: Range<usize>) -> Box<Self> {
        Box::new(Self { text: text.into(), line, span, kind: FaultKind::Invalid })
    }

    /// Quotes source text, which like a C string ends at a NUL.
    pub fn near(mut self: Box<Self>, text: &[u8]) -> Box<Self> {
        let text = clip(text);
        let length = memchr::memchr(0, text).unwrap_or(text.len());
        self.text.extend([b" near '", &text[..length], b"'"].concat());
        self
    }

    pub fn near_end(mut self: Box<Self>) -> Box<Self> {
        self.text.extend(b" near <eof>");
        self.of_kind(FaultKind::Incomplete)
    }

    pub fn of_kind(mut self: Box<Self>, kind: FaultKind) -> Box<Self> {
        self.kind = kind;
        self
    }

    pub fn in_chunk(self, chunk_name: &[u8]) -> SyntaxError {
        let Self { text, line, span, kind } = self;
        let message = match kind {
            FaultKind::Exhausted => text,
            _ => [short_source(chunk_name), format!(":{line}: ").into(), text].concat(),
        };
        SyntaxError { message, line, span, incomplete: kind == FaultKind::Incomplete }
    }
}
