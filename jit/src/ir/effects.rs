//! What each operation reads and writes. Every pass asks here, and keeps no list of its own.

use std::ops::BitOr;

use super::Op;

/// A set of kinds of memory that never overlap. Fields and variables share their bits when there are many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Heaps(u64);

const FIRST_VARIABLE: u32 = 13;
const FIRST_FIELD: u32 = 26;

impl Heaps {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);
    pub const SHAPE: Self = Self(1);
    pub const METATABLE: Self = Self(1 << 1);
    /// Where a table's slots are, and how many.
    pub const SLOTS: Self = Self(1 << 2);
    /// Where the array part is, and its end.
    pub const ARRAY: Self = Self(1 << 3);
    pub const ELEMENTS: Self = Self(1 << 4);
    /// The hash part and all that is in it.
    pub const HASH: Self = Self(1 << 5);
    /// Where a typed array's elements are, and how many.
    pub const TYPED_ARRAY: Self = Self(1 << 6);
    pub const INTS: Self = Self(1 << 7);
    pub const FLOATS: Self = Self(1 << 8);
    /// The slots of the stack that no variable owns.
    pub const STACK: Self = Self(1 << 9);
    /// Where a string's bytes are, which only a call can change.
    pub const STRING_BYTES: Self = Self(1 << 10);
    /// The metatables that whole types share, which only a call can change.
    pub const TYPE_METATABLES: Self = Self(1 << 11);
    /// The VM's caches, which any helper may change.
    pub const CACHES: Self = Self(1 << 12);
    pub const VARIABLES: Self = Self((1 << FIRST_FIELD) - (1 << FIRST_VARIABLE));
    pub const FIELDS: Self = Self(u64::MAX << FIRST_FIELD);
    /// All that a store with any key may change.
    pub const TABLES: Self = Self(Self::FIELDS.0 | ((1 << 9) - 1));

    /// The values of the `number`th field name of a function.
    pub const fn field(number: usize) -> Self {
        Self(1 << (FIRST_FIELD as usize + number % (64 - FIRST_FIELD as usize)))
    }

    pub const fn variable(number: usize) -> Self {
        Self(1 << (FIRST_VARIABLE as usize + number % (FIRST_FIELD - FIRST_VARIABLE) as usize))
    }

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn name(self) -> &'static str {
        const NAMES: [&str; FIRST_VARIABLE as usize] = [
            "shape",
            "metatable",
            "slots",
            "array",
            "element",
            "hash",
            "typed_array",
            "integer",
            "number",
            "stack",
            "bytes",
            "type_metatable",
            "cache",
        ];
        match self.0.trailing_zeros() {
            64 => "fixed",
            FIRST_FIELD.. => "field",
            FIRST_VARIABLE.. => "variable",
            bit => NAMES[bit as usize],
        }
    }
}

impl BitOr for Heaps {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.with(other)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub reads: Heaps,
    pub writes: Heaps,
    /// It must run even if nothing uses its result.
    pub is_required: bool,
    /// Running it again, with the same operands and the same memory, gives the same and does nothing more.
    pub is_repeatable: bool,
}

impl Effects {
    pub const PURE: Self = Self::reads(Heaps::NONE);
    /// Its result is new each time, or depends on where it stands.
    pub const UNIQUE: Self = Self { is_repeatable: false, ..Self::PURE };
    pub const REQUIRED: Self = Self::writes(Heaps::NONE);

    pub const fn reads(reads: Heaps) -> Self {
        Self { reads, writes: Heaps::NONE, is_required: false, is_repeatable: true }
    }

    pub const fn writes(writes: Heaps) -> Self {
        Self { reads: writes, writes, is_required: true, is_repeatable: false }
    }
}

impl Op {
    pub const fn effects(self) -> Effects {
        match self {
            // Lua integers wrap, so arithmetic needs no overflow exit.
            Self::Int(_)
            | Self::Float(_)
            | Self::IntToFloat
            | Self::FloatToInt
            | Self::WholeToInt
            | Self::NumberToFloat
            | Self::Cast(_)
            | Self::Select(_) => Effects::PURE,
            Self::Param(_) | Self::Entry(_) | Self::Address(_) | Self::Allocate(_) | Self::ResultTag | Self::Nop => {
                Effects::UNIQUE
            }
            Self::Load(place) if place.heap.overlaps(Heaps::CACHES) => Effects::UNIQUE,
            Self::Load(place) => Effects::reads(place.heap),
            Self::Store(place) => Effects::writes(place.heap),
            Self::Guard(..) => Effects { is_required: true, ..Effects::PURE },
            Self::Length => Effects::reads(Heaps::ELEMENTS),
            Self::MetatableAllows(_) => Effects::reads(Heaps::METATABLE.with(Heaps::HASH)),
            Self::FindNode { .. } => Effects::reads(Heaps::HASH),
            Self::SetElement { .. } => Effects::writes(Heaps::ARRAY.with(Heaps::ELEMENTS).with(Heaps::HASH)),
            // A poll that must run a finalizer, or that has cleared a weak table which the frame holds, leaves compiled code.
            Self::Poll | Self::CopyVarargs { .. } | Self::PadOut { .. } => Effects::writes(Heaps::STACK),
            Self::Vector(_) => Effects::writes(Heaps::INTS.with(Heaps::FLOATS).with(Heaps::ELEMENTS)),
            Self::Helper(helper) => helper.effects(),
            Self::Call(..) => Effects::writes(Heaps::ALL),
            Self::Retain(_)
            | Self::Release(_)
            | Self::DebugStr(_)
            | Self::Jump(_)
            | Self::Branch(..)
            | Self::Exit(_)
            | Self::Return { .. }
            | Self::TailCall(_) => Effects::REQUIRED,
        }
    }
}
