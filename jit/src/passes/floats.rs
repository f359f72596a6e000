//! Converts a number of either kind to a float before paths meet, where each path knows which kind it has.
//!
//! Such a number is a tag and a word. To compute with it would take a test of the tag and a move between the kinds of
//! register, on the path that all later arithmetic waits for. So its block gains a parameter with the float.
//! The same goes for an integer that `math.floor` has just made from a float.

use hashbrown::HashMap;

use crate::ir::{Args, BlockId, Cfg, Function, Inst, Op, Replacements, Repr, Val};

/// How far back to look for the float.
const MAX_MERGES: u32 = 3;

struct Conversions {
    cfg: Cfg,
    /// The block of each parameter.
    homes: HashMap<Val, BlockId>,
    made: HashMap<(Op, Args), Val>,
}

fn is_conversion(op: Op) -> bool {
    matches!(op, Op::NumberToFloat | Op::IntToFloat | Op::Cast(Repr::Float))
}

pub fn pass_floats(function: &mut Function) {
    let converts_param = |&val: &Val| {
        is_conversion(function[val].op)
            && function[val].args.iter().all(|&arg| matches!(function.definition(arg), Some((Op::Param(_), _))))
    };
    let wanted: Vec<_> = function.instructions().filter(converts_param).collect();
    if wanted.is_empty() {
        return;
    }
    let params =
        function.order.iter().flat_map(|&block| function[block].params.iter().map(move |&param| (param, block)));
    let mut conversions = Conversions { cfg: Cfg::new(function), homes: params.collect(), made: HashMap::new() };
    let mut replacements = Replacements::new(function);
    for val in wanted {
        let Inst { op, args, .. } = function[val].clone();
        conversions.as_param(function, op, args).inspect(|&param| replacements.set(val, param));
    }
    function.replace_uses(&replacements);
}

impl Conversions {
    /// A parameter with the result, if the operands are parameters of one block and some path there has a float.
    fn as_param(&mut self, function: &mut Function, op: Op, params: Args) -> Option<Val> {
        if let Some(&made) = self.made.get(&(op, params.clone())) {
            return Some(made);
        }
        let block =
            *self.homes.get(&params[0]).filter(|_| self.was_float(function, params[params.len() - 1], MAX_MERGES))?;
        let position = |param: &Val| function[block].params.iter().position(|other| other == param);
        let positions = params.iter().map(position).collect::<Option<Vec<_>>>()?;
        let sources = self.cfg.predecessors[block.index()].clone();
        let operands = |from: BlockId| positions.iter().map(|&index| function.terminator(from).args[index]).collect();
        let operands: Vec<Args> = sources.iter().map(|&from| operands(from)).collect();
        let param = function.add_param(block, Repr::Float);
        let position = function[block].params.len() - 1;
        self.made.insert((op, params), param);
        // A loop may lead back here, and add further parameters.
        sources.iter().for_each(|&from| function.terminator_mut(from).args.push(param));
        for (&from, operands) in sources.iter().zip(operands) {
            function.terminator_mut(from).args[position] = self.on_edge(function, from, op, operands);
        }
        Some(param)
    }

    /// Whether a word comes from a float on some path.
    fn was_float(&self, function: &Function, word: Val, merges: u32) -> bool {
        let Some(&block) = self.homes.get(&word).filter(|_| merges > 0) else {
            return matches!(function.definition(word), Some((Op::Cast(_) | Op::WholeToInt, _)));
        };
        let position = function[block].params.iter().position(|&param| param == word).expect("this is its home");
        let mut sources = self.cfg.predecessors[block.index()].iter();
        sources.any(|&from| self.was_float(function, function.terminator(from).args[position], merges - 1))
    }

    fn on_edge(&mut self, function: &mut Function, from: BlockId, mut op: Op, mut args: Args) -> Val {
        let known = function.fold(&mut op, &mut args);
        let known = known.or_else(|| is_conversion(op).then(|| self.as_param(function, op, args.clone()))?);
        known.unwrap_or_else(|| function.insert_before_jump(from, op, args))
    }
}
