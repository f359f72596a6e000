use std::fs;

use crate::assert_dialogue;
use crate::pty::{Terminal, mihir};

#[test]
fn help_lists_the_commands_and_describes_functions() {
    let mut terminal = Terminal::repl();
    assert!(terminal.enter(".help").contains(".bytecode f"));
    assert_eq!(terminal.enter(".help string.rep"), "string.rep(s, n [, separator])\n    n copies of s, joined.");
    assert!(terminal.enter(".help utf8").contains("utf8.codes(s [, lax])"));
    assert_eq!(terminal.enter(".help gsub"), "no help for 'gsub'; did you mean 'string.gsub'?");
}

#[test]
fn every_library_function_has_help() {
    let mut terminal = Terminal::repl();
    let list = "for name, library in pairs(package.loaded) do\nfor field, value in pairs(library) do\n\
                local prefix = name == '_G' and '' or name .. '.'\n\
                if type(value) == 'function' then print(prefix .. field) end\nend\nend";
    let functions = terminal.enter(list);
    assert!(functions.lines().count() > 100);
    for name in functions.lines() {
        assert!(terminal.enter(&format!(".help {name}")).starts_with(&format!("{name}(")), "{name}");
    }
}

#[test]
fn bytecode_is_the_plain_listing_in_colour() {
    let mut terminal = Terminal::repl();
    terminal.enter(include_str!("../nested_functions.lua").trim_end());
    let plain = terminal.enter("ravi.dumplua(x)");
    assert!((1..10).all(|row| (0..60).all(|column| terminal.cell(row, column).fgcolor() == vt100::Color::Default)));
    assert!(plain.starts_with("\nfunction <stdin:1,9> (5 instructions at "));
    let rows = plain.lines().filter(|row| row.contains(" ["));
    let names: Vec<_> = rows.filter_map(|row| row.split_whitespace().nth(2)).collect();
    let outer = "LOADNIL LOADIZ CLOSURE SETTABUP RETURN";
    assert_eq!(names.join(" "), format!("{outer} {outer} GETUPVAL GETUPVAL ADDII RETURN RETURN"));
    assert_eq!(terminal.enter(".bytecode x"), plain.trim_start());
    assert_ne!(terminal.cell(3, 24).fgcolor(), vt100::Color::Default);
}

#[test]
fn jit_listings_are_those_of_the_library() {
    let mut terminal = Terminal::repl();
    terminal.enter("local function add(a: integer, b: integer) return a + b end");
    // Each listing is of a new compile, whose code has its own number.
    let words = |listing: String| {
        listing
            .split_whitespace()
            .filter(|word| word.starts_with(char::is_alphabetic))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    for (command, function) in [(".ir", "dumpir"), (".asm", "dumpasm"), (".escape", "dumpescape")] {
        let listing = words(terminal.enter(&format!("{command} add")));
        assert!(!listing.is_empty());
        assert_eq!(listing, words(terminal.enter(&format!("ravi.{function}(add)"))));
    }
}

#[test]
fn misused_commands_say_why() {
    assert_dialogue(&[
        (".bytecode", "usage: .bytecode f"),
        (".ir print", "print is built in, not written in Lua"),
        (".asm 1", "1 is a number value, not a function"),
        (".load none.lua", "cannot open none.lua: No such file or directory"),
        (".quit now", "usage: .quit"),
        (".5", "0.5"),
        ("exit", "did you mean '.quit'?"),
        ("local exit = 1", ""),
        ("exit", "1"),
    ]);
}

#[test]
fn time_follows_the_result() {
    let output = Terminal::repl().enter(".time math.max(1,\n2)");
    assert!(output.starts_with("2\ntime: ") && output.ends_with('s'), "{output}");
}

#[test]
fn load_keeps_the_locals_of_a_file() {
    let mut terminal = Terminal::repl();
    fs::write(terminal.home().join("a b.lua"), "#!lua\nlocal secret = 7\nreturn 'done'").unwrap();
    assert_eq!(terminal.enter(".load a b.lua"), r#""done""#);
    assert_eq!(terminal.enter("secret"), "7");
}

#[test]
fn save_writes_a_script_that_runs_and_replaces_no_other_file() {
    let mut terminal = Terminal::repl();
    for entry in ["local function f()\nreturn 20\nend", "f() + 1", "error('skipped')", "return _ * 2", "(print)(_)"] {
        terminal.enter(entry);
    }
    assert_eq!([(); 2].map(|()| terminal.enter(".save s.lua")), ["saved to s.lua"; 2]);
    assert_eq!(mihir(terminal.home()).arg("s.lua").output().unwrap().stdout, b"42\n");
    fs::write(terminal.home().join("mine.lua"), "precious").unwrap();
    assert!(terminal.enter(".save mine.lua").contains("already exists"));
    assert_eq!(fs::read_to_string(terminal.home().join("mine.lua")).unwrap(), "precious");
}

#[test]
fn reset_forgets_everything() {
    assert_dialogue(&[
        ("local a = 1 b = 2 string.len = nil", ""),
        (".reset", ""),
        ("a, b, ('x'):len()", "nil, nil, 1"),
    ]);
}
