use std::fs;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;
use vt100::Color;

use crate::pty::{CTRL_C, CTRL_L, LEFT, Terminal, UP, mihir};

const TYPED: &str = "function sign(n)\rif n < 0 then\rendless = -1\relse\rreturn 1\rend\rend";
const INDENTED: &str = "\
> function sign(n)
    if n < 0 then
      endless = -1
    else
      return 1
    end
  end";

#[test]
fn a_block_is_indented_then_recalled_and_edited_whole() {
    let mut terminal = Terminal::repl();
    terminal.expect_after(TYPED, INDENTED);
    terminal.finish("\r");
    terminal.expect_after(UP, INDENTED);
    // Up two lines, a digit at the end of that one, and down to the last.
    terminal.finish(&format!("{UP}{UP}\x050\x1B[B\x1B[B\r"));
    assert_eq!(terminal.enter("sign(1)"), "10");
}

#[test]
fn expressions_and_long_strings_span_lines() {
    let mut terminal = Terminal::repl();
    assert_eq!(terminal.enter("1 +\n2"), "3");
    assert_eq!(terminal.enter("[[\n\ta]]"), r#""\ta""#);
    assert_eq!(terminal.enter("{[[a\nend]],\n2}"), r#"{ "a\nend", 2 }"#);
    assert_eq!(terminal.finish(&format!("{CTRL_L}x = 1\x1B\rprint(x)\r")), "> x = 1\n  print(x)\n1");
}

#[test]
fn a_pasted_file_runs_as_one_chunk() {
    let mut terminal = Terminal::repl();
    let file = "#!/usr/bin/env lua\nlocal sum = 1\n\t+ 2\n\nfunction f()\n\treturn [[\n  a]]\nend\nprint(sum)\n";
    assert_eq!(terminal.paste(file), "3");
    assert_eq!(terminal.enter("f()"), r#""  a""#);
}

#[test]
fn pasted_expressions_run_in_turn() {
    assert_eq!(Terminal::repl().paste("local a = 2\na * 2\na * 3"), "4\n6");
}

#[test]
fn lines_typed_ahead_are_not_lost() {
    let mut terminal = Terminal::repl();
    terminal.press("local a = 20\rdo\r\ta = a + 1\rend\ra * 2\r");
    terminal.wait_for("\n42\n");
}

#[test]
fn history_is_private_and_shared_by_repls_that_run_together() {
    let home = TempDir::new().unwrap();
    let [mut first, mut second] = [(); 2].map(|()| Terminal::repl_from(mihir(home.path())));
    first.enter("'one'");
    second.enter("do\nend");
    first.enter("'three'");
    let mut third = Terminal::repl_from(mihir(home.path()));
    third.expect_after(UP, "> 'three'");
    third.expect_after(&UP.repeat(2), "> do\n  end");
    third.expect_after(&UP.repeat(4), "> 'one'");
    let mode = |path| fs::metadata(home.path().join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!([".local/state/mihir", ".local/state/mihir/history"].map(mode), [0o700, 0o600]);
}

#[test]
fn an_unusable_state_directory_is_reported_and_survived() {
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("file"), "").unwrap();
    let mut command = mihir(home.path());
    command.env("XDG_STATE_HOME", home.path().join("file"));
    let mut terminal = Terminal::repl_from(command);
    assert!(terminal.screen().contains("the history will not be saved"));
    assert_eq!(terminal.enter("1"), "1");
}

#[test]
fn syntax_is_coloured_and_brackets_are_matched() {
    let mut terminal = Terminal::repl();
    terminal.expect_after("x = {not 1, ')', {}}", "> x = {not 1, ')', {}}");
    let underlined =
        |terminal: &Terminal| (0..30).filter(|&column| terminal.cell(0, column).underline()).collect::<Vec<_>>();
    assert_eq!(underlined(&terminal), [6, 21]);
    let colours = [2, 7, 11, 14].map(|column| terminal.cell(0, column).fgcolor());
    assert_eq!(colours, [Color::Default, Color::Idx(5), Color::Idx(3), Color::Idx(2)]);
    terminal.press(&LEFT.repeat(2));
    terminal.wait_until("the inner braces", |terminal| underlined(terminal) == [19, 20]);
}

#[test]
fn no_color_is_honoured() {
    let home = TempDir::new().unwrap();
    let mut command = mihir(home.path());
    command.env("NO_COLOR", "1");
    let mut terminal = Terminal::repl_from(command);
    for entry in ["{1, 'a', print}", "prnt()", "x = = 1", ".help", ".bytecode function() end"] {
        assert!(!terminal.enter(entry).is_empty() && !terminal.has_colour(), "{entry}");
    }
}

#[test]
fn tab_completes_every_kind_of_name() {
    let mut terminal = Terminal::repl();
    fs::create_dir(terminal.home().join("garden")).unwrap();
    fs::write(terminal.home().join("garden/init.lua"), "").unwrap();
    fs::write(terminal.home().join("garden/rose bed.txt"), "").unwrap();
    fs::write(terminal.home().join("garden/tulip.ravi"), "").unwrap();
    terminal.enter("local Base = {greet = print, green = 1}");
    terminal.enter("local visitors = {setmetatable({}, {__index = Base})}");
    for (typed, completed) in [
        ("repe", "repeat"),
        ("x = visi", "x = visitors"),
        ("collectg", "collectgarbage"),
        ("math.maxi", "math.maxinteger"),
        ("visitors[1]:gr", "visitors[1]:greet"),
        ("('x'):upp", "('x'):upper"),
        ("io.stdout:setv", "io.stdout:setvbuf"),
        ("local f: clos", "local f: closure"),
        ("function(quantity) return quan", "function(quantity) return quantity"),
        ("require 'gard", "require 'garden"),
        ("require 'garden.tu", "require 'garden.tulip"),
        (".byt", ".bytecode"),
        (".help string.rev", ".help string.reverse"),
        (".load garden/ro", ".load garden/rose bed.txt"),
    ] {
        terminal.expect_after(&format!("{typed}\t"), &format!("> {completed}"));
    }
    terminal.expect_after("visitors[1].g\t", "> visitors[1].gree\ngreen  greet\n> visitors[1].gree");
}

#[test]
fn completion_runs_no_code() {
    let mut terminal = Terminal::repl();
    terminal.enter("local function trap() ran = true return {field = 1} end");
    terminal.enter("local lazy = setmetatable({}, {__index = trap, __pairs = trap})");
    terminal.expect_after("lazy.a.f\t, trap().f\t, lazy.f\t;", "> lazy.a.f, trap().f, lazy.f;");
    terminal.finish(CTRL_C);
    assert_eq!(terminal.enter("ran"), "nil");
}

#[test]
fn a_hint_shows_the_signature_of_the_open_call() {
    let mut terminal = Terminal::repl();
    terminal.enter("local function area(w: number, h) end");
    terminal.expect_after("string.rep('x',", "> string.rep('x',  -- string.rep(s, n [, separator])");
    terminal.expect_after("area(type(1), ", "> area(type(1),   -- area(w: number, h)");
    terminal.expect_after("type(1)", "> type(1)");
}
