//! The line editor: rustyline, with the session at hand for completions and hints.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{CompletionType, Config, Context, Event, EventHandler, Helper};

use super::commands::{self, Argument};
use super::completion;
use super::keys::{Keys, Rewrite};
use super::session::Session;
use crate::display::{Palette, Role, highlight};

const HISTORY_ENTRIES: usize = 5000;
/// rustyline cannot list more than 65,535 candidates, and nobody could read as many.
const MAX_CANDIDATES: usize = 10_000;

pub type Editor<'s, 'h, 'a> = rustyline::Editor<Assistant<'s, 'h, 'a>, FileHistory>;

pub fn new<'s, 'h, 'a>(session: &'s RefCell<Session<'h, 'a>>) -> rustyline::Result<Editor<'s, 'h, 'a>> {
    let config = Config::builder()
        .max_history_size(HISTORY_ENTRIES)?
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true)
        .bell_style(rustyline::config::BellStyle::None);
    let mut editor = Editor::with_config(config.build())?;
    let keys = Keys::default();
    editor.bind_sequence(Event::Any, EventHandler::Conditional(Box::new(keys.clone())));
    let palette = session.borrow().palette;
    editor.set_helper(Some(Assistant {
        session,
        keys,
        palette,
        shows_brackets: Cell::new(true),
        shown: RefCell::default(),
    }));
    Ok(editor)
}

pub struct Assistant<'s, 'h, 'a> {
    session: &'s RefCell<Session<'h, 'a>>,
    keys: Keys,
    palette: Palette,
    /// False while the entry is drawn for the last time.
    shows_brackets: Cell<bool>,
    /// The entry as it is on the screen, with its colours.
    shown: RefCell<String>,
}

impl Helper for Assistant<'_, '_, '_> {}

/// `Keys` decides when an entry is complete.
impl Validator for Assistant<'_, '_, '_> {}

impl Completer for Assistant<'_, '_, '_> {
    type Candidate = Pair;

    fn complete(&self, entry: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let candidate = |text: String| Pair { display: text.clone(), replacement: text };
        if let Some(Rewrite { start, text }) = self.keys.take_rewrite() {
            return Ok((start, vec![candidate(text)]));
        }
        let before = &entry[..cursor];
        if let Some((name, path)) = commands::split(before).filter(|_| before.contains(' '))
            && commands::find(name).is_some_and(|command| command.argument == Argument::File)
        {
            // The command takes the rest of the line as it stands, which is how a path in single quotes is completed.
            let quoted = format!("'{}", path.trim_start());
            let (_, files) = FilenameCompleter::new().complete_path(&quoted, quoted.len())?;
            return Ok((cursor - path.trim_start().len(), files));
        }
        let (start, words) = self.session.borrow_mut().host.enter(|vm| completion::complete(vm, before));
        let last = words.last().filter(|_| words.len() > MAX_CANDIDATES).cloned();
        // The words are sorted, so keeping the last one keeps their common prefix.
        Ok((start, words.into_iter().take(MAX_CANDIDATES).chain(last).map(candidate).collect()))
    }
}

/// A hint that is only to be read, not accepted with the right arrow.
pub struct Signature(String);

impl Hint for Signature {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Assistant<'_, '_, '_> {
    type Hint = Signature;

    fn hint(&self, entry: &str, cursor: usize, _: &Context) -> Option<Signature> {
        let before = Some(entry).filter(|entry| cursor == entry.len())?;
        let signature = self.session.borrow_mut().host.enter(|vm| completion::open_call_signature(vm, before))?;
        Some(Signature(format!("  -- {signature}")))
    }
}

impl Assistant<'_, '_, '_> {
    fn paint(&self, entry: &str, cursor: usize) -> String {
        let Some((name, _)) = commands::split(entry) else {
            return highlight(entry, self.shows_brackets.get().then_some(cursor), self.palette);
        };
        let (command, argument) = entry.split_at(entry.len() - entry.trim_start().len() + name.len());
        let cursor = cursor.checked_sub(command.len()).filter(|_| self.shows_brackets.get());
        let argument =
            if commands::takes_code(name) { highlight(argument, cursor, self.palette) } else { argument.into() };
        self.palette.paint(Role::Keyword, command) + &argument
    }
}

impl Highlighter for Assistant<'_, '_, '_> {
    fn highlight<'l>(&self, entry: &'l str, cursor: usize) -> Cow<'l, str> {
        self.shown.replace(self.paint(entry, cursor));
        self.shown.borrow().clone().into()
    }

    fn highlight_hint<'t>(&self, hint: &'t str) -> Cow<'t, str> {
        self.palette.paint(Role::Faint, hint).into()
    }

    /// Any key can change the colour of the text before it. One that only adds a plain character needs no redrawing.
    fn highlight_char(&self, entry: &str, cursor: usize, kind: CmdKind) -> bool {
        self.shows_brackets.set(kind != CmdKind::ForcedRefresh);
        let Some(typed) = entry.chars().next_back().filter(|_| kind == CmdKind::Other && cursor == entry.len()) else {
            return true;
        };
        let mut shown = self.shown.borrow_mut();
        shown.push(typed);
        *shown != self.paint(entry, cursor)
    }
}
