//! What the compiler refuses, and in which words.

use mihir_vm::bytecode::short_source;
use mihir_vm::compiler::{SyntaxError, compile, compile_within};

use crate::compiled;

fn error(source: impl AsRef<[u8]>) -> SyntaxError {
    compile(source.as_ref(), b"=t").expect_err("the source is invalid")
}

fn assert_messages(cases: &[(&str, &str)]) {
    for (source, message) in cases {
        assert_eq!(error(source).to_string(), *message, "{source}");
    }
}

fn numbered(pattern: &str, count: usize) -> String {
    (0..count).map(|index| pattern.replace('#', &index.to_string())).collect()
}

#[test]
fn bad_tokens() {
    assert_messages(&[
        ("x = 3x", "t:1: malformed number near '3x'"),
        (r"x = '\65\q'", r"t:1: invalid escape sequence near ''A\q'"),
        (r"x = '\256'", r"t:1: decimal escape too large near ''\256''"),
        (r"x = '\u{80000000}'", r"t:1: UTF-8 value too large near ''\u{80000000'"),
        ("x = 'a\nb'", "t:1: unfinished string near ''a'"),
        ("--[==[\r\n]]\n\r", "t:3: unfinished long comment (starting at line 1) near <eof>"),
        ("x = [=a", "t:1: invalid long string delimiter near '[='"),
        ("x = \x01", r"t:1: unexpected symbol near '<\1>'"),
    ]);
    assert_eq!(error(b"\xff\xfex\0=\0").to_string(), "t:1: source is UTF-16; save it as UTF-8");
}

#[test]
fn bad_grammar() {
    assert_messages(&[
        ("f(\n1", "t:2: ')' expected (to close '(' at line 1) near <eof>"),
        ("(x) = 1", "t:1: syntax error near '='"),
        ("return 1 x = 2", "t:1: <eof> expected near 'x'"),
        ("function f() return ... end", "t:1: cannot use '...' outside a vararg function near '...'"),
        ("local k <const> = 1; k = 2", "t:1: attempt to assign to const variable 'k'"),
        ("goto a; local x; ::a:: x()", "t:1: <goto a> at line 1 jumps into the scope of local 'x'"),
        ("do ::a:: end goto a", "t:1: no visible label 'a' for <goto> at line 1"),
        ("while x do defer break end end", "t:1: break outside loop at line 1"),
        ("return @ 1", "t:1: unexpected symbol near '@'"),
    ]);
}

#[test]
fn static_type_mismatches() {
    assert_messages(&[
        ("local i: integer, j = 4 / 2, 0", "t:1: Invalid local assignment near ','"),
        ("local p: geo.Point; p = 1", "t:1: Invalid assignment: usertype geo.Point expected near <eof>"),
        ("local i: integer; function i() end", "t:1: Invalid assignment: integer expected near <eof>"),
        ("local a: integer[] f()", "t:1: uninitialized integer[] in local variable near 'f'"),
        ("return @table @integer[] {}", "t:1: invalid type assertion near <eof>"),
    ]);
}

#[test]
fn folding_adds_no_static_type() {
    compiled("local k <const> = 1.0; local i: integer, j: integer = k + 1, true and 2.0");
}

#[test]
fn only_a_source_that_stops_short_is_incomplete() {
    assert!(["if x then", "x = [[", "x = 'a\\", "defer"].iter().all(|source| error(source).incomplete));
    assert!(["x = = 1", "local i: integer = 1.5", "goto a"].iter().all(|source| !error(source).incomplete));
}

#[test]
fn span_is_the_offending_token() {
    let SyntaxError { line, span, .. } = error("x = 1\ny = then");
    assert_eq!((line, span), (2, 10..14));
}

#[test]
fn limits_are_those_of_reference_lua() {
    let upvalues = |inner| {
        let (outer_uses, inner_uses) = (numbered("a# = 1 ", 150), numbered("b# = 1 ", inner));
        let (outer, inner) = (numbered("local a# ", 150), numbered("local b# ", inner));
        format!("{outer} return function() {inner} return function() {outer_uses}{inner_uses} end end")
    };
    let arguments = |count| format!("f({}x)", "x,".repeat(count));
    let nested = |depth| "do ".repeat(depth) + &"end ".repeat(depth);
    for source in [numbered("local v# ", 200), upvalues(105), arguments(252), nested(200)] {
        compiled(&source);
    }
    assert_messages(&[
        (&numbered("local v# ", 201), "t:1: too many local variables (limit is 200) in main function near <eof>"),
        (&upvalues(106), "t:1: too many upvalues (limit is 255) in function at line 1 near '='"),
        (&arguments(260), "t:1: function or expression needs too many registers near 'x'"),
        (&nested(201), "C stack overflow"),
    ]);
}

#[test]
fn a_memory_budget_counts_tokens_and_not_text() {
    let within = |source: String| compile_within(source.as_bytes(), b"=t", 1 << 20).map_err(|error| error.to_string());
    assert_eq!(within(format!("return {{{}}}", "1,".repeat(100_000))), Err("not enough memory".into()));
    assert!(within(format!("return '{}'", "1,".repeat(100_000))).is_ok());
}

#[test]
fn a_memory_budget_counts_the_tree_of_one_batch_only() {
    let source = "entry { id = 1, name = 'x' }\n".repeat(100_000);
    assert!(compile_within(source.as_bytes(), b"=t", 32 << 20).is_ok());
    assert_eq!(compile_within(source.as_bytes(), b"=t", 12 << 20).unwrap_err().to_string(), "not enough memory");
}

#[test]
fn chunk_names_are_cut_to_fit() {
    let short = |name: &str| String::from_utf8(short_source(name.as_bytes())).unwrap();
    assert_eq!(short("a\nb"), r#"[string "a..."]"#);
    assert_eq!(short(&"x".repeat(44)), format!(r#"[string "{}"]"#, "x".repeat(44)));
    assert_eq!(short(&"x".repeat(45)), format!(r#"[string "{}..."]"#, "x".repeat(45)));
    assert_eq!(short(&format!("@{}y", "x".repeat(59))), format!("...{}y", "x".repeat(55)));
    assert_eq!(short(&format!("={}y", "x".repeat(59))), "x".repeat(59));
}
