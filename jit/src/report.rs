//! The escape report: what became of each allocation site and captured local.

use std::collections::BTreeMap;
use std::fmt::Write;

use mihir_vm::Proto;
use mihir_vm::bytecode::{self, Function};

use crate::build::{Decision, Outcome};

/// A site is kept if any copy of it is, on any path.
#[derive(Default)]
pub struct EscapeReport(BTreeMap<Site, Outcome>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    file: String,
    line: u32,
    pc: u32,
    function: String,
    what: String,
}

pub fn file_of(function: &Function) -> String {
    String::from_utf8_lossy(&function.source.as_deref().map_or(b"?".to_vec(), bytecode::short_source))
        .escape_debug()
        .to_string()
}

/// A function's name, or where it is defined if it has none.
pub fn name_of(proto: Proto) -> String {
    match (proto.declared_name(), proto.function().first_line) {
        (Some(name), _) => String::from_utf8_lossy(name).escape_debug().to_string(),
        (None, 0) => "main".into(),
        (None, line) => format!("function@{line}"),
    }
}

impl EscapeReport {
    pub fn add(&mut self, decisions: Vec<Decision>) {
        for Decision { proto, pc, what, outcome } in decisions {
            let line = proto.function().line_at(pc).unwrap_or(0);
            let site = Site { file: file_of(proto.function()), line, pc: pc.0, function: name_of(proto), what };
            let known = self.0.entry(site).or_insert(Outcome::Local);
            if *known == Outcome::Local {
                *known = outcome;
            }
        }
    }

    /// Says where each local of a function lives.
    pub fn describe_locals(&self, function: &Function) -> String {
        let mut text = String::new();
        for local in &function.locals {
            let Some(name) = local.name.as_deref().filter(|name| !name.starts_with('(')) else { continue };
            let what = format!("captured local '{name}'");
            let is_kept = |(site, outcome): (&Site, &Outcome)| site.what == what && *outcome != Outcome::Local;
            let home = if local.captured && self.0.iter().any(is_kept) {
                "the Lua stack"
            } else {
                "a register or the native frame"
            };
            _ = writeln!(text, "escape: '{name}' lives in {home}");
        }
        text
    }
}

impl std::fmt::Display for EscapeReport {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        for (Site { file, line, function, what, .. }, outcome) in &self.0 {
            match outcome {
                Outcome::Local => writeln!(out, "escape: local {file}:{line} {function} {what}")?,
                Outcome::Kept { line: at, how } => {
                    writeln!(out, "escape: kept {file}:{line} {function} {what}, {how} at line {at}")?
                }
            }
        }
        let local = self.0.values().filter(|&outcome| *outcome == Outcome::Local).count();
        writeln!(out, "escape: {local} local, {} kept", self.0.len() - local)
    }
}
