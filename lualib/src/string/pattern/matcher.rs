//! Runs a pattern over a subject. Only a step that leaves a choice open recurses.

use std::cell::Cell;
use std::ops::Range;

use super::plain::{find_text, starts_with};
use super::{MAX_NESTING, Pattern, PatternError, Start, Step};
use crate::string::byte_set::{ByteSet, Run};

/// How much searching, roughly in attempts, passes between two looks at whether to stop.
const POLL_INTERVAL: isize = 1 << 14;

pub struct Matcher<'a> {
    pattern: &'a Pattern,
    subject: &'a [u8],
    should_stop: &'a dyn Fn() -> bool,
    fuel: Cell<isize>,
    error: Cell<PatternError>,
}

/// The outcome of an attempt in one register: the end of the match, or one of two values that no position reaches.
type Outcome = usize;
const FAILED: Outcome = usize::MAX;
const RAISED: Outcome = usize::MAX - 1;

impl<'a> Matcher<'a> {
    /// A long search asks `should_stop` now and then, and gives up with `PatternError::Interrupted`.
    #[inline(always)]
    pub fn new(pattern: &'a Pattern, subject: &'a [u8], should_stop: &'a dyn Fn() -> bool) -> Self {
        let (fuel, error) = (Cell::new(POLL_INTERVAL), Cell::new(PatternError::Interrupted));
        Self { pattern, subject, should_stop, fuel, error }
    }

    /// The first match that starts at `start` or later.
    #[inline(always)]
    pub fn find(&self, mut start: usize) -> Result<Option<Range<usize>>, PatternError> {
        let Self { pattern, subject, .. } = *self;
        while start <= subject.len() {
            start = match &pattern.start {
                Start::Anchored => start,
                Start::After(hopeless) => hopeless.end(subject, start),
                Start::Literal(text) => match find_text(&subject[start..], text) {
                    Some(offset) => start + offset,
                    None => break,
                },
            };
            match self.attempt(&pattern.steps, start, 0) {
                FAILED if matches!(pattern.start, Start::Anchored) => break,
                FAILED => start = pattern.leading_run.as_ref().map_or(start, |run| run.end(subject, start)) + 1,
                RAISED => return Err(self.error.get()),
                end => return Ok(Some(start..end)),
            }
        }
        Ok(None)
    }

    /// The next match of a series, in which no match may end where the previous one did.
    #[inline(always)]
    pub fn find_next(&self, mut start: usize, is_first: bool) -> Result<Option<Range<usize>>, PatternError> {
        if !is_first && matches!(self.pattern.start, Start::Anchored) {
            return Ok(None);
        }
        let previous_end = (!is_first).then_some(start);
        loop {
            match self.find(start)? {
                Some(found) if Some(found.end) == previous_end => start += 1,
                found => return Ok(found),
            }
        }
    }

    /// Captures are never undone: every match passes each of their steps again.
    fn attempt(&self, steps: &[Step], mut at: usize, nesting: u32) -> Outcome {
        let subject = self.subject;
        let mut steps = steps.iter();
        if nesting >= self.pattern.nesting_limit && self.is_too_deep(steps.as_slice(), nesting) {
            return self.raise(PatternError::TooComplex);
        }
        if !self.spend(1) {
            return RAISED;
        }
        while let Some(step) = steps.next() {
            let rest = steps.as_slice();
            match step {
                Step::Accept => break,
                Step::Fail(error) => return self.raise(*error),
                Step::Byte(byte) if subject.get(at) == Some(byte) => at += 1,
                Step::Literal(text) if starts_with(&subject[at..], text) => at += text.len(),
                Step::One(set) if self.is_at(set, at) => at += 1,
                Step::AtEnd if at == subject.len() => {}
                Step::Frontier(set) if self.is_frontier(set, at) => {}
                Step::Byte(_) | Step::Literal(_) | Step::One(_) | Step::AtEnd | Step::Frontier(_) => return FAILED,
                Step::Open(index) | Step::Close(index) => {
                    let slot = &self.pattern.captures[usize::from(*index)];
                    if matches!(step, Step::Open(_)) { &slot.start } else { &slot.end }.set(at);
                    if nesting >= self.pattern.nesting_limit && self.is_too_deep(rest, nesting) {
                        return self.raise(PatternError::TooComplex);
                    }
                }
                Step::AtMostOne(set) => at += usize::from(self.is_at(set, at)),
                Step::Whole { run, min } => {
                    let end = run.end(subject, at);
                    if end - at < usize::from(*min) {
                        return FAILED;
                    }
                    self.charge_scan(end - at);
                    at = end;
                }
                Step::Optional(set) if self.is_at(set, at) => match self.attempt(rest, at + 1, nesting + 1) {
                    FAILED => {}
                    outcome => return outcome,
                },
                Step::Greedy { run, min, hopeless } if self.is_at(&run.set, at) => {
                    let end = run.end(subject, at);
                    return self.longest(rest, at + usize::from(*min)..end, hopeless, nesting + 1);
                }
                Step::Lazy { set, hopeless } if self.is_at(set, at) => {
                    return self.shortest(rest, at, set, hopeless, nesting + 1);
                }
                Step::Optional(_) | Step::Greedy { min: 0, .. } | Step::Lazy { .. } => {}
                Step::Greedy { .. } => return FAILED,
                Step::Balanced { open, close } => match self.balanced(*open, *close, at) {
                    Some(end) => at = end,
                    None => return FAILED,
                },
                Step::SameAs(index) => {
                    let text = &subject[self.pattern.captures[usize::from(*index)].range()];
                    self.charge_scan(text.len());
                    if !starts_with(&subject[at..], text) {
                        return FAILED;
                    }
                    at += text.len();
                }
            }
        }
        at
    }

    /// Tries `rest` at each position from `ends.end` down to `ends.start`.
    #[inline(never)]
    fn longest(&self, rest: &[Step], mut ends: Range<usize>, hopeless: &Run, nesting: u32) -> Outcome {
        self.charge_scan(ends.len());
        loop {
            match self.attempt(rest, ends.end, nesting) {
                FAILED => {}
                outcome => return outcome,
            }
            match hopeless.last_stop(&self.subject[ends.clone()]) {
                Some(offset) => ends.end = ends.start + offset,
                None => return FAILED,
            }
        }
    }

    /// Tries `rest` at `at`, and again after each further member of `set`.
    #[inline(never)]
    fn shortest(&self, rest: &[Step], mut at: usize, set: &ByteSet, hopeless: &Run, nesting: u32) -> Outcome {
        loop {
            let end = hopeless.end(self.subject, at);
            self.charge_scan(end - at);
            match self.attempt(rest, end, nesting) {
                FAILED if self.is_at(set, end) => at = end + 1,
                outcome => return outcome,
            }
        }
    }

    #[inline(never)]
    fn balanced(&self, open: u8, close: u8, start: usize) -> Option<usize> {
        let inside = self.subject[start..].strip_prefix(&[open])?;
        let mut depth = 1_usize;
        let length = memchr::memchr2_iter(open, close, inside).find(|&offset| {
            depth = if inside[offset] == close { depth - 1 } else { depth + 1 };
            depth == 0
        });
        self.charge_scan(length.unwrap_or(inside.len()));
        Some(start + length? + 2)
    }

    #[inline(always)]
    fn is_at(&self, set: &ByteSet, at: usize) -> bool {
        self.subject.get(at).is_some_and(|&byte| set.contains(byte))
    }

    /// Beyond both ends of the subject lie zeros.
    #[inline(always)]
    fn is_frontier(&self, set: &ByteSet, at: usize) -> bool {
        let byte = |at: usize| self.subject.get(at).copied().unwrap_or(0);
        !set.contains(byte(at.wrapping_sub(1))) && set.contains(byte(at))
    }

    /// Lua's limit counts the open choices and also each capture boundary passed on the way to `rest`.
    #[cold]
    fn is_too_deep(&self, rest: &[Step], choices: u32) -> bool {
        let passed = &self.pattern.steps[..self.pattern.steps.len() - rest.len()];
        let boundaries = passed.iter().filter(|step| matches!(step, Step::Open(_) | Step::Close(_))).count();
        choices + boundaries as u32 >= MAX_NESTING
    }

    #[inline(always)]
    fn charge_scan(&self, bytes: usize) {
        self.fuel.set(self.fuel.get() - (bytes / 64) as isize);
    }

    /// False when the search must stop.
    #[inline(always)]
    fn spend(&self, fuel: isize) -> bool {
        self.fuel.set(self.fuel.get() - fuel);
        self.fuel.get() > 0 || self.poll()
    }

    #[cold]
    fn poll(&self) -> bool {
        self.fuel.set(POLL_INTERVAL);
        self.error.set(PatternError::Interrupted);
        !(self.should_stop)()
    }

    #[cold]
    fn raise(&self, error: PatternError) -> Outcome {
        self.error.set(error);
        RAISED
    }
}
