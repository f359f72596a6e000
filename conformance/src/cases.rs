//! The Lua files in `cases/*/`. Reference Lua says what a case must do, unless a `.out` file lies beside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use regex::bytes::Regex;

use crate::binaries::Mode;
use crate::process::{self, Outcome};
use crate::{PACKAGE_FOLDER, directives, sorted_entries};

const LIMIT_SECONDS: u32 = 120;

/// Stands for any address in a `.out` file.
const ANY_ADDRESS: &[u8] = b"0xADDR";

pub struct Case {
    /// `FOLDER/NAME`
    pub name: String,
    pub modes: &'static [Mode],
    script: PathBuf,
    expected: OnceLock<Result<Behaviour>>,
}

struct Behaviour {
    status: ExitStatus,
    stdout: Vec<u8>,
    /// Standard error, which a `.out` file leaves open.
    errors: Option<String>,
}

pub fn find() -> Result<Vec<Case>> {
    let root = Path::new(PACKAGE_FOLDER).join("cases");
    let mut cases = Vec::new();
    for folder in sorted_entries(&root)?.into_iter().filter(|path| path.is_dir()) {
        for script in sorted_entries(&folder)? {
            if script.extension().is_none_or(|extension| extension != "lua" && extension != "ravi") {
                continue;
            }
            let source = String::from_utf8_lossy(&fs::read(&script)?).into_owned();
            let is_heavy = folder.ends_with("limits") || directives(&source, "skip").any(|what| what == "gc-stress");
            cases.push(Case {
                name: script.strip_prefix(&root)?.with_extension("").display().to_string(),
                modes: if is_heavy { &Mode::JIT } else { &Mode::ALL },
                script,
                expected: OnceLock::new(),
            });
        }
    }
    Ok(cases)
}

impl Case {
    pub fn check(&self, mihir: &Path, mode: Mode, reference: &Path) -> Result<()> {
        let expected = self.expected.get_or_init(|| self.expectation(reference));
        let expected = expected.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let actual = self.run(mode.command(mihir))?;
        ensure!(actual.status == expected.status, "expected {}, got {}", expected.status, actual.ending());

        let hides_addresses = expected.stdout.windows(ANY_ADDRESS.len()).any(|window| window == ANY_ADDRESS);
        let stdout = if hides_addresses {
            Regex::new("0x[0-9a-f]{6,}")?.replace_all(&actual.stdout, ANY_ADDRESS)
        } else {
            actual.stdout.as_slice().into()
        };
        ensure!(*stdout == expected.stdout, "the output differs\n{}", process::diff(&expected.stdout, &stdout));

        if let Some(expected) = &expected.errors {
            let actual = errors(&actual, mihir);
            ensure!(
                actual == *expected,
                "the errors differ\n{}",
                process::diff(expected.as_bytes(), actual.as_bytes())
            );
        }
        Ok(())
    }

    fn expectation(&self, reference: &Path) -> Result<Behaviour> {
        let recorded = self.script.with_extension("out");
        if recorded.exists() {
            return Ok(Behaviour { status: ExitStatus::default(), stdout: fs::read(recorded)?, errors: None });
        }
        let outcome = self.run(Command::new(reference))?;
        ensure!(outcome.status.code().is_some(), "reference Lua did not finish: {}", outcome.ending());
        Ok(Behaviour { status: outcome.status, errors: Some(errors(&outcome, reference)), stdout: outcome.stdout })
    }

    /// Runs from the case's folder, so that messages name the bare file.
    fn run(&self, mut command: Command) -> Result<Outcome> {
        command.args(self.script.file_name()).current_dir(self.script.with_file_name(""));
        process::run(&mut command, LIMIT_SECONDS)
    }
}

/// Standard error without the program's name, or the traceback, whose outer frames belong to the host.
fn errors(outcome: &Outcome, program: &Path) -> String {
    let stderr = String::from_utf8_lossy(&outcome.stderr).replace(&*program.to_string_lossy(), "lua");
    stderr.split_inclusive("stack traceback:").next().unwrap_or_default().to_owned()
}
