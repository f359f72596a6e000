//! What Enter, Tab and the last letter of `end` do to the entry.

use std::sync::{Arc, Mutex};

use rustyline::{Cmd, ConditionalEventHandler, Event, EventContext, KeyCode, KeyEvent, Modifiers, RepeatCount};

use super::entry;
use super::indent::{self, STEP};
use crate::syntax;

/// Text to put in place of everything from `start` to the cursor.
pub struct Rewrite {
    pub start: usize,
    pub text: String,
}

/// Handles the keys. No rustyline command replaces text and leaves the cursor after it, except completion. So a
/// rewrite is left here, and the completer offers it as the only candidate.
#[derive(Clone, Default)]
pub struct Keys {
    rewrite: Arc<Mutex<Option<Rewrite>>>,
}

impl Keys {
    pub fn take_rewrite(&self) -> Option<Rewrite> {
        self.rewrite.lock().ok()?.take()
    }

    /// Moves a line out as it becomes `end`, and back in if it goes on to be `endpoint`.
    fn reindent(&self, before: &str, typed: char) -> Option<Cmd> {
        let start = before.rfind('\n')? + 1;
        let (above, line) = before.split_at(start);
        let longer = format!("{}{typed}", line.trim_start());
        if !indent::is_lone_closer(line) && !indent::is_lone_closer(&longer) {
            return None;
        }
        let text = indent::indentation(above, &longer)? + &longer;
        *self.rewrite.lock().ok()? = Some(Rewrite { start, text });
        Some(Cmd::Complete)
    }
}

impl ConditionalEventHandler for Keys {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let (before, after) = context.line().split_at(context.pos());
        let line = before.rsplit('\n').next()?;
        match *event.get(0)? {
            KeyEvent(KeyCode::Enter, Modifiers::NONE) | KeyEvent(KeyCode::Char('J'), Modifiers::CTRL) => {
                let submits = !after.contains('\n') && entry::is_complete(context.line());
                Some(if submits { Cmd::AcceptLine } else { break_line(before, after) })
            }
            KeyEvent(KeyCode::Enter, Modifiers::ALT) => Some(break_line(before, after)),
            KeyEvent(KeyCode::Tab, Modifiers::NONE) if is_in_long_string(before) => Some(Cmd::Insert(1, "\t".into())),
            KeyEvent(KeyCode::Tab, Modifiers::NONE) if line.trim().is_empty() => Some(Cmd::Insert(1, STEP.into())),
            KeyEvent(KeyCode::Char(typed), Modifiers::NONE) => self.reindent(before, typed),
            _ => None,
        }
    }
}

fn is_in_long_string(before: &str) -> bool {
    syntax::tokenize(before).last().is_some_and(|last| last.is_open && last.text.starts_with('['))
}

fn break_line(before: &str, after: &str) -> Cmd {
    let rest_of_line = after.lines().next().unwrap_or_default();
    let indentation = indent::indentation(&format!("{before}\n"), rest_of_line).unwrap_or_default();
    Cmd::Insert(1, format!("\n{indentation}"))
}
