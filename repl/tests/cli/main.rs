//! The binary as a replacement for `lua`, with no terminal attached.

mod arguments;
mod errors;
#[cfg(all(feature = "jit", target_arch = "x86_64"))]
mod jit;
mod limits;
mod manual;
mod memory;
mod output;
mod profile;
mod prompt;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process;

use assert_cmd::Command;
use tempfile::TempDir;

/// An empty working directory and environment for the binary.
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with_file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.0.path().join(name), contents).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn process(&self, arguments: &[&str]) -> process::Command {
        let mut command = process::Command::new(env!("CARGO_BIN_EXE_mihir"));
        command.arg0("mihir").args(arguments).env_clear().current_dir(self.0.path());
        command
    }

    fn mihir(&self, arguments: &[&str]) -> Command {
        Command::from_std(self.process(arguments))
    }
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

/// The rows of a bytecode listing that are instructions, without addresses or spacing.
fn instructions(listing: &str) -> Vec<String> {
    let rows =
        listing.lines().map(|row| row.split_whitespace().filter(|word| !word.starts_with("0x")).collect::<Vec<_>>());
    rows.filter(|words| words.get(1).is_some_and(|line| line.starts_with('['))).map(|words| words.join(" ")).collect()
}
