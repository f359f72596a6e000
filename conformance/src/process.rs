//! Runs a program to its end, so that a crash or a hang is an outcome like any other.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{ptr, thread};

use anyhow::{Context, Result, ensure};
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
    let stdout = tempfile::tempfile()?;
    // The official suite needs an input that cannot seek.
    let (empty_input, _) = io::pipe()?;
    let outcome = run_connected(command.stdin(empty_input).stdout(stdout.try_clone()?), limit_seconds)?;
    Ok(Outcome { stdout: contents(stdout)?, ..outcome })
}

/// Runs a program on a terminal where `keys` are typed. What it writes there is discarded.
pub fn run_on_terminal(mut command: Command, keys: String, limit_seconds: u32) -> Result<Outcome> {
    let (mut near, mut far) = (0, 0);
    // SAFETY: `openpty` takes null for its optional arguments, and nothing else owns the descriptors that it opens.
    let (mut near, far) = unsafe {
        let status = libc::openpty(&mut near, &mut far, ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        ensure!(status == 0, "cannot open a terminal: {}", io::Error::last_os_error());
        (File::from_raw_fd(near), File::from_raw_fd(far))
    };
    // The thread ends when the program and `command` have closed the far side.
    thread::spawn(move || near.write_all(keys.as_bytes()).and_then(|()| io::copy(&mut near, &mut io::sink())));
    run_connected(command.stdin(far.try_clone()?).stdout(far).env("TERM", "xterm"), limit_seconds)
}

/// The caller has connected the standard input and output, and collects the latter.
fn run_connected(command: &mut Command, limit_seconds: u32) -> Result<Outcome> {
    let stderr = tempfile::tempfile()?;
    command.stderr(stderr.try_clone()?);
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
        stdout: Vec::new(),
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
