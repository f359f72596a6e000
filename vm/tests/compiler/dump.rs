//! Binary chunks.

use std::rc::Rc;

use mihir_vm::bytecode::{ConstId, Count, Function, Instr, Pc, Reg, Type, dump, undump, undump_within};

use crate::compiled;

fn sample() -> Rc<Function> {
    compiled(
        "local n: number, p: geo.Point <close>
         for k, v in pairs{1, 2.5, x = true, ...} do defer n = v end end
         for i = 1, 300 do n = -i end
         return function(a: integer[]) return a[1] < n, p:m 's' end",
    )
}

fn refusal(bytes: &[u8]) -> String {
    String::from_utf8(undump(bytes, b"@f").unwrap_err().message).unwrap()
}

#[test]
fn a_function_survives_the_round_trip() {
    assert_eq!(undump(&dump(&sample(), false), b"=other"), Ok(sample()));
}

#[test]
fn stripping_keeps_annotations() {
    let main = undump(&dump(&sample(), true), b"=other").unwrap();
    let nested = &main.functions[1];
    assert_eq!((&nested.source, &nested.upvalues[1].name, nested.lines.len()), (&None, &None, 0));
    assert_eq!(nested.upvalues[1].annotation, Type::User("geo.Point".into()));
}

#[test]
fn every_truncation_is_named() {
    let bytes = dump(&sample(), false);
    for length in 0..bytes.len() {
        assert_eq!(refusal(&bytes[..length]), "f: bad binary format (truncated chunk)");
    }
}

#[test]
fn every_flipped_bit_is_noticed() {
    let bytes = dump(&sample(), false);
    for bit in 0..bytes.len() * 8 {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(refusal(&damaged).starts_with("f: bad binary format ("));
    }
}

#[test]
fn a_memory_budget_counts_the_code_that_a_chunk_grows_to() {
    let bytes = dump(&compiled(&format!("local a {}", "a = -a ".repeat(30_000))), true);
    assert!(bytes.len() < 1 << 17 && undump_within(&bytes, b"=t", 1 << 20).is_ok());
    assert_eq!(undump_within(&bytes, b"=t", 1 << 18).unwrap_err().message, b"not enough memory");
}

#[test]
fn chunks_from_luac_are_named() {
    let luac = [&dump(&sample(), false)[..31], b"\x01\x87=stdin\x80\x80"].concat();
    assert_eq!(refusal(&luac), "f: bad binary format (made by luac or another Lua; Mihir needs the source)");
}

#[test]
fn faulty_code_is_refused() {
    for (instr, cause) in [
        (Instr::Move { dst: Reg(0), src: Reg(2) }, "operand out of range"),
        (Instr::LoadK { dst: Reg(0), constant: ConstId(0) }, "operand out of range"),
        (Instr::LoadNil { first: Reg(1), count: 255 }, "operand out of range"),
        (Instr::Jump { target: Pc(2) }, "operand out of range"),
        (Instr::Closure { dst: Reg(0), function: 0 }, "operand out of range"),
        (Instr::Test { src: Reg(0), expect: true }, "misplaced instruction"),
        (Instr::Vararg { first: Reg(0), count: Count::Open }, "misplaced instruction"),
    ] {
        let mut function = Rc::unwrap_or_clone(compiled("local a"));
        function.code[0] = instr;
        assert_eq!(refusal(&dump(&function, false)), format!("f: bad binary format ({cause})"), "{instr:?}");
    }
}

#[test]
fn a_new_encoding_needs_a_new_format_version() {
    let bytes = dump(&sample(), false);
    let (version, checksum) = (bytes[36], u32::from_le_bytes(bytes[37..41].try_into().unwrap()));
    assert_eq!((version, checksum), (1, 2061858583));
}
