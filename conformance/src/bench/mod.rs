//! Times whole processes. Engines take turns within a round, so that drift in the machine's speed hits all alike.

mod programs;
mod report;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::programs::Program;
use crate::process;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the programs whose name contains one of these
    names: Vec<String>,
    /// Run only these groups
    #[arg(long, short, value_delimiter = ',')]
    groups: Vec<Group>,
    /// Run only these engines
    #[arg(long, short, value_delimiter = ',')]
    engines: Vec<Engine>,
    /// Run the features on each of these inputs
    #[arg(long, value_delimiter = ',', default_value = "large")]
    inputs: Vec<Input>,
    /// Run the features through each of these hosts
    #[arg(long, value_delimiter = ',', default_value = "script")]
    hosts: Vec<Host>,
    /// Keep the best of this many runs
    #[arg(long, short, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The `benchmarks/Lua` folder of Are We Fast Yet
    #[arg(long, value_name = "FOLDER")]
    awfy: Option<PathBuf>,
    /// Seconds allowed for each run
    #[arg(long, default_value_t = 120)]
    timeout: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Group {
    Awfy,
    Kernels,
    Idioms,
    Features,
    Programs,
    Typed,
    CModules,
    Embedding,
    Startup,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Input {
    Large,
    Small,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Host {
    Script,
    Repl,
    Embedding,
}

/// A group and one way to run it, which make one table.
#[derive(Clone, Copy)]
struct Trial {
    group: Group,
    input: Input,
    host: Host,
}

/// The first engine to run a program sets the result that the others must give, so the reference comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum Engine {
    Lua,
    /// Lua 5.4 embedded through mlua.
    Mlua,
    Luajit,
    LuajitOff,
    /// The Rust twin of a typed kernel.
    Rust,
    MihirOff,
    /// Mihir on the untyped twin of a typed kernel.
    MihirUntyped,
    Mihir,
}

#[derive(Clone, Copy)]
struct Cost {
    cpu_time: Duration,
    peak_bytes: u64,
}

/// One program's best costs. `None` marks an engine that failed or gave another result.
struct Row {
    name: String,
    costs: BTreeMap<Engine, Option<Cost>>,
}

/// Prints a table for each group, and returns whether all engines ran and agreed.
pub fn run(options: &Options, mihir: impl FnOnce() -> Result<PathBuf>) -> Result<bool> {
    ensure!(options.awfy.is_some() || !options.groups.contains(&Group::Awfy), "the group awfy needs --awfy FOLDER");
    let engines: Vec<_> = chosen(&options.engines).into_iter().filter(|engine| engine.is_installed()).collect();
    let mihir = if engines.iter().any(|engine| engine.peer().is_none()) { mihir()? } else { PathBuf::new() };
    let mut tables = Vec::new();
    for trial in chosen(&options.groups).into_iter().flat_map(|group| trials(group, options)) {
        let mut programs = programs::find(trial, options.awfy.as_deref())?;
        programs.retain(|program| {
            let name = program.name.to_lowercase();
            options.names.is_empty() || options.names.iter().any(|part| name.contains(&part.to_lowercase()))
        });
        let rows = programs.iter().map(|program| measure(program, &engines, &mihir, options));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        if !rows.is_empty() {
            report::print_trial(trial, &rows);
            tables.push((trial, rows));
        }
    }
    ensure!(!tables.is_empty(), "no benchmark matches");
    report::print_summary(&tables);
    report::print_jit_losses(&tables);
    Ok(tables.iter().flat_map(|(_, rows)| rows).all(|row| row.costs.values().all(Option::is_some)))
}

fn trials(group: Group, options: &Options) -> Vec<Trial> {
    let (inputs, hosts): (&[_], &[_]) = match group {
        Group::Features => (&options.inputs, &options.hosts),
        Group::Embedding => (&[Input::Large], &[Host::Embedding]),
        _ => (&[Input::Large], &[Host::Script]),
    };
    hosts.iter().flat_map(|&host| inputs.iter().map(move |&input| Trial { group, input, host })).collect()
}

/// The values that a filter lets through, in their declared order. An empty filter passes all.
fn chosen<T: ValueEnum + PartialEq>(filter: &[T]) -> Vec<T> {
    T::value_variants().iter().filter(|value| filter.is_empty() || filter.contains(value)).cloned().collect()
}

fn measure(program: &Program, engines: &[Engine], mihir: &Path, options: &Options) -> Result<Row> {
    let scratch = tempfile::tempdir()?;
    let mut costs = BTreeMap::<Engine, Option<Cost>>::new();
    let mut expected = None;
    for _ in 0..options.runs * program.rounds_per_run {
        for &engine in engines {
            let best = costs.get(&engine).copied();
            if matches!(best, Some(None)) {
                continue;
            }
            let Some(outcome) = program.run(engine, mihir, scratch.path(), options.timeout)? else { continue };
            let problem = if !outcome.status.success() {
                Some(outcome.ending())
            } else if program.verifies_itself {
                None
            } else {
                let expected = expected.get_or_insert_with(|| outcome.stdout.clone());
                (*expected != outcome.stdout).then(|| process::diff(expected, &outcome.stdout))
            };
            if let Some(problem) = &problem {
                eprintln!("{} failed on {}: {problem}", program.name, engine.label());
            }
            let cost = Cost { cpu_time: outcome.cpu_time, peak_bytes: outcome.peak_bytes };
            let cost = best.flatten().filter(|best| best.cpu_time < cost.cpu_time).unwrap_or(cost);
            costs.insert(engine, problem.is_none().then_some(cost));
        }
    }
    Ok(Row { name: program.name.clone(), costs })
}

impl Engine {
    const fn label(self) -> &'static str {
        match self {
            Self::Lua => "Lua 5.4",
            Self::Mlua => "mlua",
            Self::Luajit => "LuaJIT",
            Self::LuajitOff => "LuaJIT -joff",
            Self::Rust => "Rust",
            Self::MihirOff => "Mihir --jit=off",
            Self::MihirUntyped => "Mihir untyped",
            Self::Mihir => "Mihir",
        }
    }

    /// The program on `PATH` that this engine needs, unless this workspace builds it.
    const fn peer(self) -> Option<&'static str> {
        match self {
            Self::Lua => Some("lua5.4"),
            Self::Luajit | Self::LuajitOff => Some("luajit"),
            Self::Rust => Some("rustc"),
            Self::Mlua | Self::MihirOff | Self::MihirUntyped | Self::Mihir => None,
        }
    }

    fn is_installed(self) -> bool {
        let Some(peer) = self.peer() else { return true };
        let found = Command::new(peer).arg("-v").output().is_ok();
        if !found {
            eprintln!("leaving out {}: {peer} is not installed", self.label());
        }
        found
    }
}
