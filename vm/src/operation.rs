//! Lua's operations on any values, metamethods included. Both tiers and the library get their results here.
//!
//! An operation never runs Lua. Where a metamethod applies, its outcome is the call that the caller must make.

use crate::bytecode::{ArithOp, Check, CompareOp, NumKind, Type};
use crate::concat::is_text;
use crate::error::Fault;
use crate::number::{self, ArithError, Number};
use crate::table::KeyKind;
use crate::{Event, Flag, Inherited, Proto, Raised, Str, Table, Tag, Value, View, Vm};

const MAX_INDEX_CHAIN: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Index,
    SetIndex,
    Arith(ArithOp),
    Neg,
    BitNot,
    Len,
    Concat,
    Compare(CompareOp),
}

impl Operation {
    pub const fn operands(self) -> usize {
        match self {
            Self::Neg | Self::BitNot | Self::Len => 1,
            Self::SetIndex => 3,
            Self::Index | Self::Arith(_) | Self::Concat | Self::Compare(_) => 2,
        }
    }

    /// The arguments that a metamethod gets. A unary operator passes its operand twice.
    pub const fn handler_args(self) -> usize {
        if matches!(self, Self::SetIndex) { 3 } else { 2 }
    }

    pub fn event(self) -> Event {
        match self {
            Self::Index => Event::Index,
            Self::SetIndex => Event::NewIndex,
            Self::Arith(op) => op.into(),
            Self::Neg => Event::Neg,
            Self::BitNot => Event::BitNot,
            Self::Len => Event::Len,
            Self::Concat => Event::Concat,
            Self::Compare(CompareOp::Eq) => Event::Eq,
            Self::Compare(CompareOp::Lt) => Event::Lt,
            Self::Compare(CompareOp::Le) => Event::Le,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Done(Value),
    /// Call `handler` with the operands, the first replaced by `receiver`.
    Call {
        handler: Value,
        receiver: Value,
    },
}

impl Vm {
    /// A unary operation has its operand in the first two places.
    #[inline(always)]
    pub(crate) fn operate(&mut self, operation: Operation, [a, b, c]: [Value; 3]) -> Result<Outcome, Fault> {
        let done = |value: Value| Ok(Outcome::Done(value));
        match (operation, a.view()) {
            (Operation::Index, _) => self.index(a, b),
            (Operation::SetIndex, _) => self.set_index(a, b, c, KeyKind::Computed),
            (Operation::Arith(op), _) => self.arith(op, a, b),
            (Operation::Compare(op), _) => self.compare(op, a, b),
            (Operation::Concat, _) if is_text(a) && is_text(b) => done(self.concat(&[a, b])?.into()),
            (Operation::Neg, View::Int(int)) => done(int.wrapping_neg().into()),
            (Operation::Neg, View::Float(float)) => done((-float).into()),
            (Operation::BitNot, _) if let Some(int) = a.as_number().and_then(Number::to_int) => done((!int).into()),
            (Operation::Len, View::Str(string)) => done((string.len() as i64).into()),
            (Operation::Len, View::Array(array)) => done(array.length().into()),
            (Operation::Len, View::Table(table)) if self.metamethod(a, Event::Len).is_nil() => {
                done(table.length().into())
            }
            _ => self.fall_back(operation, a, b),
        }
    }

    /// Does an operation for a native function, unless it takes a call: then see [`Task::operate`](crate::Task::operate).
    #[inline(always)]
    pub fn try_operate(&mut self, operation: Operation, operands: &[Value]) -> Result<Option<Value>, Raised> {
        match self.operate(operation, pad_operands(operands)) {
            Ok(Outcome::Done(value)) => Ok(Some(value)),
            Ok(Outcome::Call { .. }) => Ok(None),
            Err(fault) => Err(self.raise_fault(fault, None)),
        }
    }

    #[inline]
    pub(crate) fn index(&mut self, receiver: Value, key: Value) -> Result<Outcome, Fault> {
        let Some(table) = receiver.as_table() else { return self.follow_index(receiver, key) };
        let value = table.get(self, key);
        match key.as_str() {
            _ if !value.is_nil() || table.metatable().is_none() => Ok(Outcome::Done(value)),
            Some(name) => self.index_inherited(table, name),
            None => self.follow_index(receiver, key),
        }
    }

    /// Indexes a table that has a metatable, and no value of its own for `key`.
    #[inline(always)]
    pub(crate) fn index_as(&mut self, inherited: Inherited, table: Table, key: Str) -> Result<Outcome, Fault> {
        match inherited {
            Inherited::Value(value) => Ok(Outcome::Done(value)),
            Inherited::Call { handler, receiver } => {
                Ok(Outcome::Call { handler, receiver: receiver.unwrap_or(table).into() })
            }
            Inherited::From(holder) => self.follow_index(holder.into(), key.into()),
            Inherited::Unknown => self.follow_index(table.into(), key.into()),
        }
    }

    /// The same for a key that may have been computed.
    #[inline(always)]
    fn index_inherited(&mut self, table: Table, key: Str) -> Result<Outcome, Fault> {
        match self.known_inherited(table.shape(), key) {
            Some(&inherited) => self.index_as(inherited, table, key),
            None => {
                let outcome = self.follow_index(table.into(), key.into())?;
                // Methods are few and stay as they are, whatever else a computed key may name.
                if matches!(outcome, Outcome::Done(found) if found.is_function())
                    && table.metatable().is_some_and(|metatable| metatable.has(Flag::Watched))
                {
                    self.inherited(table.shape(), key);
                }
                Ok(outcome)
            }
        }
    }

    #[inline(never)]
    fn follow_index(&self, mut receiver: Value, key: Value) -> Result<Outcome, Fault> {
        for step in 0..MAX_INDEX_CHAIN {
            let handler = match receiver.view() {
                View::Table(table) => {
                    let value = table.get(self, key);
                    let metatable = table.metatable().filter(|_| value.is_nil());
                    match metatable.map(|metatable| metatable.get_str(self, self.event_name(Event::Index))) {
                        Some(handler) if !handler.is_nil() => handler,
                        _ => return Ok(Outcome::Done(value)),
                    }
                }
                View::Array(array) => return Ok(Outcome::Done(array.get(key)?)),
                _ => self.index_handler(receiver, Event::Index, step)?,
            };
            if handler.is_function() {
                return Ok(Outcome::Call { handler, receiver });
            }
            receiver = handler;
        }
        Err(Fault::message("'__index' chain too long; possible loop"))
    }

    #[inline]
    pub(crate) fn set_index(
        &mut self,
        receiver: Value,
        key: Value,
        value: Value,
        kind: KeyKind,
    ) -> Result<Outcome, Fault> {
        match self.find_store_target(receiver, key)? {
            Outcome::Done(target) => self.store(target, key, value, kind).map(|()| Outcome::Done(Value::NIL)),
            call => Ok(call),
        }
    }

    /// Stores in a table or a typed array, without metamethods.
    #[inline]
    pub(crate) fn store(&mut self, target: Value, key: Value, value: Value, kind: KeyKind) -> Result<(), Fault> {
        match (target.view(), key.as_str()) {
            (View::Table(table), Some(key)) if key.is_short() => table.set_short(self, key, value, kind)?,
            (View::Table(table), _) => table.try_set(self, key, value)?,
            (View::Array(array), _) => array.set(self, key, value)?,
            _ => unreachable!("nothing else takes a store"),
        }
        Ok(())
    }

    /// Follows `__newindex` to the table or array that takes a store, or to a function.
    #[inline]
    pub(crate) fn find_store_target(&self, mut receiver: Value, key: Value) -> Result<Outcome, Fault> {
        for step in 0..MAX_INDEX_CHAIN {
            let handler = match receiver.view() {
                View::Table(table) => match self.metamethod(receiver, Event::NewIndex) {
                    handler if !handler.is_nil() && table.get(self, key).is_nil() => handler,
                    _ => return Ok(Outcome::Done(receiver)),
                },
                View::Array(_) => return Ok(Outcome::Done(receiver)),
                _ => self.index_handler(receiver, Event::NewIndex, step)?,
            };
            if handler.is_function() {
                return Ok(Outcome::Call { handler, receiver });
            }
            receiver = handler;
        }
        Err(Fault::message("'__newindex' chain too long; possible loop"))
    }

    fn index_handler(&self, value: Value, event: Event, step: usize) -> Result<Value, Fault> {
        let handler = self.metamethod(value, event);
        if handler.is_nil() {
            Err(Fault::Type { action: "index", value, operand: (step == 0).then_some(0) })
        } else {
            Ok(handler)
        }
    }

    #[inline]
    fn arith(&mut self, op: ArithOp, a: Value, b: Value) -> Result<Outcome, Fault> {
        match a.as_number().zip(b.as_number()).map(|(a, b)| number::arith(op, a, b)) {
            Some(Ok(result)) => Ok(Outcome::Done(result.into())),
            None | Some(Err(ArithError::NoInteger)) => self.fall_back(Operation::Arith(op), a, b),
            Some(Err(error)) => Err(Fault::message(error)),
        }
    }

    #[inline]
    fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Result<Outcome, Fault> {
        if op == CompareOp::Eq {
            let is_table = |value: Value| matches!(value.tag(), Tag::Table | Tag::IntArray | Tag::FloatArray);
            let comparable = (is_table(a) && is_table(b)) || (a.tag() == Tag::Userdata && b.tag() == Tag::Userdata);
            let call = (comparable && a != b).then(|| self.find_handler(Event::Eq, a, b)).flatten();
            return Ok(call.unwrap_or(Outcome::Done((a == b).into())));
        }
        let order = match (a.as_number().zip(b.as_number()), a.as_str().zip(b.as_str())) {
            (Some((a, b)), _) => number::compare(a, b),
            (_, Some((a, b))) => Some(a.cmp(&b)),
            _ => return self.fall_back(Operation::Compare(op), a, b),
        };
        Ok(Outcome::Done(order.is_some_and(|order| op.holds(order)).into()))
    }

    fn find_handler(&self, event: Event, a: Value, b: Value) -> Option<Outcome> {
        let handler =
            [a, b].into_iter().map(|operand| self.metamethod(operand, event)).find(|handler| !handler.is_nil())?;
        Some(Outcome::Call { handler, receiver: a })
    }

    /// The handler and the receiver with which [`Vm::operate`] would end in a call, in the usual cases of a table or a
    /// userdata. Unlike `operate`, this changes nothing. `event` is that of the operation.
    #[inline(always)]
    pub(crate) fn pending_call(
        &self,
        operation: Operation,
        event: Event,
        a: Value,
        b: Value,
    ) -> Option<(Value, Value)> {
        let is_object = |value: Value| matches!(value.tag(), Tag::Table | Tag::Userdata);
        let owner = match operation {
            Operation::Index | Operation::SetIndex if let Some(table) = a.as_table() => {
                table.get(self, b).is_nil().then_some(a)?
            }
            Operation::Compare(CompareOp::Eq) if a.tag() != b.tag() || a.payload() == b.payload() => return None,
            _ if is_object(a) => a,
            Operation::Index | Operation::SetIndex => return None,
            _ => (is_object(b) && self.metamethod(a, event).is_nil()).then_some(b)?,
        };
        match self.events_of(owner)?.get_str(self, self.event_name(event)) {
            handler if handler.is_function() => Some((handler, a)),
            class if operation == Operation::Index && !class.is_nil() => match self.follow_index(class, b) {
                Ok(Outcome::Call { handler, receiver }) => Some((handler, receiver)),
                _ => None,
            },
            _ => None,
        }
    }

    /// The metamethod for operands that an operator does not take as they are, or the one to blame.
    #[inline(never)]
    fn fall_back(&self, operation: Operation, a: Value, b: Value) -> Result<Outcome, Fault> {
        if let Some(call) = self.find_handler(operation.event(), a, b) {
            return Ok(call);
        }
        if operation == Operation::Compare(CompareOp::Le) && self.find_handler(Event::Lt, b, a).is_some() {
            return Ok(Outcome::Call { handler: self.builtins().not_greater.into(), receiver: a });
        }
        let blame = |action, first_is_fine: bool| {
            let operand = usize::from(first_is_fine);
            Fault::Type { action, value: [a, b][operand], operand: Some(operand) }
        };
        let bitwise = operation == Operation::BitNot || matches!(operation, Operation::Arith(op) if op.is_bitwise());
        Err(match (operation, a.as_number(), b.as_number()) {
            (Operation::Compare(_), ..) => Fault::Order(a, b),
            (Operation::Concat, ..) => blame("concatenate", is_text(a)),
            (Operation::Len, ..) => blame("get length of", false),
            (_, Some(first), Some(_)) => Fault::NoInteger { operand: first.to_int().is_some().into() },
            (_, first, _) if bitwise => blame("perform bitwise operation on", first.is_some()),
            (_, first, _) => blame("perform arithmetic on", first.is_some()),
        })
    }

    /// Whether `value` has a type without conversion.
    pub fn has_type(&mut self, value: Value, annotation: &Type) -> bool {
        match *annotation {
            Type::Any => true,
            Type::Number(kind) => value.tag() == Tag::of_number(kind),
            Type::Array(kind) => value.tag() == Tag::of_array(kind),
            Type::Table => value.tag() == Tag::Table,
            Type::String => value.is_nil() || value.tag() == Tag::Str,
            Type::Closure => value.is_nil() || value.is_function(),
            Type::User(ref name) => self.string(name.as_bytes()).is_ok_and(|name| self.has_user_type(value, name)),
        }
    }

    pub fn has_user_type(&self, value: Value, name: Str) -> bool {
        let has_own_metatable = matches!(value.tag(), Tag::Table | Tag::Userdata | Tag::IntArray | Tag::FloatArray);
        let metatable = self.registry().get_str(self, name).as_table();
        value.is_nil() || (has_own_metatable && metatable.is_some_and(|metatable| self.has_metatable(value, metatable)))
    }

    /// The value that an annotated variable holds when it is given `value`.
    pub(crate) fn convert(&self, value: Value, check: Check, proto: Proto) -> Result<Value, Fault> {
        let converted = match check {
            Check::Number(NumKind::Int) => value.as_number().and_then(Number::to_int).map(Value::from),
            Check::Number(NumKind::Float) => value.as_number().map(|number| number.to_float().into()),
            Check::User(name) => {
                let name = proto.string_constant(name);
                let mismatch = || Fault::message(format_args!("type mismatch: expected {}", name.escape_ascii()));
                return self.has_user_type(value, name).then_some(value).ok_or_else(mismatch);
            }
            _ => check.tags().contains(value.tag()).then_some(value),
        };
        converted.ok_or_else(|| Fault::message(format_args!("{} expected", check.type_name())))
    }
}

impl Check {
    /// The tags that a checked value may have.
    pub fn tags(self) -> crate::TagSet {
        let set = crate::TagSet::of;
        match self {
            Self::Number(kind) => set(Tag::of_number(kind)),
            Self::Array(kind) => set(Tag::of_array(kind)),
            Self::Table => set(Tag::Table),
            Self::String => set(Tag::Nil).with(Tag::Str),
            Self::Closure => set(Tag::Nil).with(Tag::Closure).with(Tag::Native),
            Self::User(_) => {
                set(Tag::Nil).with(Tag::Table).with(Tag::Userdata).with(Tag::IntArray).with(Tag::FloatArray)
            }
        }
    }

    pub(crate) fn type_name(self) -> &'static str {
        match self {
            Self::Number(NumKind::Int) => "integer",
            Self::Number(NumKind::Float) => "number",
            Self::Array(NumKind::Int) => "integer[]",
            Self::Array(NumKind::Float) => "number[]",
            Self::Table => "table",
            Self::String => "string",
            Self::Closure => "closure",
            Self::User(_) => "user type",
        }
    }
}

impl CompareOp {
    #[inline(always)]
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
        }
    }
}

#[inline(always)]
pub(crate) fn pad_operands(operands: &[Value]) -> [Value; 3] {
    std::array::from_fn(|index| *operands.get(index).unwrap_or(&operands[0]))
}
