//! Finds the benchmark programs and runs each on an engine.
//!
//! `NAME.lua` may have twins that print the same result: `NAME.luajit` (for LuaJIT's dialect), `NAME.ravi` (typed)
//! and `NAME.rs`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Engine, Group, Host, Input, Trial};
use crate::process::{self, Outcome};
use crate::{PACKAGE_FOLDER, binaries, directives, sorted_entries};

const AWFY_SIZES: [(&str, u32); 14] = [
    ("DeltaBlue", 12000),
    ("Richards", 20),
    ("Json", 100),
    ("CD", 250),
    ("Havlak", 1500),
    ("Bounce", 1500),
    ("List", 1500),
    ("Mandelbrot", 750),
    ("NBody", 250_000),
    ("Permute", 1000),
    ("Queens", 1000),
    ("Sieve", 3000),
    ("Storage", 300),
    ("Towers", 600),
];

/// Start-up and small inputs take so little time that the best settles only after many rounds.
const SHORT_PROGRAM_ROUNDS: u32 = 10;

const SMALL_INPUT_DIVISOR: u64 = 100;

pub struct Program {
    pub name: String,
    /// Whether it fails on a wrong result, where other programs print theirs.
    pub verifies_itself: bool,
    pub rounds_per_run: u32,
    script: PathBuf,
    arguments: Vec<String>,
    needs_lua54: bool,
    trial: Trial,
}

pub fn find(trial: Trial, awfy: Option<&Path>) -> Result<Vec<Program>> {
    let folder = match trial.group {
        Group::Awfy => return awfy.map_or(Ok(Vec::new()), |folder| awfy_programs(trial, folder)),
        Group::Kernels => "kernels",
        Group::Idioms => "idioms",
        Group::Features => "features",
        Group::Programs => "programs",
        Group::Typed => "typed",
        Group::CModules => "c_modules",
        Group::Embedding => "embedding",
        Group::Startup => "startup",
    };
    let is_short = trial.group == Group::Startup || trial.input == Input::Small;
    let mut programs = Vec::new();
    for script in sorted_entries(&Path::new(PACKAGE_FOLDER).join("benchmarks").join(folder))? {
        if script.extension().is_none_or(|extension| extension != "lua") {
            continue;
        }
        let name = script.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let source = fs::read_to_string(&script)?;
        let (paths, features): (Vec<_>, Vec<_>) = directives(&source, "needs").partition(|need| need.starts_with('/'));
        if let Some(missing) = paths.iter().find(|path| !Path::new(path).exists()) {
            eprintln!("leaving out {name}: {missing} is not installed");
            continue;
        }
        if trial.host == Host::Embedding && features.contains(&"debug") {
            continue;
        }
        programs.push(Program {
            name,
            verifies_itself: false,
            rounds_per_run: if is_short { SHORT_PROGRAM_ROUNDS } else { 1 },
            script,
            arguments: Vec::new(),
            needs_lua54: features.contains(&"Lua 5.4"),
            trial,
        });
    }
    Ok(programs)
}

fn awfy_programs(trial: Trial, folder: &Path) -> Result<Vec<Program>> {
    let harness = binaries::existing(&folder.join("harness.lua"))?;
    let program = |(name, size): (&str, u32)| Program {
        name: name.to_owned(),
        verifies_itself: true,
        rounds_per_run: 1,
        script: harness.clone(),
        arguments: vec![name.to_owned(), "1".to_owned(), size.to_string()],
        needs_lua54: false,
        trial,
    };
    Ok(AWFY_SIZES.map(program).into())
}

impl Program {
    /// `None` when the program has no form that `engine` runs.
    pub fn run(&self, engine: Engine, mihir: &Path, scratch: &Path, limit_seconds: u32) -> Result<Option<Outcome>> {
        let Some(mut script) = self.source_for(engine) else { return Ok(None) };
        let folder = script.with_file_name("");
        if self.trial.input == Input::Small {
            script = shrunk(&script, scratch)?;
        }
        let mut command = Command::new(match (self.trial.host, engine) {
            (Host::Embedding, _) => binaries::embedding_host()?,
            (_, Engine::Rust) => compiled(&script, scratch)?,
            _ => engine.peer().map_or(mihir, Path::new).to_owned(),
        });
        command.current_dir(folder).env("TMPDIR", scratch).env("XDG_STATE_HOME", scratch);
        command.args(match engine {
            Engine::LuajitOff => Some("-joff"),
            Engine::MihirOff => Some("--jit=off"),
            Engine::Mlua => Some("mlua"),
            Engine::Mihir if self.trial.host == Host::Embedding => Some("mihir"),
            _ => None,
        });
        if self.trial.host == Host::Repl {
            return type_in(command, engine, &fs::read_to_string(script)?, limit_seconds).map(Some);
        }
        process::run(command.arg(script).args(&self.arguments), limit_seconds).map(Some)
    }

    fn source_for(&self, engine: Engine) -> Option<PathBuf> {
        let plain = || Some(self.script.clone());
        match engine {
            Engine::Mlua | Engine::Mihir if self.trial.host == Host::Embedding => plain(),
            _ if self.trial.host == Host::Embedding => None,
            Engine::Mlua => None,
            Engine::Lua => plain(),
            Engine::Luajit | Engine::LuajitOff if self.needs_lua54 => self.twin("luajit"),
            Engine::Luajit | Engine::LuajitOff => plain(),
            Engine::Mihir | Engine::MihirOff => self.twin("ravi").or_else(plain),
            Engine::MihirUntyped => self.twin("ravi").and_then(|_| plain()),
            Engine::Rust => self.twin("rs"),
        }
    }

    fn twin(&self, extension: &str) -> Option<PathBuf> {
        Some(self.script.with_extension(extension)).filter(|path| path.exists())
    }
}

/// A copy of a script with its sizes, the lines such as `local ROWS = 500`, cut down.
fn shrunk(script: &Path, scratch: &Path) -> Result<PathBuf> {
    let shrink = |line: &str| {
        let (name, size) = line.strip_prefix("local ")?.split_once(" = ")?;
        let size = size.parse::<u64>().ok()?.div_ceil(SMALL_INPUT_DIVISOR);
        (name == name.to_uppercase()).then(|| format!("local {name} = {size}"))
    };
    let source = fs::read_to_string(script)?;
    let lines: Vec<_> = source.lines().map(|line| shrink(line).unwrap_or_else(|| line.to_owned())).collect();
    ensure!(!source.lines().eq(&lines), "{} has no size to cut down", script.display());
    let copy = scratch.join("small.lua");
    fs::write(&copy, lines.join("\n"))?;
    Ok(copy)
}

/// Types a program into an engine's REPL. Its results go to standard error, apart from the prompts and the echo.
fn type_in(mut command: Command, engine: Engine, source: &str, limit_seconds: u32) -> Result<Outcome> {
    command.args(["-e", "function report(...) io.stderr:write(table.concat({...}, ' '), '\\n') end", "-i"]);
    // Only Mihir keeps a local from one entry to the next.
    let (open, close) = if engine.peer().is_some() { ("do", "end") } else { ("", "") };
    let keys = format!("{open}\nlocal print = report\n{source}\n{close}\nos.exit()\n");
    let outcome = process::run_on_terminal(command, keys, limit_seconds)?;
    Ok(Outcome { stdout: outcome.stderr.clone(), ..outcome })
}

fn compiled(source: &Path, scratch: &Path) -> Result<PathBuf> {
    let binary = scratch.join("twin");
    if !binary.exists() {
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "-Copt-level=3", "-o"]).arg(&binary).arg(source);
        ensure!(rustc.status()?.success(), "cannot compile {}", source.display());
    }
    Ok(binary)
}
