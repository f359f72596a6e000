//! Lua patterns, compiled once to a straight line of steps. Nothing here knows the VM.
//!
//! Invariant: a compiled pattern finds the match that plain backtracking would find, and raises an error exactly when
//! plain backtracking would reach it.

mod cache;
mod matcher;
mod optimize;
mod parse;
mod plain;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::ops::Range;

pub use cache::with_compiled;
pub use matcher::Matcher;
pub use plain::{find_text, is_plain};

use super::byte_set::{ByteSet, Run};

const MAX_CAPTURES: usize = 32;
const MAX_NESTING: u32 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("malformed pattern (ends with '%')")]
    TrailingEscape,
    #[error("malformed pattern (missing ']')")]
    MissingBracket,
    #[error("malformed pattern (missing arguments to '%b')")]
    MissingBalanceArguments,
    #[error("missing '[' after '%f' in pattern")]
    MissingFrontierSet,
    #[error("invalid capture index %{0}")]
    InvalidCaptureIndex(u8),
    #[error("invalid pattern capture")]
    UnopenedCapture,
    #[error("unfinished capture")]
    UnfinishedCapture,
    #[error("too many captures")]
    TooManyCaptures,
    #[error("pattern too complex")]
    TooComplex,
    #[error("not enough memory")]
    OutOfMemory,
    #[error("interrupted!")]
    Interrupted,
}

pub struct Pattern {
    steps: Vec<Step>,
    start: Start,
    /// After a failed attempt, the search resumes past this run.
    leading_run: Option<Run>,
    /// With fewer open choices than this, `MAX_NESTING` is out of reach.
    nesting_limit: u32,
    captures: Box<[Slot]>,
}

impl Pattern {
    fn compile(source: &[u8]) -> Result<Self, PatternError> {
        let mut pattern = Self::unoptimized(source)?;
        // The limit is defined by plain backtracking, so a pattern that may reach it runs as written.
        if pattern.steps.iter().filter(|step| step.nests()).count() < MAX_NESTING as usize {
            pattern.start = optimize::optimize(&mut pattern.steps, matches!(pattern.start, Start::Anchored));
            pattern.leading_run = optimize::leading_run(&pattern.steps);
        }
        Ok(pattern)
    }

    fn unoptimized(source: &[u8]) -> Result<Self, PatternError> {
        let (start, source) = match source {
            [b'^', rest @ ..] => (Start::Anchored, rest),
            _ => (Start::After(Run::EMPTY), source),
        };
        let parse::Parsed { steps, captures } = parse::parse(source)?;
        let nesting_limit = MAX_NESTING - 2 * captures.len() as u32;
        let captures = captures.iter().map(|&kind| Slot { kind, start: Cell::new(0), end: Cell::new(0) }).collect();
        Ok(Self { steps, start, leading_run: None, nesting_limit, captures })
    }

    pub fn capture_count(&self) -> usize {
        self.captures.len()
    }

    /// Capture `index`, from 0, of the latest match of this pattern. Without captures, the whole match is the first.
    #[inline(always)]
    pub fn capture<'a>(
        &self,
        index: usize,
        subject: &'a [u8],
        whole: &Range<usize>,
    ) -> Result<Captured<'a>, PatternError> {
        let Some(slot) = self.captures.get(index) else {
            let missing = PatternError::InvalidCaptureIndex(index as u8 + 1);
            return if index == 0 { Ok(Captured::Text(&subject[whole.clone()])) } else { Err(missing) };
        };
        match slot.kind {
            Capture::Text => Ok(Captured::Text(&subject[slot.range()])),
            Capture::Position => Ok(Captured::Position(slot.start.get() as i64 + 1)),
            Capture::Unfinished => Err(PatternError::UnfinishedCapture),
        }
    }

    fn footprint_bytes(&self) -> usize {
        size_of::<Self>() + self.steps.capacity() * size_of::<Step>()
    }
}

pub enum Captured<'a> {
    Text(&'a [u8]),
    /// Counted from 1.
    Position(i64),
}

fn try_copy(bytes: &[u8]) -> Result<Vec<u8>, PatternError> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(bytes.len()).map_err(|_| PatternError::OutOfMemory)?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

/// Where an attempt is worth making.
enum Start {
    Anchored,
    /// At the end of a run of bytes that cannot begin a match.
    After(Run),
    /// Where this text, the start of the pattern, occurs.
    Literal(Box<[u8]>),
}

/// `hopeless` holds the bytes at which the steps that follow need not be tried.
#[repr(u8)]
enum Step {
    Accept,
    Fail(PatternError),
    Byte(u8),
    Literal(Vec<u8>),
    One(ByteSet),
    /// `?`
    Optional(ByteSet),
    /// A `?` that never has to give its byte back.
    AtMostOne(ByteSet),
    /// `*` and `+`
    Greedy {
        min: u8,
        run: Run,
        hopeless: Run,
    },
    /// `-`
    Lazy {
        set: ByteSet,
        hopeless: Run,
    },
    /// A repetition that can only succeed by taking its whole run.
    Whole {
        min: u8,
        run: Run,
    },
    Open(u8),
    Close(u8),
    /// `%1` to `%9`
    SameAs(u8),
    /// `%b`
    Balanced {
        open: u8,
        close: u8,
    },
    /// `%f`
    Frontier(ByteSet),
    /// `$`
    AtEnd,
}

impl Step {
    /// Whether the step can count towards `MAX_NESTING`.
    fn nests(&self) -> bool {
        matches!(self, Self::Optional(_) | Self::Greedy { .. } | Self::Lazy { .. } | Self::Open(_) | Self::Close(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Capture {
    Text,
    Position,
    /// Its `)` is missing.
    Unfinished,
}

/// A capture and its place in the latest match. Keeping that here spares each search an array to set up.
struct Slot {
    kind: Capture,
    start: Cell<usize>,
    end: Cell<usize>,
}

impl Slot {
    fn range(&self) -> Range<usize> {
        self.start.get()..self.end.get()
    }
}
