//! Writing native functions: what they return, and checking their arguments in the reference's words.
//!
//! A native function reads its arguments in place (see `stack/native.rs`), pushes its results and says how many there
//! are. One that has to call Lua, or to wait for a collection, continues as a [`Task`](crate::Task).

use std::fmt::Display;

use crate::bytes::clip;
use crate::number::{self, Number};
use crate::{Event, HashPart, Raised, Str, Table, Tag, Thread, Value, Vm};

pub type NativeResult = Result<Return, Raised>;

/// How a native function ends.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Return(u32);

impl Return {
    pub const NOTHING: Self = Self(0);
    /// The VM's `next_step` says what follows.
    pub(crate) const DIVERTED: Self = Self(u32::MAX);

    /// The last `count` values of the frame are the results.
    #[inline(always)]
    pub const fn values(count: usize) -> Self {
        Self(count as u32)
    }

    #[inline(always)]
    pub(crate) fn count(self) -> Option<u32> {
        (self != Self::DIVERTED).then_some(self.0)
    }
}

impl Vm {
    /// Raises `bad argument #POSITION to 'NAME' (MESSAGE)`.
    #[cold]
    pub fn arg_error(&mut self, position: usize, message: impl Display) -> Raised {
        self.arg_error_bytes(position, message.to_string().as_bytes())
    }

    #[cold]
    pub fn arg_error_bytes(&mut self, position: usize, message: &[u8]) -> Raised {
        self.arg_error_numbered(position as i64, message)
    }

    /// C code may name an argument by any index, which the message repeats.
    #[cold]
    pub fn arg_error_numbered(&mut self, position: i64, message: &[u8]) -> Raised {
        let origin = self.frames(self.thread).next().and_then(|frame| frame.origin(self));
        let position = position - i64::from(origin.as_ref().is_some_and(|origin| origin.kind == "method"));
        let name = origin
            .map(|origin| origin.name)
            .or_else(|| self.global_name(self.callee().into()))
            .unwrap_or(b"?".to_vec());
        let text = match position {
            0 => [b"calling '", &*name, b"' on bad self"].concat(),
            _ => [format!("bad argument #{position} to '").as_bytes(), &name, b"' (", message, b")"].concat(),
        };
        self.error_at(1, &text)
    }

    /// The name under which a loaded module has a function: `print`, or `string.rep`.
    pub fn global_name(&mut self, function: Value) -> Option<Vec<u8>> {
        self.global_names(&[function]).pop()?
    }

    /// The same for several functions, in one search.
    pub fn global_names(&mut self, functions: &[Value]) -> Vec<Option<Vec<u8>>> {
        let mut names = vec![None; functions.len()];
        let bit_of = |value: Value| 1_u64 << (value.payload().wrapping_mul(HashPart::MULTIPLIER) >> 58);
        // A program may have thousands of fields in its modules, and this rules out most of them at once.
        let wanted_bits = functions.iter().fold(0, |bits, &function| bits | bit_of(function));
        let mut offer = |value: Value, name: &[&[u8]]| {
            for (known, _) in names.iter_mut().zip(functions).filter(|(_, function)| function.is_identical(value)) {
                known.get_or_insert_with(|| name.join(&b'.'));
            }
        };
        let Some(loaded) = self.registry().get_field(self, "_LOADED").as_table() else { return names };
        loaded.for_each_named(
            self,
            |_| true,
            |module_name, module| {
                offer(module, &[&module_name]);
                module.as_table().inspect(|module| {
                    module.for_each_named(
                        self,
                        |value| bit_of(value) & wanted_bits != 0,
                        |field, value| match &*module_name {
                            b"_G" => offer(value, &[&field]),
                            prefix => offer(value, &[prefix, &field]),
                        },
                    )
                });
            },
        );
        names
    }

    /// Raises `bad argument #POSITION to 'NAME' (EXPECTED expected, got TYPE)`.
    #[cold]
    pub fn type_error(&mut self, position: usize, expected: &str) -> Raised {
        self.arg_error_bytes(position, &self.describe_mismatch(self.try_arg(position), expected.as_bytes()))
    }

    #[cold]
    pub fn describe_mismatch(&self, actual: Option<Value>, expected: &[u8]) -> Vec<u8> {
        let actual = match actual {
            None => b"no value".to_vec(),
            Some(value) if let Some(name) = self.metamethod(value, Event::Name).as_str() => clip(&name).to_vec(),
            Some(value) if value.tag() == Tag::LightUserdata => b"light userdata".to_vec(),
            Some(value) => value.type_name().into(),
        };
        [expected, b" expected, got ", &actual].concat()
    }

    #[inline(always)]
    fn check<T>(
        &mut self,
        position: usize,
        expected: &str,
        extract: impl FnOnce(Value) -> Option<T>,
    ) -> Result<T, Raised> {
        extract(self.arg(position)).ok_or_else(|| self.type_error(position, expected))
    }

    #[inline(always)]
    pub fn check_any(&mut self, position: usize) -> Result<Value, Raised> {
        self.try_arg(position).ok_or_else(|| self.arg_error(position, "value expected"))
    }

    /// A table that is not a typed array.
    #[inline(always)]
    pub fn check_table(&mut self, position: usize) -> Result<Table, Raised> {
        self.check(position, "table", Value::as_table)
    }

    #[inline(always)]
    pub fn check_thread(&mut self, position: usize) -> Result<Thread, Raised> {
        self.check(position, "thread", Value::as_thread)
    }

    #[inline(always)]
    pub fn check_function(&mut self, position: usize) -> Result<Value, Raised> {
        self.check(position, "function", |value| value.is_function().then_some(value))
    }

    #[inline(always)]
    pub fn check_number(&mut self, position: usize) -> Result<Number, Raised> {
        self.check(position, "number", Value::to_number)
    }

    #[inline(always)]
    pub fn check_float(&mut self, position: usize) -> Result<f64, Raised> {
        self.check_number(position).map(Number::to_float)
    }

    #[inline(always)]
    pub fn check_int(&mut self, position: usize) -> Result<i64, Raised> {
        self.arg(position).as_int().map_or_else(|| self.convert_arg_to_int(position), Ok)
    }

    #[inline(never)]
    fn convert_arg_to_int(&mut self, position: usize) -> Result<i64, Raised> {
        self.check_number(position)?.to_int().ok_or_else(|| self.arg_error(position, number::ArithError::NoInteger))
    }

    /// A string, or a number, which becomes a string in its slot.
    #[inline(always)]
    pub fn check_str(&mut self, position: usize) -> Result<Str, Raised> {
        self.arg(position).as_str().map_or_else(|| self.convert_arg_to_str(position), Ok)
    }

    #[inline(never)]
    fn convert_arg_to_str(&mut self, position: usize) -> Result<Str, Raised> {
        let number = self.check(position, "string", Value::as_number)?;
        let string = self.number_to_string(number)?;
        self.set_arg(position, string);
        Ok(string)
    }

    /// `None` if the argument is nil or missing, and otherwise what `check` makes of it.
    #[inline(always)]
    pub fn optional<T>(
        &mut self,
        position: usize,
        check: impl FnOnce(&mut Self, usize) -> Result<T, Raised>,
    ) -> Result<Option<T>, Raised> {
        if self.arg(position).is_nil() { Ok(None) } else { check(self, position).map(Some) }
    }

    #[inline(always)]
    pub fn opt_int(&mut self, position: usize, default: i64) -> Result<i64, Raised> {
        Ok(self.optional(position, Self::check_int)?.unwrap_or(default))
    }

    pub fn number_to_string(&mut self, number: Number) -> Result<Str, Raised> {
        self.with_buffer(|vm, text| {
            number::write(number, text);
            vm.string(text)
        })
    }

    /// What `tostring` gives for a value that has no `__tostring`.
    pub fn plain_string(&mut self, value: Value) -> Result<Str, Raised> {
        use crate::View;
        match value.view() {
            View::Str(string) => Ok(string),
            View::Int(int) => self.string(itoa::Buffer::new().format(int).as_bytes()),
            View::Float(float) => self.number_to_string(Number::Float(float)),
            View::Nil => Ok(self.name("nil")),
            View::Bool(truth) => Ok(self.name(if truth { "true" } else { "false" })),
            _ => {
                let name = self.metamethod(value, Event::Name).as_str();
                let name = name.map_or(value.type_name().as_bytes(), |name| clip(name.bytes()));
                self.string(&[name, format!(": {:#010x}", value.payload()).as_bytes()].concat())
            }
        }
    }
}
