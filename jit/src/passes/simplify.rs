//! Tidying control flow: drops unreachable blocks and needless parameters, joins straight runs, and keeps loops
//! contiguous.

use smallvec::SmallVec;

use crate::ir::{BlockId, Cfg, Function, Op, Replacements, Val};

pub fn simplify_flow(function: &mut Function) {
    drop_unreachable(function);
    let cfg = Cfg::new(function);
    remove_needless_params(function, &cfg);
    join_runs(function, &cfg);
    if !cfg.loops.is_empty() {
        gather_loops(function);
    }
}

fn drop_unreachable(function: &mut Function) {
    let mut reached = vec![false; function.blocks.len()];
    reached[BlockId::ENTRY.index()] = true;
    let mut order = std::mem::take(&mut function.order);
    order.retain(|&block| {
        if reached[block.index()] {
            function.successors(block).iter().for_each(|next| reached[next.index()] = true);
        }
        reached[block.index()]
    });
    function.order = order;
}

/// Removes a parameter that only ever gets one value, or always gets what another parameter does.
fn remove_needless_params(function: &mut Function, cfg: &Cfg) {
    let mut replacements = Replacements::new(function);
    let (mut changed, mut any) = (true, false);
    while std::mem::take(&mut changed) {
        for position in 0..function.order.len() {
            let block = function.order[position];
            let sources = &cfg.predecessors[block.index()];
            for index in (0..function[block].params.len()).rev() {
                if let Some(same) = equivalent_of_param(function, block, sources, index, &replacements) {
                    replacements.set(function[block].params.remove(index), same);
                    sources.iter().for_each(|&from| _ = function.terminator_mut(from).args.remove(index));
                    (changed, any) = (!cfg.loops.is_empty(), true);
                }
            }
        }
    }
    if any {
        function.replace_uses(&replacements);
    }
}

fn equivalent_of_param(
    function: &Function,
    block: BlockId,
    sources: &[BlockId],
    index: usize,
    replacements: &Replacements,
) -> Option<Val> {
    let arguments =
        |index: usize| sources.iter().map(move |&from| replacements.resolve(function.terminator(from).args[index]));
    let params = &function[block].params;
    let mut others = arguments(index).filter(|&argument| argument != params[index]);
    let first = others.next()?;
    if others.all(|other| other == first) {
        return Some(first);
    }
    (0..index).find(|&twin| arguments(twin).eq(arguments(index))).map(|twin| params[twin])
}

fn join_runs(function: &mut Function, cfg: &Cfg) {
    let mut order = std::mem::take(&mut function.order);
    order.retain(|&block| {
        if function[block].insts.is_empty() {
            return false;
        }
        while let Op::Jump(next) = function.terminator(block).op
            && cfg.predecessors[next.index()].len() == 1
        {
            let insts = std::mem::take(&mut function[next].insts);
            function[block].insts.pop();
            function[block].insts.extend(insts);
        }
        true
    });
    function.order = order;
}

/// Moves the blocks that lie among a loop's, but never lead back to its header, to after it.
fn gather_loops(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut member_of = vec![None; function.blocks.len()];
    // Inner loops first, since gathering an outer one would move them.
    for found in cfg.loops.iter().rev() {
        let header = function.order[found.positions.start];
        member_of[header.index()] = Some(header);
        let back_edges = cfg.predecessors[header.index()].iter().filter(|&&from| cfg.is_back_edge(from, header));
        let mut waiting: SmallVec<[BlockId; 16]> = back_edges.copied().collect();
        while let Some(block) = waiting.pop() {
            if member_of[block.index()].replace(header) != Some(header) {
                waiting.extend_from_slice(&cfg.predecessors[block.index()]);
            }
        }
        function.order[found.positions.clone()].sort_by_key(|block| member_of[block.index()] != Some(header));
    }
}
