//! Value numbering, and the forwarding of loads and stores.

use insta::assert_snapshot;

use crate::harness::compile;

#[test]
fn computes_a_repeated_expression_once() {
    let mut f = compile("function f(a: integer, b: integer) return (a * b + 1) ~ (a * b) end", "f(i, 3)");
    assert_snapshot!(f.ir().has_exactly(1, "= mul"));
    assert_eq!(f.eval("f(3, 5)"), "31");
}

#[test]
fn keeps_expressions_whose_operands_differ_in_order() {
    let mut f = compile("function f(a: integer, b: integer) return (a - b) * (b - a) end", "f(i, 3)");
    assert_snapshot!(f.ir().has_exactly(2, "= sub"));
    assert_eq!(f.eval("f(3, 5)"), "-4");
}

#[test]
fn loads_and_checks_a_field_once() {
    let mut f = compile("function f(p) return p.x * p.x end", "f({ x = i })");
    assert_snapshot!(
        f.ir().has_exactly(1, "load field [").has_exactly(1, "load field.byte").has_exactly(1, "load shape")
    );
    assert_eq!(f.eval("f({ x = 7 })"), "49");
}

#[test]
fn loads_a_field_again_after_a_call() {
    let mut f = compile(
        "
        function f(p) local before = p.x; other(p); return before * p.x end
        other = coroutine.wrap(function(p) while true do p.x = p.x + 1; p = coroutine.yield() end end)",
        "f({ x = i })",
    );
    assert_snapshot!(f.ir().has_exactly(2, "load field ["));
    assert_eq!(f.eval("f({ x = 7 })"), "56");
}

#[test]
fn forwards_a_store_past_a_store_to_another_field() {
    let mut f = compile(
        "function f(p, q, n: integer) p.x = n; q.y = 0; return p.x end",
        "f({ x = 1, y = 2 }, { x = 1, y = 2 }, i)",
    );
    assert_snapshot!(f.ir().lacks("load field"));
    f.run("p = { x = 1, y = 2 }");
    assert_eq!(f.eval("f(p, p, 7), p.y"), "7 0");
}

#[test]
fn loads_after_a_store_that_may_alias() {
    let mut f = compile("function f(p, q, n: integer) p.x = n; q.x = 0; return p.x end", "f({ x = 1 }, { x = 1 }, i)");
    assert_snapshot!(f.ir().has("load field ["));
    f.run("p = { x = 1 }");
    assert_eq!(f.eval("f(p, { x = 1 }, 7), f(p, p, 7)"), "7 0");
}

#[test]
fn forwards_a_store_round_a_loop() {
    let mut f = compile(
        "function f(p, n: integer) for i = 1, n do p.sum = p.sum + i end return p.sum end",
        "f({ sum = 0 }, 4)",
    );
    let ir = f.ir();
    ir.in_loop().has("store field").lacks("load field");
    assert_snapshot!(ir);
    assert_eq!(f.eval("f({ sum = 5 }, 100)"), "5055");
}

#[test]
fn stores_to_the_hash_node_that_a_load_has_found() {
    let source = "function f(counts, word) counts[word] = (counts[word] or 0) + 1 return counts end";
    let mut f = compile(source, "COUNTS = COUNTS or {} f(COUNTS, 'word' .. i % 90)");
    f.ir().has_exactly(1, "find_node");
    assert_eq!(f.eval("f(f({}, 'new'), 'new').new"), "2");
}
