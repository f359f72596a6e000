use crate::assert_dialogue;
use crate::pty::{CTRL_D, Terminal};

#[test]
fn closures_share_a_local_until_it_is_redeclared() {
    assert_dialogue(&[
        ("local n = 1", ""),
        ("local function bump() n = n + 1 return n end", ""),
        ("bump(), n, _G.n", "2, 2, nil"),
        ("n = 10", ""),
        ("local n = n * 2", ""),
        ("bump(), n", "11, 20"),
    ]);
}

#[test]
fn annotations_and_attributes_last() {
    let mut terminal = Terminal::repl();
    terminal.enter("local x: number, limit <const> = 1.5, 3");
    assert_eq!(terminal.enter("x = limit return x"), "3.0");
    assert!(terminal.enter("x = 'text'").contains("cannot be set to non number value"));
    assert!(terminal.enter("limit = 4").contains("attempt to assign to const variable 'limit'"));
    assert_eq!(terminal.enter("x, limit"), "3.0, 3");
}

#[test]
fn a_failed_declaration_shadows_nothing() {
    let mut terminal = Terminal::repl();
    terminal.enter("local kept = 'old'");
    terminal.enter("local reached = 1 local kept = error('no')");
    assert_eq!(terminal.enter("reached, kept"), r#"1, "old""#);
}

#[test]
fn a_shadowed_value_can_be_collected() {
    assert_dialogue(&[
        ("local weak = setmetatable({}, {__mode = 'v'})", ""),
        ("local big, small = {}, 1 weak[1] = big", ""),
        ("local big", ""),
        ("collectgarbage() return #weak, small", "0, 1"),
    ]);
}

#[test]
fn close_locals_stay_open_until_the_repl_ends() {
    let mut terminal = Terminal::repl();
    terminal.enter("function open(n) return setmetatable({n}, {__close = function() print(n) end}) end");
    assert_eq!(terminal.enter("local a <close> = open(1) local b <close> = open(2)"), "");
    assert_eq!(terminal.enter("local c <close> = 5"), "variable 'c' got a non-closable value");
    assert_eq!(terminal.enter("a[1] + b[1]"), "3");
    terminal.press(CTRL_D);
    assert!(terminal.wait_for_exit().success());
    assert!(terminal.screen().ends_with("\n2\n1"));
}

#[test]
fn underscore_is_the_last_result() {
    assert_dialogue(&[("6 * 7", "42"), ("x = 1", ""), ("_ + 1", "43"), ("_, _G._", "43, nil")]);
}
