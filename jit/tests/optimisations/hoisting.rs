//! Peeling, after which a loop finds its invariant loads and guards done.

use insta::assert_snapshot;

use crate::harness::compile;

#[test]
fn hoists_a_field_and_its_guards() {
    let mut f = compile(
        "
        function f(p, n: integer)
          local sum = 0
          for i = 1, n do sum = sum + i * p.step end
          return sum
        end",
        "f({ step = 2 }, 4)",
    );
    let ir = f.ir();
    ir.in_loop().lacks("load").lacks("guard");
    assert_snapshot!(ir);
    assert_eq!(f.eval("f({ step = 3 }, 100), f(nil, 0)"), "15150 0");
}

#[test]
fn keeps_a_field_in_a_loop_that_calls() {
    let mut f = compile(
        "
        function f(p, n: integer)
          local sum = 0
          for _ = 1, n do sum = sum + p.step; other(p) end
          return sum
        end
        other = coroutine.wrap(function(p) while true do p.step = p.step * 2; p = coroutine.yield() end end)",
        "f({ step = 2 }, 4)",
    );
    let ir = f.ir();
    ir.in_loop().has("load shape").has("load field");
    assert_snapshot!(ir);
    assert_eq!(f.eval("f({ step = 1 }, 10)"), "1023");
}

#[test]
fn keeps_a_field_that_the_loop_may_store_through_an_alias() {
    let mut f = compile(
        "
        function f(p, q, n: integer)
          local sum = 0
          for i = 1, n do q.step = i; sum = sum + p.step end
          return sum
        end",
        "f({ step = 2 }, { step = 2 }, 4)",
    );
    let ir = f.ir();
    ir.in_loop().has("load field [").lacks("load shape");
    assert_snapshot!(ir);
    f.run("p = { step = 1 }");
    assert_eq!(f.eval("f(p, { step = 1 }, 100), f(p, p, 100)"), "100 5050");
}

#[test]
fn hoists_past_calls_of_the_function_itself() {
    // The padding keeps the function from being inlined into itself.
    let padding = "out.sum = out.sum + n; ".repeat(12);
    let mut f = compile(
        &format!(
            "function f(p, out, n: integer)
               {padding}
               local first = p.step
               for _ = 1, n do f(p, out, n - 1); out.sum = out.sum + p.step * first end
             end"
        ),
        "f({ step = 2 }, { sum = 0 }, 2)",
    );
    f.ir().in_loop().has("call").lacks("load shape");
    assert_eq!(f.eval("(function(out) f({ step = 3 }, out, 2) return out.sum end)({ sum = 0 })"), "84");
}
