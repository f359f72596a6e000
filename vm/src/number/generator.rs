//! xoshiro256**, seeded and mapped onto ranges so that a seed gives the same sequence as in reference Lua.

#[derive(Clone, Copy)]
pub struct Generator([u64; 4]);

impl Generator {
    pub fn seeded([first, second]: [i64; 2]) -> Self {
        const WARM_UP_DRAWS: usize = 16;
        let mut generator = Self([first as u64, 0xff, second as u64, 0]);
        for _ in 0..WARM_UP_DRAWS {
            generator.bits();
        }
        generator
    }

    #[inline(always)]
    pub fn bits(&mut self) -> u64 {
        let [a, b, c, d] = self.0;
        self.0 = [a ^ b ^ d, a ^ b ^ c, a ^ c ^ b << 17, (b ^ d).rotate_left(45)];
        b.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    /// Uniform in [0, 1).
    #[inline(always)]
    pub fn unit_float(draw: u64) -> f64 {
        (draw >> 11) as i64 as f64 / (1_u64 << 53) as f64
    }

    /// Uniform in `low..=high`, which must not be empty. It draws again while `draw` falls outside.
    #[inline(always)]
    pub fn between(&mut self, mut draw: u64, low: i64, high: i64) -> i64 {
        let span = high.wrapping_sub(low) as u64;
        let mask = u64::MAX.unbounded_shr(span.leading_zeros());
        while draw & mask > span {
            draw = self.bits();
        }
        low.wrapping_add_unsigned(draw & mask)
    }
}
