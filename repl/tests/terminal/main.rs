//! The REPL and error reports, driven through a pseudo-terminal.

mod commands;
mod editing;
mod errors;
mod leaving;
mod locals;
mod pty;
mod values;

/// Types each entry into one REPL, and checks all that it prints.
fn assert_dialogue(dialogue: &[(&str, &str)]) {
    let mut terminal = pty::Terminal::repl();
    for (entry, answer) in dialogue {
        assert_eq!(terminal.enter(entry), *answer, "in answer to {entry}");
    }
}
