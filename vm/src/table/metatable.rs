//! Getting and setting metatables, and choosing which ones shapes name.

use super::{Family, Flag, Meta, Table, USES_SHIFT};
use crate::bytecode::ArithOp;
use crate::heap::Weakness;
use crate::{Raised, Str, Tag, Value, View, Vm};

/// Tables of one shape that become shared metatables on first use. Programs have few classes, so beyond this a table
/// is taken for one object's own, or for a scope in a chain of them, until it has been used often enough to repay watching.
const EAGER_PROMOTIONS: u8 = 100;
const USES_UNTIL_PROMOTION: u16 = u16::MAX >> USES_SHIFT;

macro_rules! events {
    ($($event:ident $name:literal)*) => {
        /// A key that the VM looks up in metatables.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Event { $($event),* }

        impl Event {
            pub(crate) const NAMES: &[&str] = &[$($name),*];
        }
    };
}

events! {
    Index "__index" NewIndex "__newindex" Call "__call" Len "__len" Concat "__concat" Close "__close"
    Eq "__eq" Lt "__lt" Le "__le" Neg "__unm" BitNot "__bnot"
    Add "__add" Sub "__sub" Mul "__mul" Mod "__mod" Pow "__pow" Div "__div" FloorDiv "__idiv"
    BitAnd "__band" BitOr "__bor" BitXor "__bxor" Shl "__shl" Shr "__shr"
    Gc "__gc" Mode "__mode" Name "__name" Metatable "__metatable" Pairs "__pairs" ToString "__tostring"
}

impl From<ArithOp> for Event {
    fn from(op: ArithOp) -> Self {
        match op {
            ArithOp::Add => Self::Add,
            ArithOp::Sub => Self::Sub,
            ArithOp::Mul => Self::Mul,
            ArithOp::Mod => Self::Mod,
            ArithOp::Pow => Self::Pow,
            ArithOp::Div => Self::Div,
            ArithOp::FloorDiv => Self::FloorDiv,
            ArithOp::BitAnd => Self::BitAnd,
            ArithOp::BitOr => Self::BitOr,
            ArithOp::BitXor => Self::BitXor,
            ArithOp::Shl => Self::Shl,
            ArithOp::Shr => Self::Shr,
        }
    }
}

impl Table {
    /// The table to look events up in. It may be a template, so a program must get it from [`Vm::get_metatable`].
    #[inline(always)]
    pub fn metatable(self) -> Option<Self> {
        self.data().metatable.get()
    }

    fn uses_as_metatable(self) -> u16 {
        self.data().flags.get() >> USES_SHIFT
    }

    /// Sets a flag, and returns whether it was set already.
    fn replace_flag(self, flag: Flag) -> bool {
        let was_set = self.has(flag);
        self.set_flag(flag, true);
        was_set
    }
}

impl Vm {
    #[inline(always)]
    pub fn event_name(&self, event: Event) -> Str {
        self.event_names[event as usize]
    }

    #[inline(always)]
    pub(crate) fn events_of(&self, value: Value) -> Option<Table> {
        if let Some(table) = value.as_table() {
            return table.metatable();
        }
        match value.view() {
            View::Userdata(userdata) => userdata.metatable(),
            View::Array(array) => array.metatable(),
            _ => self.type_metatable(value.tag()),
        }
    }

    /// The metatable that all values of a type share.
    #[inline]
    pub fn type_metatable(&self, tag: Tag) -> Option<Table> {
        self.type_metatables[tag as usize]
    }

    /// The field of the metatable of `value` for an event, or nil.
    #[inline]
    pub fn metamethod(&self, value: Value, event: Event) -> Value {
        let Some(metatable) = self.events_of(value) else { return Value::NIL };
        metatable.get_str(self, self.event_name(event))
    }

    /// Whether `metatable` is the real metatable of `value`.
    pub fn has_metatable(&self, value: Value, metatable: Table) -> bool {
        self.events_of(value) == Some(metatable)
    }

    /// The real metatable, whatever `__metatable` says.
    pub fn get_metatable(&mut self, value: Value) -> Result<Option<Table>, Raised> {
        let template = match self.events_of(value) {
            Some(metatable) if metatable.has(Flag::Template) => metatable,
            other => return Ok(other),
        };
        let metatable = self.new_index_metatable(template.slot(0))?;
        // Sharing it would give the object a shape of its own.
        self.attach(value.as_table().expect("only tables have templates"), Some(metatable), Meta::PerObject);
        Ok(Some(metatable))
    }

    /// Sets the real metatable, whatever `__metatable` says.
    pub fn set_metatable(&mut self, value: Value, metatable: Option<Table>) {
        let was_finalizable = match value.view() {
            View::Table(table) => {
                let meta = metatable.map_or(Meta::None, |metatable| self.meta_for(table, metatable));
                self.attach(table, metatable, meta);
                !self.has_finalizer(value) || table.replace_flag(Flag::Finalizable)
            }
            View::Userdata(userdata) => {
                userdata.set_metatable(metatable);
                metatable.inspect(|&metatable| _ = self.promote(metatable));
                !self.has_finalizer(value) || userdata.finalizable().replace(true)
            }
            View::Array(array) => {
                array.set_metatable(metatable);
                !self.has_finalizer(value) || array.finalizable().replace(true)
            }
            _ => return self.set_type_metatable(value, metatable),
        };
        if !was_finalizable {
            self.gc.finalizable.push(value);
        }
    }

    #[inline]
    fn has_finalizer(&self, value: Value) -> bool {
        self.events_of(value).is_some_and(|events| !events.has(Flag::LacksGc))
            && !self.metamethod(value, Event::Gc).is_nil()
    }

    /// Lets an object whose finalizer is about to run be marked for finalization again.
    pub(crate) fn clear_finalizable(value: Value) {
        match value.view() {
            View::Table(table) => table.set_flag(Flag::Finalizable, false),
            View::Userdata(userdata) => userdata.finalizable().set(false),
            View::Array(array) => array.finalizable().set(false),
            _ => {}
        }
    }

    fn set_type_metatable(&mut self, value: Value, metatable: Option<Table>) {
        metatable.inspect(|&metatable| self.watch(metatable));
        let alike = |tag: &Tag| tag.type_name() == value.type_name();
        Tag::ALL.into_iter().filter(alike).for_each(|tag| self.type_metatables[tag as usize] = metatable);
        self.epoch += 1;
    }

    #[inline(always)]
    fn attach(&mut self, table: Table, metatable: Option<Table>, meta: Meta) {
        let family = Family { meta, ..self.shapes[table.shape()].family };
        if table.has(Flag::Watched) {
            // Its shape may not name the metatable, and yet others assume it.
            if table.metatable() != metatable {
                table.data().shape.set(self.renew_private_shape(table.shape(), family));
            }
        } else {
            self.change_family(table, family);
        }
        table.data().metatable.set(metatable);
    }

    #[inline(always)]
    fn meta_for(&mut self, table: Table, metatable: Table) -> Meta {
        if metatable.has(Flag::Watched) {
            return Meta::Shared(metatable);
        }
        let is_first_use = metatable.uses_as_metatable() == 0;
        if !self.promote(metatable) {
            return Meta::PerObject;
        }
        // Class libraries give each class a metatable of its own, through which it is called. A weak table is a cache,
        // and the fields of a watched one would keep their keys for good.
        let [call, index] = [Event::Call, Event::Index].map(|event| metatable.get_str(self, self.event_name(event)));
        if is_first_use && !call.is_nil() && index != metatable.into() && self.weakness_from(metatable).is_none() {
            self.watch(table);
        }
        Meta::Shared(metatable)
    }

    /// Watches `table` if it looks like a class, and returns whether it is watched.
    #[inline]
    fn promote(&mut self, table: Table) -> bool {
        if !table.has(Flag::Watched) {
            let shape = table.shape();
            let is_eager = self.shapes[shape].promotions < EAGER_PROMOTIONS && self.shapes.promotion_allowance.spend();
            self.shapes[shape].promotions += u8::from(is_eager);
            if is_eager || table.uses_as_metatable() == USES_UNTIL_PROMOTION {
                self.watch(table);
            } else {
                table.data().flags.update(|flags| flags + (1 << USES_SHIFT));
            }
        }
        table.has(Flag::Watched)
    }

    pub(crate) fn new_index_metatable(&mut self, class: Value) -> Result<Table, Raised> {
        let metatable = self.new_table_with(0, 1)?;
        metatable.set_short(self, self.event_name(Event::Index), class, super::KeyKind::Constant)?;
        Ok(metatable)
    }

    /// The template that stands for a metatable `{__index = class}` that nothing else can see.
    #[inline]
    pub fn template_for(&mut self, class: Table) -> Option<Table> {
        if !self.promote(class) {
            return None;
        }
        if self.private(class.shape()).template.is_none() {
            let template = self.new_index_metatable(class.into()).ok()?;
            template.set_flag(Flag::Template, true);
            self.watch(template);
            self.private(class.shape()).template = Some(template);
        }
        self.private(class.shape()).template
    }

    /// Does `setmetatable(table, {__index = class})` without the new metatable, if that is simple.
    #[inline]
    pub(crate) fn try_set_class(&mut self, table: Table, class: Table) -> bool {
        let unprotected = self.metamethod(table.into(), Event::Metatable).is_nil();
        let template = unprotected.then(|| self.template_for(class)).flatten();
        template.inspect(|&template| self.attach(table, Some(template), Meta::Shared(template))).is_some()
    }

    #[inline(always)]
    pub(crate) fn weakness_from(&self, metatable: Table) -> Option<Weakness> {
        if !self.shapes[metatable.shape()].may_have_mode {
            return None;
        }
        let mode = metatable.get_str(self, self.event_name(Event::Mode)).as_str()?;
        let weakness = Weakness { keys: mode.contains(&b'k'), values: mode.contains(&b'v') };
        (weakness.keys || weakness.values).then_some(weakness)
    }
}
