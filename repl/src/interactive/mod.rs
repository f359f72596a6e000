//! The REPL on a terminal.

mod commands;
mod completion;
mod editor;
mod entry;
mod help;
mod history;
mod indent;
mod keys;
mod locals;
mod session;

use std::cell::RefCell;
use std::env;
use std::io::{self, ErrorKind, IsTerminal};
use std::ops::ControlFlow;

use mihir_lualib::stdio::{flush_all_streams, write_stdout};
use rustyline::error::ReadlineError;

pub use locals::lasting_locals;
use session::Session;

use crate::display::{Role, did_you_mean};
use crate::failure::Failure;
use crate::host::Host;
use crate::{prompt, signals};

/// Whether input and output are a terminal that can move its cursor.
pub fn is_available() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn run(host: &mut Host) -> Result<(), Failure> {
    signals::outlast_ctrl_c();
    let session = RefCell::new(Session::new(host));
    let mut editor = editor::new(&session).map_err(|error| Failure::new(format!("cannot edit lines: {error}")))?;
    let mut history = history::File::load(&mut editor);
    session::start_fresh_line();
    let welcome = session.borrow().palette.paint(Role::Faint, "Type .help for help, and Ctrl-D to leave.");
    write_stdout((welcome + "\n").as_bytes());
    loop {
        let prompt = prompt::configured_prompt(session.borrow_mut().host, "_PROMPT");
        // Losing the terminal ends the process with a signal, which must find nothing left to write.
        flush_all_streams();
        match editor.readline(&*String::from_utf8_lossy(prompt.as_deref().unwrap_or(b"> "))) {
            Ok(entry) if entry.trim().is_empty() => {}
            Ok(entry) => {
                history.add(&mut editor, entry.trim_end());
                match run_entry(&mut session.borrow_mut(), &indent::without_margin(&entry)) {
                    Ok(ControlFlow::Break(())) => break,
                    Ok(ControlFlow::Continue(())) => {}
                    Err(failure) => failure.report(None),
                }
            }
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::InvalidData => {
                Failure::new("the input is not UTF-8; write other bytes as escapes such as \\xE9").report(None);
            }
            Err(_) => break,
        }
    }
    session.borrow_mut().close_locals();
    Ok(())
}

fn run_entry(session: &mut Session, entry: &str) -> Result<ControlFlow<()>, Failure> {
    match commands::split(entry) {
        Some((name, argument)) => commands::run(session, name, argument),
        None if let Some(command) = commands::meant_by(session, entry.trim()) => {
            Err(Failure::new(did_you_mean(command)))
        }
        None => entry::pieces(entry)
            .into_iter()
            .try_for_each(|piece| session.run(piece).map(drop))
            .map(ControlFlow::Continue),
    }
}
