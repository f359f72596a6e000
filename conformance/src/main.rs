//! `cargo conformance`: the comparisons that take too long, or need too much, to be tests.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use mihir_conformance::binaries::{self, Profile};
use mihir_conformance::generator::{self, Form, Size};
use mihir_conformance::{bench, fuzz, suite};

/// Compares Mihir with other implementations of Lua
#[derive(Parser)]
#[command(bin_name = "cargo conformance")]
struct Arguments {
    /// The binary to try, in place of a fresh build
    #[arg(long, global = true, value_name = "PATH")]
    mihir: Option<PathBuf>,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Time Mihir beside Lua 5.4 and LuaJIT
    Bench(bench::Options),
    /// Run Lua's official test suite
    Suite(suite::Options),
    /// Compare generated programs with reference Lua, and between Mihir's tiers
    Fuzz(fuzz::Options),
    /// Print the program for a seed, or one script that runs those for several
    Generate {
        #[arg(required = true)]
        seeds: Vec<u64>,
        #[arg(long, default_value_t = Form::Plain)]
        form: Form,
        /// Cut loops short, as for the runs under --gc-stress
        #[arg(long)]
        small: bool,
    },
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let mihir = |profile| arguments.mihir.as_deref().map_or_else(|| binaries::mihir(profile), binaries::existing);
    let passed = match &arguments.task {
        Task::Bench(options) => bench::run(options, || mihir(Profile::Release))?,
        Task::Suite(options) => suite::run(options, &mihir(Profile::Dev)?)?,
        Task::Fuzz(options) => fuzz::run(options, &mihir(Profile::Dev)?)?,
        Task::Generate { seeds, form, small } => {
            let size = if *small { Size::Small } else { Size::Full };
            let programs: Vec<_> = seeds.iter().map(|&seed| generator::program(seed, *form, size)).collect();
            match &programs[..] {
                [program] => print!("{program}"),
                _ => print!("{}", generator::batch(&programs)),
            }
            true
        }
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
