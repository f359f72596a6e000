//! The manual's examples do what it says.
//!
//! A script in `docs/examples`, or a `lua` block with `-->` comments, prints what follows those. The commands of a
//! `console` block print the rest of the block, in which `...` stands for anything.

use std::path::{Path, PathBuf};
use std::{env, fs};

use assert_cmd::Command;

use crate::{Sandbox, text};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The files of the manual that have an extension, with their text.
fn files(extension: &str) -> Vec<(PathBuf, String)> {
    let folders = ["", "docs", "docs/examples"].map(|folder| fs::read_dir(Path::new(ROOT).join(folder)).unwrap());
    let paths = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let wanted = paths.filter(|path| path.extension().is_some_and(|found| found == extension));
    wanted.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks(language: &str) -> Vec<(PathBuf, String)> {
    let (opening, mut blocks) = (format!("\n```{language}\n"), Vec::new());
    for (path, page) in files("md") {
        let bodies = page.split(&opening).skip(1).map(|rest| rest.split_once("```").unwrap().0);
        blocks.extend(bodies.map(|body| (path.clone(), body.to_owned())));
    }
    assert!(!blocks.is_empty());
    blocks
}

fn fits(output: &str, expected: &str) -> bool {
    let Some((start, later)) = expected.split_once("...") else { return output == expected };
    let Some(rest) = output.strip_prefix(start) else { return false };
    (0..=rest.len()).any(|skipped| rest.get(skipped..).is_some_and(|rest| fits(rest, later)))
}

#[test]
fn scripts_print_what_their_comments_say() {
    let runnable = blocks("lua").into_iter().filter(|(_, script)| script.contains("--> "));
    for (path, script) in runnable.chain(files("lua")) {
        let expected: String =
            script.split_inclusive('\n').filter_map(|line| Some(line.split_once("--> ")?.1)).collect();
        for mode in ["--jit=off", "--jit=on", "--jit=eager"] {
            let output = Sandbox::new().mihir(&[mode, "-"]).write_stdin(&*script).output().unwrap();
            assert_eq!((text(&output.stdout), text(&output.stderr)), (&*expected, ""), "{} {mode}", path.display());
        }
    }
}

#[test]
#[cfg_attr(not(all(feature = "jit", target_arch = "x86_64")), ignore = "transcripts show the JIT's reports")]
fn commands_print_their_transcripts() {
    let binary_folder = Path::new(env!("CARGO_BIN_EXE_mihir")).parent().unwrap();
    for (path, transcript) in blocks("console") {
        for exchange in format!("\n{transcript}").trim_end().split("\n$ ").skip(1) {
            let (command, expected) = exchange.split_once('\n').unwrap_or((exchange, ""));
            let mut shell = Command::new("sh");
            shell.env_clear().env("PATH", format!("{}:{}", binary_folder.display(), env::var("PATH").unwrap()));
            let output = shell.args(["-c", &format!("exec 2>&1; {command}")]).current_dir(ROOT).output().unwrap();
            let output = text(&output.stdout).trim_end();
            assert!(fits(output, expected), "{}: `{command}` printed\n{output}", path.display());
        }
    }
}
