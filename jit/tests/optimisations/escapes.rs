//! Escape analysis: objects that are never allocated, or only where they escape.

use insta::assert_snapshot;
use mihir_vm::Report;

use crate::harness::{Lua, compile};

#[test]
fn removes_a_table_that_is_only_read() {
    let mut f = compile("function f(x: integer) local p = { x = x, y = 2 }; return p.x * p.y end", "f(i)");
    assert_snapshot!(f.ir().lacks("allocate").lacks("load"));
    assert_eq!(f.eval("f(21)"), "42");
    f.report(Report::Escapes).has("escape: local test:1 f table").has("escape: 1 local, 0 kept");
}

#[test]
fn keeps_a_table_that_a_global_holds() {
    let mut f = compile(
        "
        function f(x: integer)
          local p = { x = x }
          last = p
          return p.x
        end",
        "f(i)",
    );
    assert_snapshot!(f.report(Report::Escapes).has("escape: kept test:2 f table, stored in global 'last' at line 3"));
    assert_eq!(f.eval("f(21), last.x"), "21 21");
    f.ir().has_exactly(1, "allocate table");
}

#[test]
fn keeps_what_a_returned_object_holds() {
    let mut f = compile(
        "
        function f(x: integer)
          local inner = { x }
          return function() return inner end
        end",
        "f(i)",
    );
    assert_snapshot!(f.report(Report::Escapes).has("table, returned at line 3").has("escape: 0 local, 3 kept"));
    assert_eq!(f.eval("f(21)()[1]"), "21");
}

#[test]
fn allocates_only_on_the_path_where_a_table_escapes() {
    let mut f = compile(
        "
        function f(x: integer)
          local p = { x = x }
          if x % 16 == 0 then return p end
          return p.x
        end",
        "f(i)",
    );
    assert_snapshot!(f.ir().has_exactly(1, "allocate").has_in_order(&["branch", "allocate"]));
    assert_eq!(f.eval("f(21), f(32).x"), "21 32");
}

#[test]
fn rebuilds_a_removed_table_at_an_exit() {
    let mut f = compile(
        "
        function f(x: integer)
          local p = { x = x }
          local pair = { p, p }
          if x < 0 then last = pair end
          return pair[2].x
        end",
        "f(i)",
    );
    assert_snapshot!(f.ir().lacks("allocate"));
    assert_eq!(f.eval("f(21), f(-1), last[1] == last[2], last[1].x"), "21 -1 true -1");
}

#[test]
fn carries_a_removed_table_round_a_loop() {
    let mut f = compile(
        "
        function f(n: integer)
          local p = { a = 0, b = 1 }
          for _ = 1, n do p = { a = p.b, b = p.a + p.b } end
          return p.a
        end",
        "f(4)",
    );
    assert_snapshot!(f.ir().lacks("allocate").lacks("load"));
    assert_eq!(f.eval("f(50)"), "12586269025");
}

#[test]
fn keeps_a_table_with_a_finalizer() {
    let source = "
        finalized = 0
        local Counted = { __gc = function() finalized = finalized + 1 end }
        function f(x: integer) return setmetatable({ x = x }, Counted).x end";
    let mut f = compile(source, "f(i)");
    f.ir().has("allocate table");
    f.run("collectgarbage() before = finalized");
    assert_eq!(f.eval("f(1), f(2)"), "1 2");
    assert_eq!(f.run("collectgarbage() return finalized - before"), "2");
}

/// Runs `step` for each `i` up to `count` with the collector stopped. Gives `result`, and the growth of the heap in KB.
fn run_loop(definitions: &str, count: u32, step: &str, result: &str) -> (String, f64) {
    let mut lua = Lua::new();
    let program = format!(
        "{definitions}
         collectgarbage('stop')
         local before = collectgarbage('count')
         for i = 1, {count} do {step} end
         growth = collectgarbage('count') - before
         return {result}"
    );
    (lua.run(&program).unwrap(), lua.run("return growth").unwrap().parse().unwrap())
}

#[track_caller]
fn allocates_nothing(definitions: &str, step: &str, result: &str) -> String {
    let (result, growth) = run_loop(definitions, 10_000_000, step, result);
    assert!(growth < 1024.0, "the heap grew by {growth} KB");
    result
}

#[test]
fn vector_arithmetic_allocates_nothing() {
    let definitions = "
        local Vector = {}
        local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
        function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y) end
        function Vector.__mul(a, k) return vector(a.x * k, a.y * k) end
        local sum = vector(0, 0)";
    let sum = allocates_nothing(definitions, "sum = sum + vector(i, 1) * 2", "sum.x .. ' ' .. sum.y");
    assert_eq!(sum, "100000010000000 20000000");
}

#[test]
fn a_closure_passed_to_each_allocates_nothing() {
    let definitions = "
        local function each(t, f) for i = 1, #t do f(t[i]) end end
        local list, sum = { 1, 2, 3 }, 0";
    assert_eq!(
        allocates_nothing(definitions, "each(list, function(x) sum = sum + x * i end)", "sum"),
        "300000030000000"
    );
}

#[test]
fn a_closure_as_an_iterator_allocates_nothing() {
    let definitions = "
        local function range(n)
          local i = 0
          return function() i = i + 1; if i <= n then return i end end
        end
        local sum = 0";
    assert_eq!(allocates_nothing(definitions, "for x in range(3) do sum = sum + x end", "sum"), "60000000");
}

#[test]
fn packing_and_unpacking_varargs_allocates_nothing() {
    let definitions = "
        local function add(a, b, c) return a + b + c end
        local function apply(f, ...) local args = { ... }; return f(table.unpack(args)) end
        local sum = 0";
    assert_eq!(allocates_nothing(definitions, "sum = apply(add, sum, i, 1)", "sum"), "50000015000000");
}

const COUNTER: &str = "
    local Counter = {}
    function Counter.new(count)
      local self = setmetatable({}, { __index = Counter })
      self.count = count
      return self
    end
    function Counter:add(n) self.count = self.count + n end
    function Counter:get() return self.count end
    local sum = 0";

#[test]
fn an_object_with_its_own_metatable_allocates_nothing() {
    assert_eq!(
        allocates_nothing(COUNTER, "local c = Counter.new(sum); c:add(i); sum = c:get()", "sum"),
        "50000005000000"
    );
}

#[test]
fn an_object_that_is_stored_is_allocated_each_time() {
    let (count, growth) = run_loop(COUNTER, 100_000, "last = Counter.new(i); last:add(1)", "last:get()");
    assert_eq!(count, "100001");
    assert!(growth > 4096.0, "the heap grew by only {growth} KB");
}

#[test]
fn joins_the_constant_stores_of_a_new_table() {
    let mut f = compile("function f(x) return { x, x } end", "f(1)");
    f.ir().has_exactly(1, "store shape").has_exactly(2, "store array");
    assert_eq!(f.eval("#f(7), f(8)[2], getmetatable(f(9))"), "2 8 nil");
}
