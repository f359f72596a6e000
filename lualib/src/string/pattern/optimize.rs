//! Removes attempts that are bound to fail. Every rewrite keeps the first match, its captures and any error.

use super::plain::LONGEST_QUICK_NEEDLE;
use super::{Start, Step};
use crate::string::byte_set::{ByteSet, Run};

/// What the remaining steps need at the current position in order to match or to raise an error.
#[derive(Clone, Copy)]
struct Needs {
    /// The next byte, if there is one, must be among these.
    next: ByteSet,
    /// They end the attempt whatever comes next, so nothing before them is ever tried again.
    nothing: bool,
}

impl Needs {
    const NOTHING: Self = Self { next: ByteSet::ALL, nothing: true };

    fn one_of(next: ByteSet) -> Self {
        Self { next, nothing: false }
    }

    fn or_one_of(self, set: ByteSet) -> Self {
        Self { next: self.next | set, ..self }
    }

    fn rejects(self, set: ByteSet) -> bool {
        self.next & set == ByteSet::EMPTY
    }

    /// The needs of `step` followed by steps that need `self`.
    fn before(self, step: &Step) -> Self {
        match *step {
            Step::Accept | Step::Fail(_) => Self::NOTHING,
            Step::Open(_) | Step::Close(_) => self,
            Step::Byte(byte) | Step::Balanced { open: byte, .. } => Self::one_of(ByteSet::of(byte)),
            Step::Literal(ref text) => Self::one_of(ByteSet::of(text[0])),
            Step::One(set) => Self::one_of(set),
            Step::Optional(set) | Step::AtMostOne(set) | Step::Lazy { set, .. } => self.or_one_of(set),
            Step::Greedy { run, min: 0, .. } | Step::Whole { run, min: 0 } => self.or_one_of(run.set),
            Step::Greedy { run, .. } | Step::Whole { run, .. } => Self::one_of(run.set),
            Step::Frontier(set) => Self::one_of(self.next & set),
            Step::AtEnd => Self::one_of(ByteSet::EMPTY),
            Step::SameAs(_) => Self::one_of(ByteSet::ALL),
        }
    }
}

/// Rewrites `steps`, and says where in a subject a match is worth trying.
pub fn optimize(steps: &mut [Step], anchored: bool) -> Start {
    let needs = steps.iter_mut().rev().fold(Needs::NOTHING, |rest, step| {
        limit_backtracking(step, rest);
        rest.before(step)
    });
    match first_consumer(steps) {
        _ if anchored => Start::Anchored,
        Some(Step::Literal(text)) => Start::Literal(text[..text.len().min(LONGEST_QUICK_NEEDLE)].into()),
        _ => Start::After(Run::over(!needs.next)),
    }
}

/// The repetition that opens a pattern, if failing at one byte of its run means failing at all later ones: from there
/// it would offer the remaining steps only positions that they have refused.
pub fn leading_run(steps: &[Step]) -> Option<Run> {
    match *first_consumer(steps)? {
        _ if steps.iter().any(|step| matches!(step, Step::SameAs(_))) => None,
        Step::Greedy { run, .. } | Step::Whole { run, .. } => Some(run),
        Step::Lazy { set, .. } => Some(Run::over(set)),
        _ => None,
    }
}

fn first_consumer(steps: &[Step]) -> Option<&Step> {
    steps.iter().find(|step| !matches!(step, Step::Open(_) | Step::Close(_)))
}

fn limit_backtracking(step: &mut Step, rest: Needs) {
    *step = match *step {
        Step::Optional(set) if rest.nothing || rest.rejects(set) => Step::AtMostOne(set),
        Step::Greedy { run, min, .. } if rest.nothing || rest.rejects(run.set) => Step::Whole { run, min },
        Step::Greedy { run, min, .. } => Step::Greedy { run, min, hopeless: Run::over(!rest.next) },
        Step::Lazy { set, .. } if rest.rejects(set) => Step::Whole { run: Run::over(set), min: 0 },
        Step::Lazy { set, .. } => Step::Lazy { set, hopeless: Run::over(set & !rest.next) },
        _ => return,
    };
}
