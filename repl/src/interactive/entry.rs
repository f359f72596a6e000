//! What the text of an entry is: a command, an expression or statements.

use mihir_vm::compiler::{self, Entry, SyntaxError, Variable};

use super::commands;
use crate::syntax::{self, Kind};

pub const CHUNK_NAME: &[u8] = b"=stdin";
const RETURN: &str = "return ";

pub struct Compiled {
    pub entry: Entry,
    pub is_expression: bool,
}

/// Compiles the text as an expression if it is one, and otherwise as statements.
pub fn compile(text: &str, locals: &[Variable]) -> Result<Compiled, SyntaxError> {
    let mut as_expression = match compiler::compile_entry([RETURN, text].concat().as_bytes(), CHUNK_NAME, locals) {
        Ok(entry) => return Ok(Compiled { entry, is_expression: true }),
        Err(error) => error,
    };
    as_expression.span =
        as_expression.span.start.saturating_sub(RETURN.len())..as_expression.span.end.saturating_sub(RETURN.len());
    match compiler::compile_entry(text.as_bytes(), CHUNK_NAME, locals) {
        Ok(entry) => Ok(Compiled { entry, is_expression: false }),
        // The reading that got further is the one that was meant.
        Err(as_statements) if as_statements.span.start >= as_expression.span.start => Err(as_statements),
        Err(_) => Err(as_expression),
    }
}

/// Whether Enter should run the entry. A wrong one is complete, since no further line can mend it.
pub fn is_complete(entry: &str) -> bool {
    match commands::split(entry) {
        Some((name, argument)) => !commands::takes_code(name) || !is_unfinished(argument),
        None => pieces(entry).last().is_none_or(|last| !is_unfinished(last)),
    }
}

fn is_unfinished(text: &str) -> bool {
    let ends_in_open_quote = syntax::tokenize(text).last().is_some_and(|last| {
        let is_continued = last.text.ends_with('\\') || last.text.ends_with("\\z");
        last.kind == Kind::String && last.is_open && !last.text.starts_with('[') && !is_continued
    });
    !ends_in_open_quote && compile(text, &[]).is_err_and(|error| error.incomplete)
}

/// The chunks to run. Pasted lines that are no chunk together, such as several expressions, run as if typed in turn.
pub fn pieces(entry: &str) -> Vec<&str> {
    let entry = match entry.as_bytes() {
        [b'#', b'!', ..] => entry.find('\n').map_or("", |end| &entry[end..]),
        _ => entry.strip_prefix('=').unwrap_or(entry),
    };
    if compile(entry, &[]).err().is_none_or(|error| error.incomplete) {
        return vec![entry];
    }
    let mut pieces = Vec::new();
    let (mut start, mut end) = (0, 0);
    for line in entry.split_inclusive('\n') {
        end += line.len();
        match compile(&entry[start..end], &[]) {
            Ok(_) => {
                pieces.push(&entry[start..end]);
                start = end;
            }
            Err(error) if error.incomplete => {}
            Err(_) => return vec![entry],
        }
    }
    pieces.extend(Some(&entry[start..]).filter(|rest| !rest.is_empty()));
    pieces
}
