use std::fs;

use tempfile::TempDir;

use crate::assert_dialogue;
use crate::pty::{Terminal, mihir};

#[test]
fn syntax_error_has_a_caret() {
    assert_dialogue(&[
        ("x = 'é' .. then", "stdin:1: unexpected symbol near 'then'\n  1 | x = 'é' .. then\n    |            ^^^^"),
        ("1 + * 2", "stdin:1: unexpected symbol near '*'\n  1 | 1 + * 2\n    |     ^"),
    ]);
}

#[test]
fn run_time_error_shows_its_line_from_an_earlier_entry() {
    let mut terminal = Terminal::repl();
    terminal.enter("function half(n)\nreturn n // 2\nend");
    let expected = "\
stdin:2: attempt to perform arithmetic on a nil value (local 'n')
  2 |   return n // 2
stack traceback:
  stdin:2: in function 'half'
  stdin:1: in main chunk";
    assert_eq!(terminal.enter("x = half()"), expected);
}

#[test]
fn table_error_shows_its_contents() {
    let report = Terminal::repl().enter("error {code = 7}");
    assert!(report.starts_with("(error object is a table value)\n{ code = 7 }\n  1 | error {code = 7}\n"), "{report}");
}

#[test]
fn misspelt_names_get_a_guess() {
    let mut terminal = Terminal::repl();
    terminal.enter("local account = setmetatable({}, {__index = {deposit = print}})");
    for (entry, meant) in [
        ("prnt(1)", "print"),
        ("acount.x", "account"),
        ("do local total = 1 x = totla + 1 end", "total"),
        ("string.fromat('')", "format"),
        ("account:depost()", "deposit"),
        ("require 'strnig'", "string"),
        ("fucntion f() end", "function"),
        (".hlep", ".help"),
    ] {
        let report = terminal.enter(entry);
        assert!(report.contains(&format!("did you mean '{meant}'?")), "{report}");
    }
    assert!(!terminal.enter("unheard_of()").contains("did you mean"));
}

#[test]
fn messages_cannot_control_the_terminal() {
    assert!(Terminal::repl().enter(r"error('a\27[2Jb', 0)").starts_with(r"a\x1B[2Jb"));
}

#[test]
fn a_dumb_terminal_gets_the_plain_prompt_and_errors() {
    let home = TempDir::new().unwrap();
    let mut command = mihir(home.path());
    command.env("TERM", "dumb");
    let mut terminal = Terminal::spawn(command);
    terminal.wait_for(">");
    terminal.press("prnt()\r");
    terminal.wait_for("(global 'prnt')\nstack traceback:\n        stdin:1: in main chunk\n        [C]: in ?\n>");
}

#[test]
fn scripts_get_the_same_reports() {
    let home = TempDir::new().unwrap();
    for (source, report) in [
        (
            "\nprnt(1)",
            "mihir: a.lua:2: attempt to call a nil value (global 'prnt')\n  2 | prnt(1)\ndid you mean 'print'?\n",
        ),
        ("x = {\r\n1,\r\n", "mihir: a.lua:3: unexpected symbol near <eof>\n  2 | 1,\n    |   ^"),
    ] {
        fs::write(home.path().join("a.lua"), source).unwrap();
        let mut command = mihir(home.path());
        command.arg("a.lua");
        let mut terminal = Terminal::spawn(command);
        assert_eq!(terminal.wait_for_exit().code(), Some(1));
        assert!(terminal.screen().starts_with(report), "{}", terminal.screen());
    }
}
