//! Which blocks lie on every path to another.

use std::ops::Range;

use super::{BlockId, Cfg, Function};

/// Each block's span in a preorder numbering of the dominator tree.
pub struct Dominators(Vec<Range<u32>>);

impl Dominators {
    /// Loops have one entry, so back edges change nothing and one pass is enough.
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let (order, mut dominated) = (&function.order, vec![0..0; function.blocks.len()]);
        let mut parent = vec![0; order.len()];
        for (index, &block) in order.iter().enumerate().skip(1) {
            let forward = cfg.predecessors[block.index()]
                .iter()
                .map(|from| cfg.position[from.index()])
                .filter(|&from| from < index);
            let common = forward.reduce(|mut a, mut b| {
                while a != b {
                    if a > b { a = parent[a] } else { b = parent[b] }
                }
                a
            });
            parent[index] = common.unwrap_or(0);
        }
        let mut size = vec![1; order.len()];
        (1..order.len()).rev().for_each(|index| size[parent[index]] += size[index]);
        let mut next_child = vec![1; order.len()];
        dominated[order[0].index()] = 0..size[0];
        for index in 1..order.len() {
            let start = next_child[parent[index]];
            next_child[parent[index]] += size[index];
            next_child[index] = start + 1;
            dominated[order[index].index()] = start..start + size[index];
        }
        Self(dominated)
    }

    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        self.0[dominator.index()].contains(&self.0[block.index()].start)
    }
}
