//! A word that holds the data of [`LANES`] calls, side by side in `N` of the host's registers.

use std::mem::transmute_copy;

use curverig_model::{Word, constant_operands, operators};
use curverig_vectors::Register;

use crate::power::{LANES, Row};

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Lanes<R, const N: usize>([R; N]);

/// Evaluates an expression on each register of the named words.
macro_rules! each {
    ($first:ident $(, $other:ident)* => $body:expr) => {{
        let mut result = $first;
        for index in 0..N {
            let $first = $first.0[index];
            $(let $other = $other.0[index];)*
            result.0[index] = $body;
        }
        result
    }};
}

operators! { [R: Register, const N: usize] Lanes<R, N>:
    Not not(a) => a ^ u32::MAX;
    BitAnd bitand(a, b: Self) => each!(a, b => a.and(b));
    BitOr bitor(a, b: Self) => each!(a, b => a.or(b));
    BitXor bitxor(a, b: Self) => each!(a, b => a.xor(b));
    Add add(a, b: Self) => each!(a, b => a.add(b));
    Sub sub(a, b: Self) => each!(a, b => a.sub(b));
    Mul mul(a, b: Self) => each!(a, b => a.mul(b));
    Shl shl(a, count: u32) => a.shl_by(Self::counts(count));
    Shr shr(a, count: u32) => a.shr_by(Self::counts(count));
}
constant_operands!([R: Register, const N: usize] Lanes<R, N>);

impl<R: Register, const N: usize> Lanes<R, N> {
    #[inline(always)]
    pub fn from_fn(lane: impl FnMut(usize) -> u32) -> Self {
        const { assert!(N * R::WIDTH == LANES) };
        // SAFETY: integers of the same size on both sides.
        Lanes(unsafe { transmute_copy::<[u32; LANES], [R; N]>(&std::array::from_fn(lane)) })
    }

    #[inline(always)]
    pub fn values(self) -> [u32; LANES] {
        const { assert!(N * R::WIDTH == LANES) };
        // SAFETY: as above.
        unsafe { transmute_copy(&self.0) }
    }

    /// The mask tells the compiler that it need not test the count.
    #[inline(always)]
    fn counts(below_32: u32) -> Self {
        Self::of(below_32 & 31)
    }

    /// As [`Register::tally`].
    #[inline(always)]
    pub fn tally(self, value: Self) -> Self {
        let tally = self;
        each!(tally, value => tally.tally(value))
    }

    #[inline(always)]
    pub fn add_tally_to(self, row: &mut Row) {
        R::add_tallies(row, &self.0);
    }
}

impl<R: Register, const N: usize> Word for Lanes<R, N> {
    #[inline(always)]
    fn of(value: u32) -> Self {
        Lanes([R::splat(value); N])
    }

    #[inline(always)]
    fn first(self) -> u32 {
        self.values()[0]
    }

    #[inline(always)]
    fn varies(self) -> bool {
        let mut differences = R::splat(0);
        for register in &(self ^ self.first()).0 {
            differences = differences.or(*register);
        }
        differences.any()
    }

    #[inline(always)]
    fn sar(self, count: u32) -> Self {
        self.sar_by(Self::counts(count))
    }

    #[inline(always)]
    fn shl_by(self, count: Self) -> Self {
        let value = self;
        each!(value, count => value.shl(count))
    }

    #[inline(always)]
    fn shr_by(self, count: Self) -> Self {
        let value = self;
        each!(value, count => value.shr(count))
    }

    #[inline(always)]
    fn sar_by(self, count: Self) -> Self {
        let value = self;
        each!(value, count => value.sar(count))
    }

    #[inline(always)]
    fn mul_high(self, b: Self) -> Self {
        let a = self;
        each!(a, b => a.mul_high(b))
    }

    #[inline(always)]
    fn is_zero(self) -> Self {
        let value = self;
        each!(value => value.zeros())
    }

    #[inline(always)]
    fn combine(self, other: Self, function: impl Fn(u32, u32) -> u32) -> Self {
        let (a, b) = (self.values(), other.values());
        Self::from_fn(|lane| function(a[lane], b[lane]))
    }
}

#[cfg(test)]
mod tests {
    use curverig_model::Plain;

    use super::*;
    use crate::adc::mix;

    fn operations<W: Word>(a: W, b: W) -> [W; 16] {
        let count = b & 63;
        [
            !a,
            a & b,
            a | b,
            a ^ b,
            a + b,
            a - b,
            a * b,
            a.mul_high(b),
            a << 7,
            a >> 31,
            a.sar(9),
            a.shl_by(count),
            a.shr_by(count),
            a.sar_by(count),
            (a & 1).is_zero(),
            a.combine(b, u32::min),
        ]
    }

    /// No x86 runs a chip in these lanes, so they are checked here.
    #[test]
    fn portable_lanes_compute_as_plain_words() {
        type Portable = Lanes<u32, LANES>;
        for seed in 0..200 {
            let [a, b] =
                [0, 1].map(|side| Portable::from_fn(|lane| mix(seed * 64 + side * 32 + lane as u64) as u32));
            let mut row = std::array::from_fn(|lane| 8 * lane as u8);
            Portable::of(0).tally(a).tally(b).add_tally_to(&mut row);
            for (lane, (x, y)) in a.values().into_iter().zip(b.values()).enumerate() {
                let found = operations(a, b).map(|word| Plain(word.values()[lane]));
                assert_eq!(found, operations(Plain(x), Plain(y)));
                assert_eq!(
                    u32::from(row[lane]),
                    (8 * lane as u32 + x.count_ones() + y.count_ones()).min(255)
                );
                assert!(
                    Portable::from_fn(|at| x ^ u32::from(at == lane)).varies() && !Portable::of(x).varies()
                );
            }
        }
    }
}
