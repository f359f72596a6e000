//! Indentation of an entry as it is typed.
//!
//! Only the first line has a prompt before it, so the others begin with a margin of the same width.

use crate::syntax::{self, Kind, Token};

pub const STEP: &str = "  ";

/// The indentation, margin included, for a line that starts with `line` and comes after the text `above`.
/// `None` inside a string or comment, where it would change the text.
pub fn indentation(above: &str, line: &str) -> Option<String> {
    let tokens = syntax::tokenize(above);
    if tokens.last().is_some_and(|last| last.encloses(above.len())) {
        return None;
    }
    // However many blocks a line opens, they make one level.
    let mut opening_lines = Vec::new();
    let mut line_number = 0;
    let mut counted_to = 0;
    for token in &tokens {
        line_number += above[counted_to..token.start].matches('\n').count();
        counted_to = token.start;
        if closes_block(token) {
            opening_lines.pop();
        }
        if opens_block(token) {
            opening_lines.push(line_number);
        }
    }
    opening_lines.dedup();
    let outdent = usize::from(syntax::tokenize(line).first().is_some_and(closes_block));
    Some(STEP.repeat(1 + opening_lines.len().saturating_sub(outdent)))
}

/// Whether `line` holds nothing but a word or bracket that ends a block.
pub fn is_lone_closer(line: &str) -> bool {
    matches!(&syntax::tokenize(line)[..], [token] if closes_block(token) && token.end() == line.len())
}

/// The entry as it would stand in a file. A pasted entry has no margin and stays as it is.
pub fn without_margin(entry: &str) -> String {
    let tokens = syntax::tokenize(entry);
    let is_in_literal = |position| {
        let before = tokens.partition_point(|token| token.start < position);
        before > 0 && tokens[before - 1].encloses(position)
    };
    let mut position = 0;
    let mut lines = Vec::new();
    for line in entry.split_inclusive('\n') {
        match line.strip_prefix(STEP) {
            _ if position == 0 || is_in_literal(position) => lines.push(line),
            Some(rest) => lines.push(rest),
            None if line.trim().is_empty() => lines.push(line),
            None => return entry.to_owned(),
        }
        position += line.len();
    }
    lines.concat()
}

fn opens_block(token: &Token) -> bool {
    token.kind != Kind::Name
        && ["function", "do", "then", "else", "repeat", "defer", "(", "[", "{"].contains(&token.text)
}

fn closes_block(token: &Token) -> bool {
    ["end", "until", "else", "elseif", ")", "]", "}"].contains(&token.text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn level(above: &str, line: &str) -> Option<usize> {
        indentation(above, line).map(|spaces| spaces.len() / STEP.len() - 1)
    }

    #[test]
    fn each_line_with_open_blocks_is_one_level() {
        assert_eq!(level("x = 1 +\n", ""), Some(0));
        assert_eq!(level("f(function()\n", ""), Some(1));
        assert_eq!(level("f(function()\nif x then -- end\n", ""), Some(2));
        assert_eq!(level("f(function()\n", "end"), Some(0));
        assert_eq!(level("if a then\nelseif b then\n", "else"), Some(0));
    }

    #[test]
    fn long_strings_keep_their_text() {
        assert_eq!(level("s = [[\n", ""), None);
        assert_eq!(without_margin("do\n    s = [[\n  a]]\n  end"), "do\n  s = [[\n  a]]\nend");
    }

    #[test]
    fn pasted_text_has_no_margin_to_remove() {
        assert_eq!(without_margin("do\n  x()\nend"), "do\n  x()\nend");
    }
}
