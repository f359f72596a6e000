//! Removes the instructions and parameters whose values nothing needs.

use crate::ir::{Cfg, Function, Op, Val};

pub fn remove_dead_code(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut param_home = vec![None; function.insts.len()];
    let mut is_live = vec![false; function.insts.len()];
    let mut is_state_live = vec![false; function.states.len()];
    let mut waiting = Vec::new();
    let mut need = |val: Val, waiting: &mut Vec<Val>| {
        if val.is_inst() && !std::mem::replace(&mut is_live[val.index()], true) {
            waiting.push(val);
        }
    };
    for &block in &function.order {
        function[block]
            .params
            .iter()
            .enumerate()
            .for_each(|(index, param)| param_home[param.index()] = Some((block, index)));
        function[block]
            .insts
            .iter()
            .filter(|&&val| function[val].op.effects().is_required)
            .for_each(|&val| need(val, &mut waiting));
    }
    while let Some(val) = waiting.pop() {
        let inst = &function[val];
        if let Some((block, index)) = param_home[val.index()] {
            cfg.predecessors[block.index()]
                .iter()
                .for_each(|&from| need(function.terminator(from).args[index], &mut waiting));
        } else if !matches!(inst.op, Op::Jump(_)) {
            inst.args.iter().for_each(|&arg| need(arg, &mut waiting));
        }
        if inst.state.is_some_and(|state| !std::mem::replace(&mut is_state_live[state.0 as usize], true)) {
            function.state_values(val).iter().for_each(|&saved| need(saved, &mut waiting));
        }
    }
    for block in function.order.clone() {
        function[block].insts.retain(|val| is_live[val.index()]);
        let params = std::mem::take(&mut function[block].params);
        for &from in cfg.predecessors[block.index()].iter().filter(|_| !params.is_empty()) {
            let mut params = params.iter();
            function.terminator_mut(from).args.retain(|_| params.next().is_some_and(|param| is_live[param.index()]));
        }
        function[block].params = params.into_iter().filter(|param| is_live[param.index()]).collect();
    }
}
