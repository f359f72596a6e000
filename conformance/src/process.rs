//! Runs a program to its end, so that a crash or a hang is an outcome like any other.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};
use wait4::Wait4;

/// Variables through which the user's own Lua set-up would reach a test.
const LUA_VARIABLES: [&str; 6] = ["LUA_INIT", "LUA_INIT_5_4", "LUA_PATH", "LUA_PATH_5_4", "LUA_CPATH", "LUA_CPATH_5_4"];

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub cpu_time: Duration,
    pub peak_bytes: u64,
}

pub fn run(command: &mut Command, limit_seconds: u32) -> Result<Outcome> {
    // Files, unlike pipes, never make the child wait for its reader.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    // The official suite needs an input that cannot seek.
    let (empty_input, _) = std::io::pipe()?;
    command.stdin(empty_input).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    for variable in LUA_VARIABLES {
        command.env_remove(variable);
    }
    // SAFETY: `alarm` is async-signal-safe. The alarm outlives `exec`, and its default action ends the child.
    unsafe {
        command.pre_exec(move || {
            libc::alarm(limit_seconds);
            Ok(())
        });
    }
    let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let used = child.wait4()?;
    Ok(Outcome {
        status: used.status,
        stdout: contents(stdout)?,
        stderr: contents(stderr)?,
        cpu_time: used.rusage.utime + used.rusage.stime,
        peak_bytes: used.rusage.maxrss,
    })
}

fn contents(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Outcome {
    pub fn timed_out(&self) -> bool {
        self.status.signal() == Some(libc::SIGALRM)
    }

    /// How the process ended, followed by the start of what it said about that.
    pub fn ending(&self) -> String {
        let how = if self.timed_out() { "timed out".to_owned() } else { self.status.to_string() };
        let stderr = String::from_utf8_lossy(&self.stderr);
        stderr.lines().take(12).fold(how, |text, line| text + "\n" + line)
    }
}

/// The start of a unified diff, with bytes other than printable ASCII escaped.
pub fn diff(expected: &[u8], actual: &[u8]) -> String {
    let escape = |bytes: &[u8]| {
        let lines: Vec<_> = bytes.split(|&byte| byte == b'\n').map(|line| line.escape_ascii().to_string()).collect();
        lines.join("\n")
    };
    let (expected, actual) = (escape(expected), escape(actual));
    let diff = similar::TextDiff::from_lines(&expected, &actual);
    let text = diff.unified_diff().context_radius(1).header("expected", "actual").to_string();
    text.lines().take(30).collect::<Vec<_>>().join("\n")
}
