//! Rust values that Lua code holds and calls methods on.

use std::any::{TypeId, type_name};
use std::cell::{Ref, RefCell, RefMut};
use std::marker::PhantomData;
use std::rc::Rc;

use mihir_vm::{NativeFn, NativeResult, Value as RawValue, Vm};

use crate::convert::Direct;
use crate::value::Handle;
use crate::{Error, FromLua, FromLuaMulti, Function, IntoLua, IntoLuaMulti, Lua, Result, Table, Value};

/// A type whose values can be given to Lua. One is dropped once neither Lua nor a [`UserDataRef`] has it.
///
/// ```
/// # use mihir_embed::{Lua, Methods, UserData};
/// struct Counter(i64);
///
/// impl UserData for Counter {
///     fn add_methods(methods: &mut Methods<Self>) {
///         methods.add_method_mut("add", |_, this, amount: i64| {
///             this.0 += amount;
///             Ok(())
///         });
///         methods.add_field_method_get("total", |_, this| Ok(this.0));
///         methods.add_meta_method("__tostring", |_, this, ()| Ok(format!("counter at {}", this.0)));
///     }
/// }
///
/// let lua = Lua::new();
/// lua.globals().set("counter", Counter(1))?;
/// let seen: (i64, String) = lua.load("counter:add(2); return counter.total, tostring(counter)").eval()?;
/// assert_eq!(seen, (3, "counter at 3".into()));
/// # Ok::<(), mihir_embed::Error>(())
/// ```
pub trait UserData: Sized + 'static {
    /// Runs once for each state.
    fn add_methods(_methods: &mut Methods<Self>) {}
}

/// The name of a type without its module.
fn short_name<T>() -> &'static str {
    let name = type_name::<T>();
    let path = name.split('<').next().unwrap_or(name);
    &name[path.rfind("::").map_or(0, |separator| separator + 2)..]
}

/// A userdata of any type.
#[derive(Clone, Debug, PartialEq)]
pub struct AnyUserData(pub(crate) Handle);

impl AnyUserData {
    pub fn downcast<T: UserData>(&self) -> Result<UserDataRef<T>> {
        let value = self.0.attempt(|_, userdata| Ok(UserDataRef::from_raw(Direct(userdata))))?;
        value.ok_or_else(|| Error::Conversion { expected: short_name::<T>(), found: "userdata" })
    }
}

/// The Rust value of a userdata, as an argument or a result.
pub struct UserDataRef<T>(Rc<RefCell<T>>);

impl<T> UserDataRef<T> {
    /// Fails while a method that changes the value is running.
    #[inline]
    pub fn borrow(&self) -> Result<Ref<'_, T>> {
        self.0.try_borrow().map_err(|_| Error::Borrowed)
    }

    /// Fails while any method of the value is running.
    #[inline]
    pub fn borrow_mut(&self) -> Result<RefMut<'_, T>> {
        self.0.try_borrow_mut().map_err(|_| Error::Borrowed)
    }
}

impl<T> Clone for UserDataRef<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: UserData> FromLua for UserDataRef<T> {
    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        if let Value::UserData(userdata) = value { userdata.downcast() } else { Err(value.mismatch(short_name::<T>())) }
    }

    #[inline(always)]
    fn from_raw(Direct(raw): Direct<RawValue>) -> Option<Self> {
        raw.as_userdata()?.downcast::<Self>().cloned()
    }
}

impl<T: UserData> IntoLua for T {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_userdata(self).map(Value::UserData)
    }
}

impl Lua {
    pub fn create_userdata<T: UserData>(&self, value: T) -> Result<AnyUserData> {
        let (metatables, kind) = (&self.runtime.metatables, TypeId::of::<T>());
        if !metatables.borrow().contains_key(&kind) {
            let Table(metatable) = Methods::<T>::metatable(self)?;
            metatables.borrow_mut().insert(kind, metatable.anchor);
        }
        let handle = self.create(|vm| {
            let userdata = vm.new_rust_userdata(UserDataRef(Rc::new(RefCell::new(value))), 0)?;
            let metatable = metatables.borrow()[&kind].get(vm).and_then(RawValue::as_table);
            vm.set_metatable(userdata.into(), metatable);
            Ok(userdata)
        });
        handle.map(AnyUserData)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Method,
    Metamethod,
    Getter,
    Setter,
}

/// Collects the methods, metamethods and fields of a [`UserData`] type.
pub struct Methods<T> {
    lua: Lua,
    members: Vec<(Role, String, Result<Function>)>,
    kind: PhantomData<T>,
}

impl<T: UserData> Methods<T> {
    /// A method, called as `object:name(...)`.
    pub fn add_method<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: &str,
        method: impl Fn(&Lua, &T, A) -> Result<R> + 'static,
    ) {
        self.add_reader(Role::Method, name, method);
    }

    pub fn add_method_mut<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: &str,
        method: impl Fn(&Lua, &mut T, A) -> Result<R> + 'static,
    ) {
        self.add_writer(Role::Method, name, method);
    }

    /// A function that gets no object, called as `object.name(...)`.
    pub fn add_function<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: &str,
        function: impl Fn(&Lua, A) -> Result<R> + 'static,
    ) {
        self.add(Role::Method, name, function);
    }

    /// A metamethod whose first operand is the object. `__index` and `__newindex` get the keys that no member has.
    pub fn add_meta_method<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: &str,
        method: impl Fn(&Lua, &T, A) -> Result<R> + 'static,
    ) {
        self.add_reader(Role::Metamethod, name, method);
    }

    pub fn add_meta_method_mut<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: &str,
        method: impl Fn(&Lua, &mut T, A) -> Result<R> + 'static,
    ) {
        self.add_writer(Role::Metamethod, name, method);
    }

    /// A metamethod such as `__add`, for which the object may be either operand.
    pub fn add_meta_function<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: &str,
        function: impl Fn(&Lua, A) -> Result<R> + 'static,
    ) {
        self.add(Role::Metamethod, name, function);
    }

    pub fn add_field_method_get<R: IntoLua>(&mut self, name: &str, get: impl Fn(&Lua, &T) -> Result<R> + 'static) {
        self.add_reader(Role::Getter, name, move |lua, this, ()| get(lua, this));
    }

    pub fn add_field_method_set<A: FromLua>(
        &mut self,
        name: &str,
        set: impl Fn(&Lua, &mut T, A) -> Result<()> + 'static,
    ) {
        self.add_writer(Role::Setter, name, set);
    }

    fn add_reader<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        role: Role,
        name: &str,
        method: impl Fn(&Lua, &T, A) -> Result<R> + 'static,
    ) {
        self.add(role, name, move |lua, (this, args): (UserDataRef<T>, A)| method(lua, &*this.borrow()?, args));
    }

    fn add_writer<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        role: Role,
        name: &str,
        method: impl Fn(&Lua, &mut T, A) -> Result<R> + 'static,
    ) {
        self.add(role, name, move |lua, (this, args): (UserDataRef<T>, A)| method(lua, &mut *this.borrow_mut()?, args));
    }

    fn add<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        role: Role,
        name: &str,
        function: impl Fn(&Lua, A) -> Result<R> + 'static,
    ) {
        self.members.push((role, name.to_owned(), self.lua.create_function(function)));
    }

    fn metatable(lua: &Lua) -> Result<Table> {
        let mut this = Self { lua: lua.share(), members: Vec::new(), kind: PhantomData };
        T::add_methods(&mut this);
        let (metatable, methods) = (this.table_of(Role::Metamethod)?, this.table_of(Role::Method)?);
        if this.has(Role::Getter) || metatable.contains_key("__index")? {
            dispatch(&metatable, "__index", index, [&this.table_of(Role::Getter)?, &methods])?;
        } else {
            metatable.set("__index", methods)?;
        }
        if this.has(Role::Setter) {
            dispatch(&metatable, "__newindex", assign, [&this.table_of(Role::Setter)?])?;
        }
        metatable.set("__name", short_name::<T>())?;
        metatable.set("__metatable", false)?;
        Ok(metatable)
    }

    fn has(&self, role: Role) -> bool {
        self.members.iter().any(|member| member.0 == role)
    }

    fn table_of(&self, role: Role) -> Result<Table> {
        let (table, mut members) = (self.lua.create_table()?, self.members.iter().filter(|member| member.0 == role));
        members.try_for_each(|(_, name, function)| table.set(name.as_str(), function.clone()?))?;
        Ok(table)
    }
}

/// Replaces a metamethod with `function`, whose upvalues are the old metamethod and then the tables.
fn dispatch<const N: usize>(metatable: &Table, event: &str, function: NativeFn, tables: [&Table; N]) -> Result<()> {
    let (lua, scratch) = (&metatable.0.lua, metatable.0.lua.scratch()?);
    lua.push(metatable.get::<Value>(event)?)?;
    tables.into_iter().try_for_each(|table| lua.push(table))?;
    let closure = lua.create(|vm| {
        let upvalues = vm.args()[scratch.first() - 1..].to_vec();
        Ok(vm.new_closure(function, &upvalues))
    })?;
    metatable.set(event, Function(closure))
}

/// What the table in an upvalue has for the key, which is the second argument.
fn member(vm: &Vm, upvalue: usize) -> Option<RawValue> {
    Some(vm.upvalue(upvalue).get().as_table()?.get(vm, vm.arg(2))).filter(|member| !member.is_nil())
}

fn fallback(vm: &Vm) -> Option<RawValue> {
    Some(vm.upvalue(0).get()).filter(|handler| !handler.is_nil())
}

fn index(vm: &mut Vm) -> NativeResult {
    if let Some(method) = member(vm, 2) {
        return vm.ret(method);
    }
    let Some(handler) = member(vm, 1).or_else(|| fallback(vm)) else { return vm.ret(RawValue::NIL) };
    vm.insert_arg(1, handler);
    vm.tail_call()
}

fn assign(vm: &mut Vm) -> NativeResult {
    vm.set_arg_count(3);
    if let Some(setter) = member(vm, 1) {
        vm.set_arg(2, vm.arg(1));
        vm.set_arg(1, setter);
    } else if let Some(handler) = fallback(vm) {
        vm.insert_arg(1, handler);
    } else {
        let key = vm.plain_string(vm.arg(2))?;
        return Err(vm.error_at(1, &[b"attempt to set unknown field '", &*key, b"'"].concat()));
    }
    vm.tail_call()
}
