//! The programs under comparison, and the ways to run Mihir.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    Off,
    On,
    /// The JIT with low thresholds, so that a short warm-up gives it feedback to speculate on.
    Early,
    Eager,
    /// The interpreter under `--gc-stress`.
    OffStress,
    /// The eager JIT under `--gc-stress`.
    EagerStress,
}

impl Mode {
    pub const JIT: [Self; 4] = [Self::Off, Self::On, Self::Early, Self::Eager];
    pub const ALL: [Self; 6] = [Self::Off, Self::On, Self::Early, Self::Eager, Self::OffStress, Self::EagerStress];

    pub const fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Off => &["--jit=off"],
            Self::On => &["--jit=on"],
            Self::Early => &["--jit=on", "--jit-threshold=60"],
            Self::Eager => &["--jit=eager"],
            Self::OffStress => &["--jit=off", "--gc-stress"],
            Self::EagerStress => &["--jit=eager", "--gc-stress"],
        }
    }

    pub const fn stresses_collector(self) -> bool {
        matches!(self, Self::OffStress | Self::EagerStress)
    }

    pub fn command(self, mihir: &Path) -> Command {
        let mut command = Command::new(mihir);
        command.args(self.flags());
        command
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no mode is hidden").get_name())
    }
}

#[derive(Clone, Copy)]
pub enum Profile {
    /// Keeps debug assertions, and with them the JIT's verifiers.
    Dev,
    Release,
}

/// The binary that `MIHIR` names, or else an up-to-date build of this workspace's.
pub fn mihir(profile: Profile) -> Result<PathBuf> {
    match env::var_os("MIHIR") {
        Some(path) => existing(path.as_ref()),
        None => build("mihir", profile),
    }
}

pub fn reference_lua() -> Result<PathBuf> {
    build("reference-lua", Profile::Dev)
}

/// The Rust program that runs a script through Mihir's embedding API or through mlua's.
pub fn embedding_host() -> Result<PathBuf> {
    build_with("embedding", &["--release", "--package", env!("CARGO_PKG_NAME"), "--example"])
}

/// The stock headers of the Lua 5.4 that mlua vendors.
pub fn lua_headers() -> Result<PathBuf> {
    let metadata: serde_json::Value = serde_json::from_slice(&cargo(&["metadata", "--format-version=1"])?)?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|package| package["name"] == "lua-src");
    let manifest = package.and_then(|package| package["manifest_path"].as_str()).context("mlua has no sources")?;
    let is_lua54 =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"lua-5.4"));
    let folders = crate::sorted_entries(&Path::new(manifest).with_file_name(""))?;
    folders.into_iter().find(is_lua54).context("mlua has no Lua 5.4")
}

/// Made absolute, because children run in other folders.
pub fn existing(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
}

fn build(binary: &str, profile: Profile) -> Result<PathBuf> {
    // Each selection unifies features as the usual command for that profile does, so nothing is built twice.
    let selection = match profile {
        Profile::Dev => "--workspace",
        Profile::Release => "--release",
    };
    build_with(binary, &[selection, "--bin"])
}

/// `selection` ends with the option that takes the target's name.
fn build_with(target: &str, selection: &[&str]) -> Result<PathBuf> {
    let output = cargo(&[&["build", "--message-format=json-render-diagnostics"], selection, &[target]].concat())?;
    let messages = serde_json::Deserializer::from_slice(&output).into_iter::<serde_json::Value>();
    let executable = messages.flatten().find_map(|message| message["executable"].as_str().map(PathBuf::from));
    executable.with_context(|| format!("Cargo did not say where {target} is"))
}

fn cargo(arguments: &[&str]) -> Result<Vec<u8>> {
    let output = Command::new(env!("CARGO"))
        .arg("--quiet")
        .args(arguments)
        .current_dir(Path::new(crate::PACKAGE_FOLDER).join(".."))
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "`cargo {}` failed", arguments.join(" "));
    Ok(output.stdout)
}
