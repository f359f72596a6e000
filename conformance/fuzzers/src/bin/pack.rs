#![no_main]

mihir_fuzzers::compare!("pack.lua");
