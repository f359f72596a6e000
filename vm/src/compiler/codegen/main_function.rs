//! The main function, which is generated a batch at a time while the parser reads it, within a budget of memory.

use std::rc::Rc;

use bumpalo::Bump;

use super::{Chunk, Generator, OutOfRegisters, Texts};
use crate::bytecode::Function;
use crate::compiler::error::{Fault, FaultKind, Result};
use crate::compiler::parser::{Batch, ChunkParser};
use crate::compiler::token::Token;
use crate::compiler::tree::{self, Storage};

/// The tree and the code of the densest source, such as a long list of numbers.
const BYTES_PER_TOKEN: usize = 80;

/// Compiles all that `parser` has to read, in not much more than `max_bytes` of memory.
pub fn generate(parser: &mut ChunkParser, chunk_name: &[u8], max_bytes: usize) -> Result<Rc<Function>> {
    parser.lexer.tokens_left = max_bytes / BYTES_PER_TOKEN;
    parser.start()?;
    let mut chunk = Chunk { parser, name: chunk_name.into(), texts: Vec::new(), finished_bytes: 0, overflow_offset: 0 };
    let mut main = Generator::new(&mut chunk);
    let mut batch_arena = Bump::new();
    let mut is_first = true;
    let body = loop {
        let arena = if main.chunk.parser.is_one_batch() { main.chunk.parser.lasting } else { &batch_arena };
        let Batch { block, is_last } = main.chunk.parser.batch(arena)?;
        main.chunk.texts.resize_with(main.chunk.parser.lexer.symbols.len(), Texts::default);
        main.update_locals();
        if let Err(OutOfRegisters) = main.statements(block) {
            return Err(main.chunk.too_many_registers()?);
        }
        if is_last {
            break block;
        }
        batch_arena.reset();
        if std::mem::take(&mut is_first) {
            main.expect_more_batches(max_bytes);
        }
        main.draft.limit_constant_search();
        main.chunk.parser.lexer.tokens_left = max_bytes.saturating_sub(main.used_bytes()) / BYTES_PER_TOKEN;
    };
    let upvalues = main.chunk.parser.lasting.alloc_slice_copy(main.chunk.parser.scopes.upvalues());
    let last_line = body.last_line;
    let function =
        main.finish(&tree::Function { first_line: 0, last_line, params: &[], is_vararg: true, upvalues, body });
    main.draft.recycle();
    Ok(function)
}

impl Chunk<'_, '_> {
    #[cold]
    fn too_many_registers(&mut self) -> Result<Box<Fault>> {
        let lexer = &mut self.parser.lexer;
        lexer.rewind(self.overflow_offset as usize)?;
        if lexer.token == Token::Comma {
            lexer.advance()?;
        }
        Ok(lexer.fault_near_token("function or expression needs too many registers").of_kind(FaultKind::Invalid))
    }
}

impl Generator<'_, '_, '_> {
    /// About how much memory the compiler holds between batches.
    fn used_bytes(&self) -> usize {
        let Chunk { parser, texts, finished_bytes, .. } = &*self.chunk;
        // A text is about as large as its entry.
        self.draft.bytes() + parser.bytes() + finished_bytes + texts.capacity() * 2 * size_of::<Texts>()
    }

    /// Makes room for the rest of the source, taking it to be like the first batch.
    fn expect_more_batches(&mut self, max_bytes: usize) {
        let lexer = &self.chunk.parser.lexer;
        let factor = (lexer.bytes_left() + lexer.bytes_left() / 8) / lexer.previous.offset;
        if self.draft.bytes().saturating_mul(factor) < max_bytes.saturating_sub(self.used_bytes()) / 2 {
            self.draft.expect_growth(factor + 1);
        }
    }

    /// Records how the latest batch uses the main function's locals from earlier ones.
    fn update_locals(&mut self) {
        for variable in self.chunk.parser.scopes.locals().filter(|variable| variable.unsettled.get()) {
            if let Storage::Register(reg) = variable.storage.get()
                && let Some(active) = self.active.get(reg.index())
            {
                let local = &mut self.draft.locals[active.local as usize];
                (local.captured, local.reassigned) = (variable.captured.get(), variable.reassigned.get());
            }
        }
    }
}
