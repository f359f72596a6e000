//! The bytes of a function inside a binary chunk. Any change here, or to the instructions, needs a new format version.

use std::rc::Rc;

use super::{
    Access, ArithOp, Check, CompareOp, ConstId, Constant, Count, Function, Local, LoopStep, NumKind, OperandKinds, Pc,
    Reg, Rk, Type, UnaryOp, Upvalue, UpvalueId, UpvalueSource,
};

/// Lists nest a little deeper than the compiler lets functions nest.
const MAX_DEPTH: u32 = 256;

pub(super) struct Reader<'a> {
    pub bytes: &'a [u8],
    depth: u32,
    /// How much more memory the functions and their lists may take; `None` once that has run out.
    pub room: Option<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, depth: 0, room: Some(usize::MAX) }
    }

    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.bytes.split_off(..count)
    }

    pub fn string(&mut self) -> Option<&'a [u8]> {
        let length = usize::decode(self)?;
        self.take(length)
    }
}

pub(super) trait Encode: Sized {
    fn encode(&self, out: &mut Vec<u8>);
    fn decode(reader: &mut Reader) -> Option<Self>;
}

/// A variant is its position in the list, then its fields.
macro_rules! encode_enum {
    ($type:ident { $($variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* }) => {
        const _: () = {
            use $crate::bytecode::encoding::{Encode, Reader};

            #[derive(Clone, Copy)]
            enum Tag { $($variant),* }

            impl Encode for $type {
                fn encode(&self, out: &mut Vec<u8>) {
                    match self {
                        $(Self::$variant $(($($item),*))? $({ $($field),* })? => {
                            out.push(Tag::$variant as u8);
                            $($($item.encode(out);)*)?
                            $($($field.encode(out);)*)?
                        })*
                    }
                }

                fn decode(reader: &mut Reader) -> Option<Self> {
                    Some(match [$(Tag::$variant),*].get(usize::from(u8::decode(reader)?))? {
                        $(Tag::$variant => {
                            $($(let $item = Encode::decode(reader)?;)*)?
                            $($(let $field = Encode::decode(reader)?;)*)?
                            Self::$variant $(($($item),*))? $({ $($field),* })?
                        })*
                    })
                }
            }
        };
    };
}
pub(super) use encode_enum;

macro_rules! encode_struct {
    ($type:ident { $($field:tt),* }) => {
        impl Encode for $type {
            fn encode(&self, out: &mut Vec<u8>) {
                $(self.$field.encode(out);)*
            }

            fn decode(reader: &mut Reader) -> Option<Self> {
                Some(Self { $($field: Encode::decode(reader)?),* })
            }
        }
    };
}

/// Seven bits to a byte, lowest first, with the top bit set on all but the last.
macro_rules! encode_varint {
    ($($type:ty),*) => {$(
        impl Encode for $type {
            fn encode(&self, out: &mut Vec<u8>) {
                let mut rest = *self;
                while rest >= 0x80 {
                    out.push(rest as u8 | 0x80);
                    rest >>= 7;
                }
                out.push(rest as u8);
            }

            fn decode(reader: &mut Reader) -> Option<Self> {
                let length = reader.bytes.iter().position(|&byte| byte < 0x80)? + 1;
                let mut groups = reader.take(length)?.iter().rev();
                groups.try_fold(0, |value: Self, byte| Some(value.checked_mul(0x80)? | Self::from(byte & 0x7f)))
            }
        }
    )*};
}

macro_rules! encode_little_endian {
    ($($type:ty),*) => {$(
        impl Encode for $type {
            fn encode(&self, out: &mut Vec<u8>) {
                out.extend(self.to_le_bytes());
            }

            fn decode(reader: &mut Reader) -> Option<Self> {
                reader.take(size_of::<Self>())?.try_into().ok().map(Self::from_le_bytes)
            }
        }
    )*};
}

encode_varint!(u32, u64, usize);
encode_little_endian!(u8, i64, f64);

encode_struct!(Function {
    first_line,
    last_line,
    params,
    is_vararg,
    frame_slots,
    source,
    code,
    lines,
    constants,
    locals,
    upvalues,
    functions
});
encode_struct!(Local { name, register, start, end, annotation, captured, reassigned });
encode_struct!(Upvalue { name, source, annotation });
encode_struct!(Reg { 0 });
encode_struct!(UpvalueId { 0 });
encode_struct!(Pc { 0 });

encode_enum!(Constant { Nil, Bool(value), Int(value), Float(value), Str(text), Data(records) });
encode_enum!(UpvalueSource { Local(reg), Upvalue(id) });
encode_enum!(Type { Any, Number(kind), Array(kind), Table, String, Closure, User(name) });
encode_enum!(Check { Number(kind), Array(kind), Table, String, Closure, User(name) });
encode_enum!(Rk { Reg(reg), Const(id) });
encode_enum!(Count { Fixed(count), Open });
encode_enum!(NumKind { Int, Float });
encode_enum!(OperandKinds { Unknown, Known(lhs, rhs) });
encode_enum!(ArithOp { Add, Sub, Mul, Mod, Pow, Div, FloorDiv, BitAnd, BitOr, BitXor, Shl, Shr });
encode_enum!(UnaryOp { Neg, BitNot, BitNotInt, Not, Len });
encode_enum!(CompareOp { Eq, Lt, Le });
encode_enum!(Access { Any, IntKey, Field, TableField, Array(kind), ArrayExact(kind) });
encode_enum!(LoopStep { Unknown, One, Positive });

impl Encode for ConstId {
    fn encode(&self, out: &mut Vec<u8>) {
        self.index().encode(out);
    }

    fn decode(reader: &mut Reader) -> Option<Self> {
        u32::decode(reader).map(Self)
    }
}

impl Encode for bool {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn decode(reader: &mut Reader) -> Option<Self> {
        u8::decode(reader)?.try_into().ok()
    }
}

impl Encode for Rc<[u8]> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.len().encode(out);
        out.extend_from_slice(self);
    }

    fn decode(reader: &mut Reader) -> Option<Self> {
        reader.string().map(Self::from)
    }
}

impl Encode for Rc<str> {
    fn encode(&self, out: &mut Vec<u8>) {
        Rc::<[u8]>::from(self.clone()).encode(out);
    }

    fn decode(reader: &mut Reader) -> Option<Self> {
        str::from_utf8(reader.string()?).ok().map(Self::from)
    }
}

impl Encode for Rc<Function> {
    fn encode(&self, out: &mut Vec<u8>) {
        Function::encode(self, out);
    }

    fn decode(reader: &mut Reader) -> Option<Self> {
        reader.room = reader.room?.checked_sub(size_of::<Function>());
        Function::decode(reader).map(Self::new)
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.is_some().encode(out);
        self.iter().for_each(|value| value.encode(out));
    }

    fn decode(reader: &mut Reader) -> Option<Self> {
        Some(if bool::decode(reader)? { Some(T::decode(reader)?) } else { None })
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.len().encode(out);
        self.iter().for_each(|item| item.encode(out));
    }

    fn decode(reader: &mut Reader) -> Option<Self> {
        reader.depth = Some(reader.depth + 1).filter(|&depth| depth <= MAX_DEPTH)?;
        // Each item takes a byte at least, so a false length cannot reserve much.
        let count = usize::decode(reader).filter(|&count| count <= reader.bytes.len())?;
        let mut items = Vec::new();
        let room = reader.room?.checked_sub(count * size_of::<T>());
        reader.room = room.filter(|_| items.try_reserve_exact(count).is_ok());
        reader.room?;
        for _ in 0..count {
            items.push(T::decode(reader)?);
        }
        reader.depth -= 1;
        Some(items)
    }
}
