//! Predecessors and loops.

use std::ops::Range;

use smallvec::SmallVec;

use super::{BlockId, Function};

pub struct Loop {
    /// Positions in the function's order; the first is the header's.
    pub positions: Range<usize>,
    pub parent: Option<usize>,
    pub depth: u32,
}

/// Indexed by block, and valid until an edge is added or the order changes.
pub struct Cfg {
    pub predecessors: Vec<SmallVec<[BlockId; 2]>>,
    pub position: Vec<usize>,
    /// Outer loops come before the loops that they hold.
    pub loops: Vec<Loop>,
    pub innermost_loop: Vec<Option<usize>>,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let (mut predecessors, mut position) =
            (Vec::from_iter(std::iter::repeat_with(SmallVec::new).take(count)), vec![usize::MAX; count]);
        for (index, &block) in function.order.iter().enumerate() {
            position[block.index()] = index;
            function.successors(block).iter().for_each(|successor| predecessors[successor.index()].push(block));
        }
        let mut cfg = Self { predecessors, position, loops: Vec::new(), innermost_loop: vec![None; count] };
        cfg.find_loops(&function.order);
        cfg
    }

    fn find_loops(&mut self, order: &[BlockId]) {
        let mut current: Option<usize> = None;
        for (index, &block) in order.iter().enumerate() {
            while let Some(finished) = current.filter(|&open| self.loops[open].positions.end <= index) {
                current = self.loops[finished].parent;
            }
            let last = self.predecessors[block.index()].iter().map(|&from| self.position[from.index()]).max();
            if let Some(last) = last.filter(|&last| last >= index) {
                let depth = current.map_or(1, |parent| self.loops[parent].depth + 1);
                self.loops.push(Loop { positions: index..last + 1, parent: current, depth });
                // An outer loop's last back edge may come from the middle of this one.
                while let Some(outer) = current {
                    self.loops[outer].positions.end = self.loops[outer].positions.end.max(last + 1);
                    current = self.loops[outer].parent;
                }
                current = Some(self.loops.len() - 1);
            }
            self.innermost_loop[block.index()] = current;
        }
    }

    /// The loop of which `block` is the header.
    pub fn loop_at(&self, block: BlockId) -> Option<&Loop> {
        self.loop_of(block).filter(|found| found.positions.start == self.position[block.index()])
    }

    pub fn loop_of(&self, block: BlockId) -> Option<&Loop> {
        self.innermost_loop[block.index()].map(|index| &self.loops[index])
    }

    pub fn loop_depth(&self, block: BlockId) -> u32 {
        self.loop_of(block).map_or(0, |found| found.depth)
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.position[from.index()] >= self.position[to.index()]
    }
}
