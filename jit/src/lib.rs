//! The method JIT.
