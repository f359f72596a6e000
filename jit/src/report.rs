//! The escape report: what became of each allocation site and captured local.

use std::collections::BTreeMap;
use std::fmt::Write;

use mihir_vm::Proto;
use mihir_vm::bytecode::{self, Function, Instr, Local};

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

    /// Whether a closure that captures the local with this index is allocated.
    fn keeps_capture(&self, proto: Proto, index: usize, name: &str) -> bool {
        let (function, what) = (name_of(proto), format!("captured local '{name}'"));
        let mut kept = self.0.iter().filter(|&(_, outcome)| *outcome != Outcome::Local).map(|(site, _)| site);
        // A local function captures itself just before its scope starts.
        let named_at = |pc| {
            let is_visible = |local: &Local| local.start.0 <= pc + 1 && pc < local.end.0;
            proto
                .function()
                .locals
                .iter()
                .rposition(|local| local.name.as_deref() == Some(name) && is_visible(local) && local.captured)
        };
        kept.any(|site| site.function == function && site.what == what && named_at(site.pc) == Some(index))
    }

    /// Says where each local of a function lives.
    pub fn describe_locals(&self, proto: Proto) -> String {
        let (function, mut text) = (proto.function(), String::new());
        for (index, local) in function.locals.iter().enumerate() {
            let Some(name) = local.name.as_deref().filter(|name| !name.starts_with('(')) else { continue };
            let scope = &function.code[local.start.index()..local.end.index()];
            let is_to_close =
                scope.iter().any(|instr| matches!(*instr, Instr::ToClose { reg } if reg == local.register));
            let home = if is_to_close || self.keeps_capture(proto, index, name) {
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
