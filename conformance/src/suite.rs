//! Runs Lua's official test suite, which the user supplies.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::binaries::Mode;
use crate::process;

#[derive(clap::Args)]
pub struct Options {
    /// The `testes` folder of Lua 5.4.8. It is copied, never written to
    folder: PathBuf,
    #[arg(long, value_delimiter = ',', default_values_t = Mode::JIT)]
    modes: Vec<Mode>,
    /// Run each of these files by itself, in place of all.lua
    #[arg(long, value_delimiter = ',')]
    files: Vec<String>,
    /// Leave `_U` unset, which adds the slow and non-portable tests. Build the C libraries in `libs` first
    #[arg(long)]
    full: bool,
    /// Seconds allowed for each run
    #[arg(long, default_value_t = 900)]
    timeout: u32,
}

/// Returns whether every run passed.
pub fn run(options: &Options, mihir: &Path) -> Result<bool> {
    ensure!(options.folder.join("all.lua").is_file(), "{} holds no all.lua", options.folder.display());
    let files = if options.files.is_empty() { &["all.lua".to_owned()] } else { &options.files[..] };
    let mut all_passed = true;
    for file in files {
        for &mode in &options.modes {
            all_passed &= run_file(options, mihir, file, mode)?;
        }
    }
    Ok(all_passed)
}

fn run_file(options: &Options, mihir: &Path, file: &str, mode: Mode) -> Result<bool> {
    let scratch = tempfile::tempdir()?;
    dircpy::copy_dir(&options.folder, scratch.path())?;
    let is_whole_suite = file == "all.lua";
    let mut command = mode.command(mihir);
    if !options.full {
        // all.lua derives the other three switches from `_U`.
        command.args(["-e", if is_whole_suite { "_U=true" } else { "_U=true _soft=true _port=true _nomsg=true" }]);
    }
    let outcome = process::run(command.arg(file).current_dir(&scratch), options.timeout)?;
    let stdout = String::from_utf8_lossy(&outcome.stdout);
    let passed = outcome.status.success() && (!is_whole_suite || stdout.contains("final OK"));
    if passed {
        println!("{file} {mode}: passed in {:.1} s", outcome.cpu_time.as_secs_f64());
    } else {
        let lines: Vec<_> = stdout.lines().collect();
        let last_lines = lines[lines.len().saturating_sub(5)..].join("\n");
        println!("{file} {mode}: FAILED after\n{last_lines}\n{}\n", outcome.ending());
    }
    Ok(passed)
}
