//! The REPL's commands. Each starts with a dot and a letter, as no Lua does.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::{env, fs};

use mihir_lualib::SourceFile;
use mihir_lualib::stdio::write_stdout;
use mihir_vm::{Closure, Report, Vm, bytecode, compiler};

use super::help;
use super::session::Session;
use crate::display::{Role, closest, colour_listing, diagnostic, did_you_mean};
use crate::failure::Failure;
use crate::scope::Scope;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Argument {
    None,
    Topic,
    Function,
    Code,
    File,
}

pub struct Command {
    pub name: &'static str,
    pub argument: Argument,
    pub summary: &'static str,
    /// `None` leaves the REPL.
    action: Option<Action>,
}

type Action = fn(&mut Session, &str) -> Result<(), Failure>;

const fn command(name: &'static str, argument: Argument, action: Action, summary: &'static str) -> Command {
    Command { name, argument, summary, action: Some(action) }
}

pub const COMMANDS: &[Command] = &[
    command(".help", Argument::Topic, help::show, "Show this text, or describe a library or function"),
    command(".bytecode", Argument::Function, show_bytecode, "List the bytecode of a function"),
    command(".ir", Argument::Function, show_ir, "List the optimised IR of a function"),
    command(".asm", Argument::Function, show_assembly, "List the machine code of a function"),
    command(".escape", Argument::Function, show_escapes, "Show where a function's locals and allocations live"),
    command(".time", Argument::Code, time, "Run code and say how long it took"),
    command(".load", Argument::File, load, "Run a file as if it were typed, keeping its locals"),
    command(".save", Argument::File, save, "Write the entries that succeeded as a script"),
    command(".reset", Argument::None, |session, _| session.reset(), "Start again with a new Lua state"),
    Command { name: ".quit", argument: Argument::None, summary: "Leave", action: None },
];

impl Command {
    pub fn usage(&self) -> String {
        let argument = match self.argument {
            Argument::None => "",
            Argument::Topic => " [name]",
            Argument::Function => " f",
            Argument::Code => " expr",
            Argument::File => " file",
        };
        [self.name, argument].concat()
    }
}

/// The command's name and its argument, if the entry is a command.
pub fn split(entry: &str) -> Option<(&str, &str)> {
    let entry = entry.trim_start();
    let is_command = entry.strip_prefix('.')?.starts_with(|first: char| first.is_ascii_alphabetic());
    is_command.then(|| entry.split_once(char::is_whitespace).unwrap_or((entry, "")))
}

pub fn find(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| command.name == name)
}

/// The command that other REPLs have for a word, unless the program has given that word a value.
pub fn meant_by(session: &mut Session, entry: &str) -> Option<&'static str> {
    let word = entry.trim_end_matches("()");
    let command = match word {
        "help" => ".help",
        "exit" | "quit" => ".quit",
        _ => return None,
    };
    session.host.enter(|vm| Scope::at_prompt(vm).names(vm).all(|name| name != word)).then_some(command)
}

pub fn takes_code(name: &str) -> bool {
    find(name).is_some_and(|command| matches!(command.argument, Argument::Function | Argument::Code))
}

pub fn run(session: &mut Session, name: &str, argument: &str) -> Result<ControlFlow<()>, Failure> {
    let command = find(name).ok_or_else(|| {
        let guess = closest(name, COMMANDS.iter().map(|command| command.name));
        Failure::new(format!("no command '{name}'; {}", guess.map_or(".help lists them".into(), did_you_mean)))
    })?;
    let argument = argument.trim();
    if command.argument != Argument::Topic && argument.is_empty() != (command.argument == Argument::None) {
        return Err(Failure::new(format!("usage: {}", command.usage())));
    }
    command.action.map_or(Ok(ControlFlow::Break(())), |action| action(session, argument).map(ControlFlow::Continue))
}

fn show_bytecode(session: &mut Session, code: &str) -> Result<(), Failure> {
    show_listing(session, code, |_, function| bytecode::listing(function.proto().function()))
}

fn show_ir(session: &mut Session, code: &str) -> Result<(), Failure> {
    show_report(session, code, Report::Ir)
}

fn show_assembly(session: &mut Session, code: &str) -> Result<(), Failure> {
    show_report(session, code, Report::Assembly)
}

fn show_escapes(session: &mut Session, code: &str) -> Result<(), Failure> {
    show_report(session, code, Report::Escapes)
}

fn show_report(session: &mut Session, code: &str, report: Report) -> Result<(), Failure> {
    show_listing(session, code, |vm, function| {
        vm.jit_report(function.proto(), report).map_or_else(|| b"; there is no JIT".to_vec(), String::into_bytes)
    })
}

fn show_listing(
    session: &mut Session,
    code: &str,
    list: impl FnOnce(&mut Vm, Closure) -> Vec<u8>,
) -> Result<(), Failure> {
    let compiled = session.compile(code)?;
    session.execute(compiled.entry, code.as_bytes())?;
    let listing = session.host.enter(|vm| match vm.arg(1) {
        value if let Some(function) = value.as_closure() => Ok(list(vm, function)),
        value if value.is_function() => Err(Failure::new(format!("{code} is built in, not written in Lua"))),
        value => Err(Failure::new(format!("{code} is a {} value, not a function", value.type_name()))),
    })?;
    write_stdout(colour_listing(listing.trim_ascii_start(), session.palette).as_bytes());
    Ok(())
}

fn time(session: &mut Session, code: &str) -> Result<(), Failure> {
    let elapsed = session.run(code)?;
    say(session, &format!("time: {elapsed:.2?}"));
    Ok(())
}

fn load(session: &mut Session, path: &str) -> Result<(), Failure> {
    let file = SourceFile::read(Some(expand_home(path).as_os_str().as_encoded_bytes())).map_err(Failure::Message)?;
    let entry = compiler::compile_entry(file.chunk(), &file.chunk_name, session.locals.variables());
    let entry =
        entry.map_err(|error| Failure::Report(diagnostic::syntax_error(&error, file.chunk(), session.palette)))?;
    session.execute(entry, file.chunk())?;
    session.record(file.chunk(), false);
    session.show_results()
}

fn save(session: &mut Session, name: &str) -> Result<(), Failure> {
    let path = expand_home(name);
    if !session.saved.contains(&path) && fs::metadata(&path).is_ok_and(|file| file.is_file() && file.len() > 0) {
        return Err(Failure::new(format!("{name} already exists; remove it or choose another name")));
    }
    fs::write(&path, &session.script).map_err(|error| Failure::new(format!("cannot write {name}: {error}")))?;
    session.saved.push(path);
    say(session, &format!("saved to {name}"));
    Ok(())
}

fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest))).unwrap_or_else(|| path.into())
}

fn say(session: &Session, remark: &str) {
    write_stdout((session.palette.paint(Role::Faint, remark) + "\n").as_bytes());
}
