//! `cargo conformance`: the comparisons that take too long, or need too much, to be tests.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use mihir_conformance::binaries::{self, Profile};
use mihir_conformance::{bench, suite};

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
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let mihir = |profile| arguments.mihir.as_deref().map_or_else(|| binaries::mihir(profile), binaries::existing);
    let passed = match &arguments.task {
        Task::Bench(options) => bench::run(options, || mihir(Profile::Release))?,
        Task::Suite(options) => suite::run(options, &mihir(Profile::Dev)?)?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
