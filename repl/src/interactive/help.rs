//! `.help`.

use mihir_lualib::stdio::write_stdout;

use super::commands::{self, COMMANDS};
use super::session::Session;
use crate::display::{Palette, Role, closest, did_you_mean, terminal_width};
use crate::failure::Failure;
use crate::manual::{self, Topic};
use crate::scope::Scope;
use crate::{display, syntax};

const KEYS: [(&str, &str); 7] = [
    ("Enter", "Run the entry if it is complete, or else start a new line"),
    ("Alt-Enter", "Start a new line in any case"),
    ("Tab", "Complete a name"),
    ("Up, Down", "Move through the entry, then through the history"),
    ("Ctrl-R", "Search the history"),
    ("Ctrl-C", "Stop the running code, or clear the entry"),
    ("Ctrl-D", "Leave"),
];

const CLOSING_WORDS: &str = "\
Locals last from one entry to the next, and _ is the last result.
Libraries: _G coroutine debug file io math os package ravi string table utf8
";

pub fn show(session: &mut Session, name: &str) -> Result<(), Failure> {
    let palette = session.palette;
    let text = if name.is_empty() {
        let commands = COMMANDS.iter().map(|command| row(&command.usage(), command.summary, palette));
        let keys = KEYS.iter().map(|(key, effect)| row(key, effect, palette));
        [commands.collect::<String>(), keys.collect(), CLOSING_WORDS.into()].join("\n")
    } else if let Some(topic) = manual::topic(name) {
        let is_member = |other: &Topic| {
            other.place().0.map_or(name == "_G" && !other.parameters.is_empty(), |library| library == name)
        };
        [topic].into_iter().chain(manual::topics().filter(is_member)).map(|topic| describe(topic, palette)).collect()
    } else if let Some(command) = commands::find(&format!(".{}", name.trim_start_matches('.'))) {
        row(&command.usage(), command.summary, palette)
    } else {
        describe_function(session, name).ok_or_else(|| unknown(name))?
    };
    write_stdout(text.as_bytes());
    Ok(())
}

/// Help for a function of the program, or a library function under another name.
fn describe_function(session: &mut Session, name: &str) -> Option<String> {
    let palette = session.palette;
    session.host.enter(|vm| {
        let function = Scope::at_prompt(vm).resolve(vm, &syntax::code_tokens(name))?;
        match manual::topic_of(vm, function) {
            Some(topic) => Some(describe(topic, palette)),
            None => Some(palette.paint(Role::Function, name) + &display::value::signature(vm, function)? + "\n"),
        }
    })
}

fn unknown(name: &str) -> Failure {
    let same_field = manual::topics().find(|topic| topic.place().1 == name).map(|topic| topic.name);
    let guess = same_field.or_else(|| closest(name, manual::topics().map(|topic| topic.name)));
    Failure::new(format!(
        "no help for '{name}'{}",
        guess.map(|guess| format!("; {}", did_you_mean(guess))).unwrap_or_default()
    ))
}

fn row(term: &str, meaning: &str, palette: Palette) -> String {
    format!("{}{meaning}\n", palette.paint(Role::Function, format!("{term:<14}")))
}

fn describe(topic: Topic, palette: Palette) -> String {
    let indented = textwrap::Options::new(terminal_width()).initial_indent("    ").subsequent_indent("    ");
    format!(
        "{}{}\n{}\n",
        palette.paint(Role::Function, topic.name),
        topic.parameters,
        textwrap::fill(topic.summary, indented)
    )
}
