//! Builds `c_api/probe.c` against the stock headers, and runs each script beside it in every mode. The scripts assert
//! what the reference does.

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::ensure;
use libtest_mimic::{Arguments, Trial};
use mihir_conformance::binaries::{self, Mode, Profile};
use mihir_conformance::{process, sorted_entries};

fn main() -> anyhow::Result<ExitCode> {
    let (mihir, scratch) = (binaries::mihir(Profile::Dev)?, tempfile::tempdir()?);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c_api");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-pthread", "-O1", "-Wall", "-I"]).arg(binaries::lua_headers()?);
    compiler.arg(folder.join("probe.c")).arg("-o").arg(scratch.path().join("probe.so"));
    ensure!(compiler.status()?.success(), "cannot compile probe.c");

    let mut trials = Vec::new();
    for script in sorted_entries(&folder)?.iter().filter(|path| path.extension().is_some_and(|kind| kind == "lua")) {
        for mode in Mode::ALL {
            let mut command = mode.command(&mihir);
            command.arg(script).current_dir(&scratch);
            let name = script.file_stem().unwrap_or_default().display();
            trials.push(Trial::test(format!("{name}::{mode}"), move || {
                let outcome = process::run(&mut command, 60)?;
                if outcome.status.success() { Ok(()) } else { Err(outcome.ending().into()) }
            }));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
