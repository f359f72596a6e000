//! Program text that knows how it can be made smaller.
//!
//! Each statement and expression is a *span*, written `OPEN default SPLIT text CLOSE`. Its default is the simplest
//! text of its kind, so spans with the same default can stand in for each other.

use std::fmt;
use std::ops::Range;
use std::time::Instant;

use anyhow::Result;

const OPEN: char = '\u{1}';
const SPLIT: char = '\u{2}';
const CLOSE: char = '\u{3}';

pub struct Source(pub(super) String);

pub(super) fn reducible(text: &str, default: &str) -> String {
    format!("{OPEN}{default}{SPLIT}{text}{CLOSE}")
}

struct Span<'a> {
    whole: Range<usize>,
    default: &'a str,
    depth: usize,
}

impl Source {
    /// Simplifies spans, outermost first, for as long as the program `still_fails`.
    pub fn reduce(mut self, deadline: Instant, mut still_fails: impl FnMut(&Self) -> Result<bool>) -> Result<Self> {
        loop {
            let length = self.0.len();
            let mut depth = 0;
            while let count @ 1.. = self.spans().iter().filter(|span| span.depth == depth).count() {
                // Backwards, so that uses go before their declarations and earlier spans keep their numbers.
                for number in (0..count).rev() {
                    for candidate in self.simplifications(depth, number) {
                        if Instant::now() >= deadline {
                            return Ok(self);
                        }
                        if still_fails(&candidate)? {
                            self = candidate;
                            break;
                        }
                    }
                }
                depth += 1;
            }
            if self.0.len() == length {
                return Ok(self);
            }
        }
    }

    /// The program with one span replaced: by its default, by the statements in it, or by an operand of its kind.
    fn simplifications(&self, depth: usize, number: usize) -> Vec<Self> {
        let spans = self.spans();
        let span = spans.iter().filter(|span| span.depth == depth).nth(number).expect("the caller counted the spans");
        let children = spans.iter().filter(|child| {
            child.depth == depth + 1 && child.default == span.default && span.whole.contains(&child.whole.start)
        });
        let children: Vec<_> = children.map(|child| &self.0[child.whole.clone()]).collect();
        let is_statement = span.default.is_empty();
        let joined = children.join("\n");
        let inner = if is_statement && !children.is_empty() { vec![joined.as_str()] } else { children };
        let replace = |text: &str| Self([&self.0[..span.whole.start], text, &self.0[span.whole.end..]].concat());
        [span.default].into_iter().chain(inner).map(replace).collect()
    }

    fn spans(&self) -> Vec<Span<'_>> {
        let (mut open, mut spans) = (Vec::new(), Vec::new());
        for (at, marker) in self.0.match_indices([OPEN, CLOSE]) {
            if marker.starts_with(OPEN) {
                open.push(at);
            } else {
                let start = open.pop().expect("spans nest");
                let (default, _) = self.0[start + 1..].split_once(SPLIT).expect("a span has a default");
                spans.push(Span { whole: start..at + 1, default, depth: open.len() });
            }
        }
        spans
    }
}

/// The Lua text.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.split([OPEN, CLOSE]).map(|part| part.split_once(SPLIT).map_or(part, |(_, text)| text));
        let text: String = parts.collect();
        text.lines().filter(|line| !line.trim().is_empty()).try_for_each(|line| writeln!(f, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn reduction_keeps_only_what_the_failure_needs() {
        let number = |text: &str| reducible(text, "1");
        let statement = |text: String| reducible(&text, "");
        let sum = number(&format!("({} + {})", number("7"), number("bad")));
        let call = statement(format!("f({}, {sum})", number("5")));
        let branch = statement(format!("if x then\n{}\n{call}\nend", statement("g()".to_owned())));
        let source = Source(statement("h()".to_owned()) + "\n" + &branch);
        assert_eq!(source.to_string(), "h()\nif x then\ng()\nf(5, (7 + bad))\nend\n");

        let deadline = Instant::now() + Duration::from_secs(3600);
        let reduced = source.reduce(deadline, |candidate| Ok(candidate.to_string().contains("bad"))).unwrap();
        assert_eq!(reduced.to_string(), "f(1, bad)\n");
    }
}
