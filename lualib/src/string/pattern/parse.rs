//! Pattern text to a straight line of steps. A fault in the text becomes the last step, because Lua reports it only
//! when matching gets that far.

use super::plain::SPECIALS;
use super::{Capture, MAX_CAPTURES, PatternError, Step};
use crate::string::byte_set::{ByteSet, Run};

pub struct Parsed {
    pub steps: Vec<Step>,
    pub captures: Vec<Capture>,
}

pub fn parse(source: &[u8]) -> Result<Parsed, PatternError> {
    let mut parser = Parser { rest: source, steps: Vec::with_capacity(8), captures: Vec::new() };
    loop {
        parser.steps.try_reserve(1).map_err(|_| PatternError::OutOfMemory)?;
        let step = parser.step().unwrap_or_else(Step::Fail);
        let is_last = matches!(step, Step::Accept | Step::Fail(_));
        parser.steps.push(step);
        if is_last {
            return Ok(Parsed { steps: parser.steps, captures: parser.captures });
        }
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    steps: Vec<Step>,
    captures: Vec<Capture>,
}

impl Parser<'_> {
    fn step(&mut self) -> Result<Step, PatternError> {
        let (step, length) = match *self.rest {
            [] => (Step::Accept, 0),
            [b'$'] => (Step::AtEnd, 1),
            [b'(', b')', ..] => (self.open(Capture::Position)?, 2),
            [b'(', ..] => (self.open(Capture::Unfinished)?, 1),
            [b')', ..] => (self.close()?, 1),
            [b'%', b'b', open, close, ..] => (Step::Balanced { open, close }, 4),
            [b'%', b'b', ..] => return Err(PatternError::MissingBalanceArguments),
            [b'%', b'f', b'[', ..] => {
                self.rest = &self.rest[3..];
                (Step::Frontier(self.bracket()?), 0)
            }
            [b'%', b'f', ..] => return Err(PatternError::MissingFrontierSet),
            [b'%', digit @ b'0'..=b'9', ..] => (self.back_reference(digit - b'0')?, 2),
            _ => match self.literal_length() {
                0 => return self.repetition(),
                1 => (Step::Byte(self.rest[0]), 1),
                length => (Step::Literal(super::try_copy(&self.rest[..length])?), length),
            },
        };
        self.rest = &self.rest[length..];
        Ok(step)
    }

    /// How many of the next bytes stand for themselves, once each.
    fn literal_length(&self) -> usize {
        let length = self.rest.iter().take_while(|&&byte| !SPECIALS.contains(byte) && byte != b')').count();
        let last_repeats = matches!(self.rest.get(length), Some(b'?' | b'*' | b'+' | b'-'));
        length.saturating_sub(last_repeats.into())
    }

    fn open(&mut self, capture: Capture) -> Result<Step, PatternError> {
        if self.captures.len() == MAX_CAPTURES {
            return Err(PatternError::TooManyCaptures);
        }
        self.captures.push(capture);
        Ok(Step::Open(self.captures.len() as u8 - 1))
    }

    fn close(&mut self) -> Result<Step, PatternError> {
        let innermost = self.captures.iter().rposition(|&capture| capture == Capture::Unfinished);
        let index = innermost.ok_or(PatternError::UnopenedCapture)?;
        self.captures[index] = Capture::Text;
        Ok(Step::Close(index as u8))
    }

    fn back_reference(&self, number: u8) -> Result<Step, PatternError> {
        match self.captures.get(usize::from(number).wrapping_sub(1)) {
            Some(Capture::Text) => Ok(Step::SameAs(number - 1)),
            // A position is no text, so nothing equals it.
            Some(Capture::Position) => Ok(Step::One(ByteSet::EMPTY)),
            Some(Capture::Unfinished) | None => Err(PatternError::InvalidCaptureIndex(number)),
        }
    }

    fn repetition(&mut self) -> Result<Step, PatternError> {
        let set = match self.next() {
            Some(b'.') => ByteSet::ALL,
            Some(b'[') => self.bracket()?,
            Some(b'%') | None => escaped(self.next().ok_or(PatternError::TrailingEscape)?),
            Some(byte) => ByteSet::of(byte),
        };
        let hopeless = Run::EMPTY;
        let step = match self.rest.first() {
            Some(b'?') => Step::Optional(set),
            Some(b'*') => Step::Greedy { run: Run::over(set), min: 0, hopeless },
            Some(b'+') => Step::Greedy { run: Run::over(set), min: 1, hopeless },
            Some(b'-') => Step::Lazy { set, hopeless },
            _ => return Ok(set.only_member().map_or(Step::One(set), Step::Byte)),
        };
        self.next();
        Ok(step)
    }

    /// Reads a set whose `[` has been consumed.
    fn bracket(&mut self) -> Result<ByteSet, PatternError> {
        let negated = self.rest.starts_with(b"^");
        let text = &self.rest[usize::from(negated)..];
        // The first member may be `]` itself.
        let mut length = 0;
        while length == 0 || text.get(length) != Some(&b']') {
            length += if *text.get(length).ok_or(PatternError::MissingBracket)? == b'%' { 2 } else { 1 };
        }
        self.rest = &text[length + 1..];

        let (mut set, mut members) = (ByteSet::EMPTY, &text[..length]);
        loop {
            let (member, width) = match *members {
                [] => return Ok(if negated { !set } else { set }),
                [b'%', class, ..] => (escaped(class), 2),
                // Left over when a range ends in the first of two `%`: it escapes the closing bracket.
                [b'%'] => (ByteSet::of(b']'), 1),
                [first, b'-', last, ..] => (ByteSet::ranges(&[[first, last]]), 3),
                [byte, ..] => (ByteSet::of(byte), 1),
            };
            (set, members) = (set | member, &members[width..]);
        }
    }

    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }
}

/// What `%` followed by `byte` stands for, in the C locale.
fn escaped(byte: u8) -> ByteSet {
    let class = match byte.to_ascii_lowercase() {
        b'a' => const { ByteSet::ranges(&[*b"AZ", *b"az"]) },
        b'c' => const { ByteSet::ranges(&[[0, 31], [127, 127]]) },
        b'd' => const { ByteSet::ranges(&[*b"09"]) },
        b'g' => const { ByteSet::ranges(&[*b"!~"]) },
        b'l' => const { ByteSet::ranges(&[*b"az"]) },
        b'p' => const { ByteSet::ranges(&[*b"!/", *b":@", *b"[`", *b"{~"]) },
        b's' => const { ByteSet::ranges(&[*b"\t\r", *b"  "]) },
        b'u' => const { ByteSet::ranges(&[*b"AZ"]) },
        b'w' => const { ByteSet::ranges(&[*b"09", *b"AZ", *b"az"]) },
        b'x' => const { ByteSet::ranges(&[*b"09", *b"AF", *b"af"]) },
        b'z' => ByteSet::of(0),
        _ => return ByteSet::of(byte),
    };
    if byte.is_ascii_uppercase() { !class } else { class }
}
