//! The IR as text. Values and blocks are numbered in order and addresses are hidden, so equal code prints alike.

use std::cell::RefCell;
use std::fmt::{self, Write};

use mihir_vm::bytecode;

use super::{Base, BlockId, Cond, Function, Op, Origin, Place, Repr, Results, Test, Val, Width};

/// The printed names of a function's values and blocks.
pub struct Names<'a> {
    function: &'a Function,
    values: Vec<usize>,
    blocks: Vec<usize>,
    addresses: RefCell<Vec<u64>>,
}

/// The source line and the bytecode that something came from.
pub fn describe_origin(Origin { proto, pc }: Origin) -> String {
    let function = proto.function();
    let instruction = bytecode::describe(function, pc);
    // The address of a nested function would differ from run to run.
    let words: Vec<_> = instruction.split_whitespace().take_while(|word| !word.starts_with("0x")).collect();
    format!("line {}: {}", function.line_at(pc).unwrap_or(0), words.join(" ").trim_end_matches(" ;"))
}

impl<'a> Names<'a> {
    pub fn new(function: &'a Function) -> Self {
        let (mut values, mut blocks) =
            (vec![usize::MAX; function.insts.len()], vec![usize::MAX; function.blocks.len()]);
        let all = function.order.iter().flat_map(|&block| function[block].params.iter().chain(&function[block].insts));
        all.filter(|&&val| function[val].op.result().is_some())
            .enumerate()
            .for_each(|(number, val)| values[val.index()] = number);
        function.order.iter().enumerate().for_each(|(number, block)| blocks[block.index()] = number);
        Self { function, values, blocks, addresses: RefCell::default() }
    }

    pub fn value(&self, val: Val) -> String {
        /// Where the heap is on Linux.
        const ADDRESSES: std::ops::Range<u64> = 1 << 36..1 << 47;
        match self.function.bits_of(val) {
            _ if val == Val::UNDEFINED => "_".into(),
            None => format!("v{}", self.values.get(val.index()).map_or(-1, |&number| number as isize)),
            Some(bits) if self.function.repr(val) == Repr::Float => format!("{:?}", f64::from_bits(bits)),
            Some(bits) if ADDRESSES.contains(&bits) && bits % 8 == 0 => {
                let mut addresses = self.addresses.borrow_mut();
                let number = addresses.iter().position(|&known| known == bits).unwrap_or_else(|| {
                    addresses.push(bits);
                    addresses.len() - 1
                });
                format!("@{number}")
            }
            Some(bits) => (bits as i64).to_string(),
        }
    }

    pub fn list(&self, values: &[Val]) -> String {
        values.iter().map(|&val| self.value(val)).collect::<Vec<_>>().join(", ")
    }

    pub fn block(&self, block: BlockId) -> String {
        format!("b{}", self.blocks[block.index()] as isize)
    }

    fn condition(&self, cond: Cond, args: &[Val]) -> String {
        let [holds, fails] = match cond.test {
            Test::Eq | Test::FloatEq => ["==", "!="],
            Test::Less => ["<", ">="],
            Test::Below => ["<u", ">=u"],
            Test::HasBit => ["has bit", "lacks bit"],
            Test::FloatLess => ["<", "not <"],
            Test::FloatLessEq => ["<=", "not <="],
        };
        format!("{} {} {}", self.value(args[0]), if cond.expect { holds } else { fails }, self.value(args[1]))
    }

    fn place(&self, place: Place, args: &[Val]) -> String {
        let mut address = match place.base {
            Base::Pointer | Base::Owner(_) => self.value(args[0]),
            Base::Cell => format!("cell {}", self.value(args[0])),
            Base::Frame => "lua_stack".into(),
            Base::Out => "out".into(),
            Base::Vm => return format!("[vm + {}]", self.list(&args[..place.operands()])),
        };
        if place.scale != 0 {
            _ = write!(address, " + {}*{}", self.value(args[place.operands() - 1]), place.scale);
        }
        if place.offset != 0 {
            _ = write!(address, " {} {}", if place.offset < 0 { '-' } else { '+' }, place.offset.unsigned_abs());
        }
        format!("{}{} [{address}]", place.heap.name(), if place.width == Width::U8 { ".byte" } else { "" })
    }

    pub fn inst(&self, val: Val) -> String {
        let inst = &self.function[val];
        let args = self.list(&inst.args);
        let named = |name: &dyn fmt::Debug| format!("{} {args}", snake_case(&format!("{name:?}")));
        let text = match inst.op {
            Op::Entry(what) => format!("entry {}", snake_case(&format!("{what:?}"))),
            Op::Int(op) => named(&op),
            Op::Float(op) => format!("f{}", named(&op)),
            Op::Cast(_) => format!("cast {args}"),
            Op::Select(cond) => format!("select {} ? {}", self.condition(cond, &inst.args), self.list(&inst.args[2..])),
            Op::Load(place) => format!("load {}", self.place(place, &inst.args)),
            Op::Store(place) => {
                format!("store {}, {}", self.place(place, &inst.args), self.list(&inst.args[place.operands()..]))
            }
            Op::Address(place) => format!("address {}", self.place(place, &inst.args)),
            Op::Guard(cond, reason) => format!("guard {} else \"{reason}\"", self.condition(cond, &inst.args)),
            Op::Allocate(pool) => format!("allocate {}", snake_case(&format!("{:?}", pool.kind))),
            Op::FindNode { .. } => format!("find_node {args}"),
            Op::CopyVarargs { .. } => "copy_varargs".into(),
            Op::Retain(_) => format!("retain {args}"),
            Op::Release(_) => format!("release {args}"),
            Op::PadOut { .. } => format!("pad_out {args}"),
            Op::Vector(kernel) => format!("vector {args} {:?}", self.function.kernels[kernel as usize].steps),
            Op::Helper(helper) => format!("helper {}", named(&helper)),
            Op::Call(_, Results::Fixed(_)) => format!("call {args}"),
            Op::Call(_, Results::All) => format!("call_open {args}"),
            Op::DebugStr(text) => format!("; debug_str: {}", self.function.debug_strings[text as usize]),
            Op::Jump(target) if args.is_empty() => format!("jump {}", self.block(target)),
            Op::Jump(target) => format!("jump {}({args})", self.block(target)),
            Op::Branch(cond, taken, other) => {
                format!("branch {} ? {}, {}", self.condition(cond, &inst.args), self.block(taken), self.block(other))
            }
            Op::Exit(reason) => format!("exit \"{reason}\""),
            Op::Return { .. } => format!("return {args}"),
            Op::TailCall(_) => format!("tail_call {args}"),
            op => named(&op),
        };
        let text = text.trim_end();
        if inst.op.result().is_some() { format!("{} = {text}", self.value(val)) } else { text.into() }
    }
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for (index, letter) in name.char_indices() {
        if letter.is_ascii_uppercase() && index > 0 {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names = Names::new(self);
        let mut origin = None;
        for &block in &self.order {
            match &self[block].params[..] {
                [] => writeln!(out, "{}:", names.block(block))?,
                params => writeln!(out, "{}({}):", names.block(block), names.list(params))?,
            }
            for &val in &self[block].insts {
                let from = self.origins[self[val].origin as usize];
                if !matches!(self[val].op, Op::Jump(_) | Op::Entry(_)) && origin.replace(from) != Some(from) {
                    writeln!(out, "  ; {}", describe_origin(from))?;
                }
                writeln!(out, "  {}", names.inst(val))?;
            }
        }
        Ok(())
    }
}
