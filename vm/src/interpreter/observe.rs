//! Recording what an instruction sees.

use super::feedback::{CallSite, Callee, Feedback, OperandSite, Seen, Site, length_bit};
use super::general::At;
use super::quicken::INT;
use crate::bytecode::{Count, Instr, Pc, Reg};
use crate::table::ConstructorSite;
use crate::{Event, Intrinsic, Operation, Proto, Str, Table, Tag, TagSet, Value, View, Vm};

impl At {
    pub(super) fn is_observed(self) -> bool {
        self.pc >= self.proto.body().first_observed.get()
    }

    #[inline(always)]
    pub(super) fn operand_site<'a>(self) -> &'a mut OperandSite {
        match self.proto.site_or(self.pc, || Site::Operands(Box::new(OperandSite::new()))) {
            Site::Operands(site) => site,
            _ => unreachable!("an instruction has one kind of site"),
        }
    }

    #[inline(always)]
    pub(super) fn call_site<'a>(self) -> &'a mut CallSite {
        match self.proto.site_or(self.pc, || Site::Call(Box::new(CallSite::new(self.pc)))) {
            Site::Call(site) => site,
            _ => unreachable!("an instruction has one kind of site"),
        }
    }
}

impl Vm {
    /// Records the operands of an operation that is about to run.
    pub(super) fn observe_operation(&mut self, at: At, instr: Instr, operation: Operation, [a, b, _]: [Value; 3]) {
        if !at.is_observed() {
            return;
        }
        let field = at.proto.field_key(instr);
        let indexes = matches!(operation, Operation::Index | Operation::SetIndex);
        let table = a.as_table().or(b.as_table().filter(|_| !indexes));
        at.proto.update_feedback(at.pc, |feedback| {
            feedback.note(Seen::Ran);
            (feedback.lhs, feedback.rhs) = (feedback.lhs.with(a.tag()), feedback.rhs.with(b.tag()));
            if let Some(table) = table.filter(|_| indexes) {
                self.observe_key(feedback, table, b, field, operation == Operation::SetIndex);
            }
            let appends = a.as_array().is_some_and(|array| b.as_int() == Some(array.length() + 1));
            if appends || (operation == Operation::Len && table.is_some_and(|table| !table.ends_at_border())) {
                feedback.note(Seen::PastArray);
            }
        });
        if let Some(table) = table.filter(|table| field.is_some() || table.metatable().is_some()) {
            at.operand_site().shapes.note(table.shape());
        }
    }

    fn observe_key(&self, feedback: &mut Feedback, table: Table, key: Value, field: Option<Str>, stores: bool) {
        match (field, key.as_int()) {
            (Some(key), _) if stores && table.would_overflow(self, key) => feedback.note(Seen::Overflow),
            (Some(_), _) => {}
            (_, Some(index)) if (index as u64) < table.array_end().into() => feedback.note(Seen::InArray),
            (_, Some(index)) if !table.has_hash_part() && (!stores || index == table.array_end().max(1).into()) => {
                feedback.note(Seen::PastArray);
            }
            _ => feedback.note(Seen::Hashed),
        }
        if table.metatable().is_some() && table.get(self, key).is_nil() {
            feedback.note(Seen::Inherited);
        }
    }

    pub(super) fn observe_operands(&self, feedback: &mut Feedback, instr: Instr) {
        feedback.note(Seen::Ran);
        let tags =
            |registers: &[Reg]| registers.iter().fold(TagSet::EMPTY, |tags, &reg| tags.with(self.reg(reg).tag()));
        let (lhs, rhs) = match instr {
            Instr::MoveAs { src, .. } | Instr::Convert { reg: src, .. } | Instr::SetUpvalAs { src, .. } => {
                (tags(&[src]), TagSet::EMPTY)
            }
            Instr::Concat { first, last, .. } => {
                ((first.0..=last.0).fold(TagSet::EMPTY, |all, reg| all.union(tags(&[Reg(reg)]))), TagSet::EMPTY)
            }
            // The start and the step decide the kind of loop.
            Instr::ForPrep { base, .. } => {
                let control = tags(&[base, base.plus(2)]);
                (if control == INT { INT } else { control.without(Tag::Int) }, tags(&[base.plus(1)]))
            }
            Instr::ForLoop { base, .. } | Instr::TForCall { base, .. } => (tags(&[base]), TagSet::EMPTY),
            Instr::TForPrep { base, .. } => (tags(&[base.plus(3)]), TagSet::EMPTY),
            Instr::Call { func, .. } | Instr::TailCall { func, .. } => (tags(&[func]), TagSet::EMPTY),
            _ => (TagSet::EMPTY, TagSet::EMPTY),
        };
        (feedback.lhs, feedback.rhs) = (feedback.lhs.union(lhs), feedback.rhs.union(rhs));
        let list = match instr {
            Instr::Call { func: head, args: Count::Open, .. }
            | Instr::TailCall { func: head, args: Count::Open }
            | Instr::SetList { table: head, count: Count::Open, .. } => head.index() + 1,
            Instr::Return { first, count: Count::Open } => first.index(),
            _ => return,
        };
        feedback.lengths |= length_bit(self.list_length(self.base.wrapping_add(list), Count::Open));
    }

    /// Records a callee. Returns what the fast form checks for: this callee, or 0 for any once there have been many.
    pub(super) fn observe_callee(&self, at: At, callee: Value) -> u64 {
        let site = at.call_site();
        let (seen, address) = match callee.view() {
            View::Closure(closure) => (Some(Callee::Lua(closure.proto())), closure.proto().address()),
            View::Native(native) => (Some(Callee::Native(native)), native.address()),
            _ => (None, at.current().k),
        };
        seen.inspect(|&seen| site.callees.note(seen));
        callee.as_table().inspect(|table| site.shapes.note(table.shape()));
        if site.callees.all().is_none() { 0 } else { address.max(1) }
    }

    /// Records what the JIT needs to inline an intrinsic. The fast form of a call does not, so this is only a sample.
    pub(super) fn sample_arguments(&self, at: At, intrinsic: Intrinsic, [first, second]: [Option<Value>; 2]) {
        let with = |tags: TagSet, argument: Option<Value>| argument.map_or(tags, |value| tags.with(value.tag()));
        at.proto.update_feedback(at.pc, |feedback| {
            (feedback.rhs, feedback.result) = (with(feedback.rhs, first), with(feedback.result, second))
        });
        if matches!(intrinsic, Intrinsic::SetMetatable | Intrinsic::GetMetatable | Intrinsic::Pairs) {
            // The private shape of a metatable, or of a literal one's class, says which table that was.
            let metatable = second.and_then(Value::as_table).filter(|_| intrinsic == Intrinsic::SetMetatable);
            let is_literal = |_: &Table| self.has_literal_metatable(at.proto, at.pc);
            let class = metatable
                .filter(is_literal)
                .and_then(|literal| literal.get_str(self, self.event_name(Event::Index)).as_table());
            let watched = class.or(metatable).filter(|table| table.has(crate::Flag::Watched));
            first
                .and_then(Value::as_table)
                .into_iter()
                .chain(watched)
                .for_each(|table| at.call_site().shapes.note(table.shape()));
        }
    }

    pub(super) fn constructor_at<'a>(&mut self, at: At) -> Option<&'a mut ConstructorSite> {
        // The first object that a function makes should have the same shape as the rest.
        (at.is_observed() || at.proto.function().first_line != 0).then(|| self.constructor_site(at.proto, at.pc))
    }

    /// The site of the `NewTable` at `pc`.
    pub fn constructor_site<'a>(&mut self, proto: Proto, pc: Pc) -> &'a mut ConstructorSite {
        self.prepare(proto);
        let site = proto.site_or(pc, || {
            let code = &proto.function().code[pc.index()..];
            let Instr::NewTable { dst, items, fields } = code[0] else { unreachable!("not a constructor") };
            let stores = code.iter().filter(|instr| matches!(instr, Instr::SetTable { table, .. } if *table == dst));
            let keys = stores.take(fields as usize).map_while(|&store| proto.field_key(store));
            Site::Constructor(Box::new(ConstructorSite::new(self, keys, items)))
        });
        self.count_body(proto);
        let Site::Constructor(site) = site else { unreachable!("an instruction has one kind of site") };
        site
    }
}
