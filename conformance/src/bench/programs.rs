//! Finds the benchmark programs and the command that runs each on an engine.
//!
//! `NAME.lua` may have twins that print the same result: `NAME.luajit` (for LuaJIT's dialect), `NAME.ravi` (typed)
//! and `NAME.rs`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Engine, Group};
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

/// Start-up is so short that its best time settles only after many rounds.
const STARTUP_ROUNDS: u32 = 20;

pub struct Program {
    pub name: String,
    /// Whether it fails on a wrong result, where other programs print theirs.
    pub verifies_itself: bool,
    pub rounds_per_run: u32,
    script: PathBuf,
    arguments: Vec<String>,
    needs_lua54: bool,
    /// Whether it runs inside the example `embedding`.
    is_embedded: bool,
}

pub fn find(group: Group, awfy: Option<&Path>) -> Result<Vec<Program>> {
    let folder = match group {
        Group::Awfy => return awfy.map_or(Ok(Vec::new()), awfy_programs),
        Group::Kernels => "kernels",
        Group::Features => "features",
        Group::Programs => "programs",
        Group::Typed => "typed",
        Group::CModules => "c_modules",
        Group::Embedding => "embedding",
        Group::Startup => "startup",
    };
    let mut programs = Vec::new();
    for script in sorted_entries(&Path::new(PACKAGE_FOLDER).join("benchmarks").join(folder))? {
        if script.extension().is_none_or(|extension| extension != "lua") {
            continue;
        }
        let name = script.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let source = fs::read_to_string(&script)?;
        let (paths, versions): (Vec<_>, Vec<_>) = directives(&source, "needs").partition(|need| need.starts_with('/'));
        if let Some(missing) = paths.iter().find(|path| !Path::new(path).exists()) {
            eprintln!("leaving out {name}: {missing} is not installed");
            continue;
        }
        programs.push(Program {
            name,
            verifies_itself: false,
            rounds_per_run: if group == Group::Startup { STARTUP_ROUNDS } else { 1 },
            script,
            arguments: Vec::new(),
            needs_lua54: versions.contains(&"Lua 5.4"),
            is_embedded: group == Group::Embedding,
        });
    }
    Ok(programs)
}

fn awfy_programs(folder: &Path) -> Result<Vec<Program>> {
    let harness = binaries::existing(&folder.join("harness.lua"))?;
    let program = |(name, size): (&str, u32)| Program {
        name: name.to_owned(),
        verifies_itself: true,
        rounds_per_run: 1,
        script: harness.clone(),
        arguments: vec![name.to_owned(), "1".to_owned(), size.to_string()],
        needs_lua54: false,
        is_embedded: false,
    };
    Ok(AWFY_SIZES.map(program).into())
}

impl Program {
    /// `None` when the program has no form that `engine` runs.
    pub fn command(&self, engine: Engine, mihir: &Path, scratch: &Path) -> Result<Option<Command>> {
        let plain = || Some(self.script.clone());
        let script = match engine {
            Engine::Mlua if self.is_embedded => return self.embedded("mlua").map(Some),
            Engine::Mihir if self.is_embedded => return self.embedded("mihir").map(Some),
            _ if self.is_embedded => None,
            Engine::Mlua => None,
            Engine::Lua => plain(),
            Engine::Luajit | Engine::LuajitOff if self.needs_lua54 => self.twin("luajit"),
            Engine::Luajit | Engine::LuajitOff => plain(),
            Engine::Mihir | Engine::MihirOff => self.twin("ravi").or_else(plain),
            Engine::MihirUntyped => self.twin("ravi").and_then(|_| plain()),
            Engine::Rust => return self.twin("rs").map(|source| compiled(&source, scratch)).transpose(),
        };
        let Some(script) = script else { return Ok(None) };
        let mut command = Command::new(engine.peer().map_or(mihir, Path::new));
        match engine {
            Engine::LuajitOff => command.arg("-joff"),
            Engine::MihirOff => command.arg("--jit=off"),
            _ => &mut command,
        };
        command.arg(&script).args(&self.arguments).current_dir(script.parent().unwrap_or(scratch));
        command.env("TMPDIR", scratch);
        Ok(Some(command))
    }

    fn embedded(&self, api: &str) -> Result<Command> {
        let mut command = Command::new(binaries::embedding_host()?);
        command.arg(api).arg(&self.script);
        Ok(command)
    }

    fn twin(&self, extension: &str) -> Option<PathBuf> {
        Some(self.script.with_extension(extension)).filter(|path| path.exists())
    }
}

fn compiled(source: &Path, scratch: &Path) -> Result<Command> {
    let binary = scratch.join("twin");
    if !binary.exists() {
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "-Copt-level=3", "-o"]).arg(&binary).arg(source);
        ensure!(rustc.status()?.success(), "cannot compile {}", source.display());
    }
    Ok(Command::new(binary))
}
