//! What the examples in the documentation leave out: lifetimes, errors, panics and limits.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use mihir_embed::{
    BString, Error, Function, Lua, Methods, MultiValue, Result, Table, ThreadStatus, UserData, UserDataRef, Value,
};

/// A state with `call(f, ...)`, which goes through Rust.
fn lua_with_call() -> Result<Lua> {
    let lua = Lua::new();
    let call = |_: &Lua, (function, args): (Function, MultiValue)| function.call::<MultiValue>(args);
    lua.globals().set("call", lua.create_function(call)?)?;
    Ok(lua)
}

#[test]
fn values_cross_unchanged() -> Result<()> {
    let lua = Lua::new();
    let identity: Function = lua.load("function(...) return ... end").eval()?;
    let sent = (i64::MIN, 0.5, BString::from(b"\xff\0"), None::<bool>, vec![vec![1_u8], vec![]]);
    assert_eq!(identity.call::<(i64, f64, BString, Option<bool>, Vec<Vec<u8>>)>(sent.clone())?, sent);
    let map = BTreeMap::from([("a".to_owned(), 1), ("b".to_owned(), 2)]);
    assert_eq!(identity.call::<BTreeMap<String, i32>>(map.clone())?, map);
    assert_eq!(identity.call::<(i64, Option<i64>)>("7")?, (7, None));
    assert_eq!(identity.call::<u8>(256).unwrap_err().to_string(), "u8 expected, got number out of range");
    assert!(identity.call::<String>(sent.2).is_err());
    assert_eq!(lua.load("table.intarray(2, 7)").eval::<Vec<i64>>()?, [7, 7]);
    Ok(())
}

#[test]
fn a_chunk_sees_only_the_environment_that_it_is_given() -> Result<()> {
    let lua = Lua::new();
    let environment = lua.create_table()?;
    lua.load("seen = print == nil").set_environment(environment.clone()).exec()?;
    assert_eq!((environment.get("seen")?, lua.globals().get("seen")?), (Some(true), None::<bool>));
    Ok(())
}

#[test]
fn a_mutable_function_keeps_its_state_and_refuses_to_be_reentered() -> Result<()> {
    let (lua, mut calls) = (Lua::new(), 0);
    let count = lua.create_function_mut(move |_, inner: Option<Function>| {
        calls += 1;
        inner.map_or(Ok(calls), |inner| inner.call(()))
    })?;
    assert_eq!((count.call::<i64>(())?, count.call::<i64>(())?), (1, 2));
    assert!(count.call::<i64>(count.clone()).unwrap_err().to_string().contains("called recursively"));
    Ok(())
}

#[test]
fn a_userdata_has_plain_functions_and_metamethods_that_change_it() -> Result<()> {
    struct Tally(i64);
    impl UserData for Tally {
        fn add_methods(methods: &mut Methods<Self>) {
            methods.add_function("new", |_, start: i64| Ok(Self(start)));
            methods.add_meta_method_mut("__call", |_, this, amount: i64| {
                this.0 += amount;
                Ok(this.0)
            });
        }
    }
    let lua = Lua::new();
    lua.globals().set("tally", Tally(0))?;
    assert_eq!(
        lua.load("local other = tally.new(10) other(1) return other(2), tally(5)").eval::<(i64, i64)>()?,
        (13, 5)
    );
    Ok(())
}

#[test]
fn handles_keep_objects_alive_until_dropped() -> Result<()> {
    let lua = Lua::new();
    let held: Table = lua.load("weak = setmetatable({{name = 'held'}}, {__mode = 'v'}) return weak[1]").eval()?;
    lua.gc_collect()?;
    assert_eq!(held.get::<String>("name")?, "held");
    assert_eq!(lua.load("weak[1]").eval::<Table>()?, held);
    drop(held);
    lua.gc_collect()?;
    assert_eq!(lua.load("weak[1]").eval::<Value>()?, Value::Nil);
    Ok(())
}

#[test]
fn garbage_that_rust_makes_is_collected_even_inside_a_callback() -> Result<()> {
    let lua = Lua::new();
    let churn = lua.create_function(|lua, ()| {
        (0..2000).try_for_each(|_| lua.create_table()?.set("text", "x".repeat(50_000)))?;
        lua.used_memory()
    })?;
    assert!(churn.call::<usize>(())? < 10 << 20);
    Ok(())
}

#[test]
fn handles_of_other_and_closed_states_are_errors() -> Result<()> {
    let (first, second) = (Lua::new(), Lua::new());
    let table = first.create_table()?;
    assert!(matches!(second.globals().set("t", &table), Err(Error::ForeignValue)));
    drop(first);
    assert!(matches!(table.get::<Value>(1), Err(Error::Unavailable)));
    Ok(())
}

#[test]
fn a_state_dropped_by_its_own_callback_closes_after_the_call() -> Result<()> {
    let owner = Rc::new(RefCell::new(Some(Lua::new())));
    let main = {
        let (borrowed, shared) = (owner.borrow(), owner.clone());
        let lua = borrowed.as_ref().unwrap();
        lua.globals().set("quit", lua.create_function(move |_, ()| Ok(shared.take().is_some()))?)?;
        lua.load("assert(quit()) collectgarbage()").into_function()?
    };
    assert!(matches!(main.call::<()>(()), Err(Error::Unavailable)));
    assert_eq!(Rc::strong_count(&owner), 1);
    Ok(())
}

#[test]
fn two_states_call_each_other() -> Result<()> {
    let states = [Lua::new(), Lua::new()];
    let source = "function(n) collectgarbage() return n == 0 and 0 or 1 + other(n - 1) end";
    let functions = [states[0].load(source).eval::<Function>()?, states[1].load(source).eval()?];
    for (lua, other) in states.iter().zip(functions.iter().rev().cloned()) {
        lua.globals().set("other", lua.create_function(move |_, n: i64| other.call::<i64>(n))?)?;
    }
    assert_eq!(functions[0].call::<i64>(20)?, 20);
    Ok(())
}

#[test]
fn errors_keep_their_identity_in_both_directions() -> Result<()> {
    let lua = lua_with_call()?;
    assert!(lua.load("local e = {} return select(2, pcall(call, error, e)) == e").eval::<bool>()?);

    let open = lua.create_function(|_, ()| Err::<(), _>(io::Error::from(io::ErrorKind::NotFound).into()))?;
    let error = lua.load("call(...)").call::<()>(open).unwrap_err();
    assert_eq!(error.downcast_ref::<io::Error>().map(io::Error::kind), Some(io::ErrorKind::NotFound));

    let message = lua.load("select(2, pcall(function() call(1) end))").eval::<String>()?;
    assert_eq!(message, "chunk:1: bad argument #1 to 'call' (function expected, got number)");
    assert!(matches!(lua.load("x = = 1").exec(), Err(Error::Syntax(_))));
    let described = lua.load("error(setmetatable({}, {__tostring = function() return 'custom' end}))").exec();
    assert!(matches!(described, Err(Error::Runtime { message, .. }) if message == "custom"));
    let overflow = lua.load("local function f() call(f) end f()").exec().unwrap_err();
    assert!(overflow.to_string().contains("stack overflow"));
    Ok(())
}

#[test]
fn a_panic_passes_pcall_and_leaves_the_state_usable() -> Result<()> {
    let lua = lua_with_call()?;
    let check = lua.create_function(|_, i: i64| if i == 5000 { panic!("too far") } else { Ok(i) })?;
    let script = "local check = ... coroutine.wrap(function() for i = 1, 1e4 do pcall(call, check, i) end end)()";
    let payload = catch_unwind(AssertUnwindSafe(|| lua.load(script).call::<()>(check))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"too far"));
    assert_eq!(lua.load("call(math.max, 1, 2)").eval::<i64>()?, 2);
    Ok(())
}

#[test]
fn a_time_limit_unwinds_callbacks_and_starts_afresh() -> Result<()> {
    let (lua, token) = (Lua::sandboxed(), Rc::new(()));
    let captured = token.clone();
    let swallow = lua.create_function(move |_, function: Function| {
        let _on_the_stack = captured.clone();
        Ok(function.call::<()>(()).is_ok())
    })?;
    let script = "function spin() while true do end end kept = setmetatable({}, {__gc = spin})";
    lua.load(script).exec()?;
    lua.set_time_limit(Some(Duration::from_millis(20)))?;
    assert!(matches!(lua.load("while true do (...)(spin) end").call::<()>(&swallow), Err(Error::Timeout)));
    assert_eq!(Rc::strong_count(&token), 2);
    assert!(matches!(lua.load("while true do load(os.clock) end").exec(), Err(Error::Timeout)));
    lua.set_time_limit(None)?;
    assert_eq!(lua.load("local n = 0 for i = 1, 100 do n = n + i end return n").eval::<i64>()?, 5050);
    lua.set_time_limit(Some(Duration::from_millis(20)))?;
    drop(lua);
    assert_eq!(Rc::strong_count(&token), 1);
    Ok(())
}

#[test]
fn coroutines_report_their_own_frames_and_cannot_yield_across_rust() -> Result<()> {
    let lua = lua_with_call()?;
    let thread = lua.create_thread(&lua.load("\ncall(coroutine.yield)").into_function()?)?;
    let Err(Error::Runtime { message, traceback }) = thread.resume::<()>(()) else { panic!("it yielded") };
    assert_eq!(message, "attempt to yield across a C-call boundary");
    assert!(traceback.contains("chunk:2:"));
    assert_eq!(thread.status()?, ThreadStatus::Error);
    Ok(())
}

struct Account {
    balance: i64,
    ledger: Table,
    saw_state_when_dropped: Rc<Cell<Option<bool>>>,
}

impl UserData for Account {
    fn add_methods(methods: &mut Methods<Self>) {
        methods.add_field_method_get("balance", |_, this| Ok(this.balance));
        methods.add_field_method_set("balance", |_, this, balance| {
            this.balance = balance;
            Ok(())
        });
        methods.add_method_mut("locked", |_, _, action: Function| action.call::<()>(()));
        methods.add_meta_method("__index", |_, this, key: Value| this.ledger.get::<Value>(key));
        methods.add_meta_function("__add", |_, (amount, this): (i64, UserDataRef<Self>)| {
            Ok(amount + this.borrow()?.balance)
        });
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.saw_state_when_dropped.set(Some(self.ledger.set("closed", true).is_ok()));
    }
}

#[test]
fn userdata_have_fields_checked_borrows_and_destructors() -> Result<()> {
    let (lua, dropped) = (Lua::new(), Rc::default());
    let ledger = lua.create_table_from([("owner", "Ada")])?;
    lua.globals().set("a", Account { balance: 1, ledger, saw_state_when_dropped: Rc::clone(&dropped) })?;
    let seen: (i64, String) = lua.load("a.balance = a.balance + 4; return 10 + a, a.owner").eval()?;
    assert_eq!(seen, (15, "Ada".into()));
    for (misuse, complaint) in [
        ("a:locked(function() return a.balance end)", "already borrowed"),
        ("a.locked(io.stdout, print)", "Account expected, got userdata"),
        ("a.unknown = 1", "unknown field 'unknown'"),
    ] {
        assert!(lua.load(misuse).exec().unwrap_err().to_string().contains(complaint), "{misuse}");
    }
    lua.load("a = nil collectgarbage()").exec()?;
    assert_eq!(dropped.get(), Some(false));
    Ok(())
}

#[test]
fn safe_code_cannot_load_machine_code_or_binary_chunks() -> Result<()> {
    let lua = Lua::new();
    assert_eq!(lua.load("select(3, package.loadlib('libm.so.6', '*'))").eval::<String>()?, "absent");
    let dump: BString = lua.load("string.dump(function() return 7 end)").eval()?;
    assert!(matches!(lua.load(&dump).exec(), Err(Error::Syntax(_))));
    // SAFETY: the only binary chunk is the one just dumped.
    unsafe { lua.allow_binary_chunks() }?;
    assert_eq!(lua.load(&dump).call::<i64>(())?, 7);
    Ok(())
}

#[test]
fn states_on_two_threads_can_write_and_flush_at_once() {
    let write = "local file = io.tmpfile()
        for _ = 1, 300000 do file:write 'twelve bytes' end
        return file:seek 'end'";
    let writer = std::thread::spawn(move || Lua::new().load(write).eval::<i64>().unwrap());
    // `io.popen` does this.
    while !writer.is_finished() {
        mihir_lualib::stdio::flush_all_streams();
    }
    assert_eq!(writer.join().unwrap(), 3_600_000);
}

#[test]
fn a_userdata_can_own_another_state() -> Result<()> {
    struct Inner(#[expect(dead_code, reason = "it is only dropped")] Lua);
    impl UserData for Inner {}

    let (outer, inner) = (Lua::new(), Lua::new());
    inner.load("kept = ('x'):rep(1 << 20)").exec()?;
    outer.gc_collect()?;
    let before = outer.used_memory()?;
    outer.create_userdata(Inner(inner))?;
    outer.gc_collect()?;
    assert!(outer.used_memory()?.abs_diff(before) < 4096);
    Ok(())
}
