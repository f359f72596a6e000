use crate::assert_dialogue;
use crate::pty::{COLUMNS, Terminal};

#[test]
fn tables_read_as_constructors() {
    assert_dialogue(&[
        ("{}", "{}"),
        ("{1, 2.0, 'x', k = {true}, ['end'] = 0, [9] = 9}", r#"{ 1, 2.0, "x", k = { true }, ["end"] = 0, [9] = 9 }"#),
        ("local t = {} t.self = t t[t] = 1 return t", "{ self = <cycle>, [<cycle>] = 1 }"),
        ("local s = {1} return {s, s}", "{ { 1 }, { 1 } }"),
    ]);
}

#[test]
fn only_what_does_not_fit_is_broken() {
    let long = "x".repeat(60);
    let expected = format!("{{\n  point = {{ 1, 2 }},\n  text = \"{long}\",\n}}");
    assert_dialogue(&[("{point = {1, 2}, text = ('x'):rep(60)}", &expected)]);
}

#[test]
fn huge_values_are_cut_short() {
    let mut terminal = Terminal::repl();
    let list = terminal.enter("local t = {} for i = 1, 1e6 do t[i] = i end return t");
    assert!(list.starts_with("{\n  1, 2, 3,") && list.ends_with("... 999900 more,\n}"), "{list}");
    assert!(list.lines().all(|line| line.len() <= COLUMNS.into() && (line.len() == 1 || line.ends_with(','))));
    assert_eq!(terminal.enter("table.unpack({}, 1, 300)").lines().count(), 7);
    let deep = terminal.enter("local t for i = 1, 1e5 do t = {t} end return t");
    assert_eq!(deep, "{ { { { { { { ... 1 more } } } } } } }");
    assert!(terminal.enter("('x'):rep(1e6)").replace('\n', "").ends_with("996000 more bytes"));
}

#[test]
fn metatables_name_and_describe_their_objects() {
    assert_dialogue(&[
        ("setmetatable({x = 1}, {__name = 'Point'})", "Point { x = 1 }"),
        ("{setmetatable({}, {__tostring = function() return '<me>' end})}", "{ <me> }"),
        ("setmetatable({1}, {__tostring = function() error('no', 0) end})", "--[[__tostring failed: no]] { 1 }"),
    ]);
}

#[test]
fn typed_arrays_show_their_type() {
    assert_dialogue(&[("@integer[] {1, 2}, table.numarray(1)", "integer[] { 1, 2 }, number[] { 0.0 }")]);
}

#[test]
fn functions_show_their_parameters_and_origin() {
    assert_dialogue(&[
        ("function(n: integer, s, ...) end", "function(n: integer, s, ...) --[[stdin:1]]"),
        ("rawlen", "function rawlen(v) --[[built in]]"),
    ]);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    assert_dialogue(&[
        (r#"'é\27[2J\n\0\255\u{9B}"'"#, r#"'é\x1B[2J\n\x00\xFF\u{9B}"'"#),
        (r"setmetatable({}, {__name = '\27[2J'})", r"\x1B[2J {}"),
        (r"setmetatable({}, {__tostring = function() return '\r' end})", r"\r"),
    ]);
}

#[test]
fn output_without_a_line_break_stays_on_the_screen() {
    assert_dialogue(&[("do io.write('kept') end", "kept"), ("io.write('a') and 1", "a\n1")]);
}
