use crate::Word;

/// Why a core needs a word's concrete value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    /// A branch's condition, or a computed jump's target.
    Branch,
    /// Whether one instruction is skipped, or fails its condition.
    Skip,
    /// Where data is loaded or stored.
    Address,
    /// A value written to one of the core's own controls, or to a register that sets the chip's pace.
    Control,
    /// A value written to any other peripheral. It is no site for `ct`, but may be read back.
    Peripheral,
}

/// A way of watching a core. Whatever a watch ignores costs nothing.
///
/// The power model is the same on every core. A cycle draws the Hamming weight of each result and each
/// stored value, plus the Hamming distance of each register write and each transfer on the data bus.
/// Flags, addresses and instruction fetches draw nothing.
pub trait Watch<W: Word> {
    /// Called by the run loop, not by the core, before each instruction.
    #[inline(always)]
    fn instruction(&mut self, _pc: u32, _cycle: u64) {}

    /// The only way from data to control flow or to an address.
    #[inline(always)]
    fn decide(&mut self, _why: Decision, value: W) -> u32 {
        value.first()
    }

    /// A value read from a `Control` or a `Peripheral`. These hold plain numbers, so whatever else a word
    /// carried into them must be put back here.
    #[inline(always)]
    fn read_back(&mut self, _from: Decision, value: W) -> W {
        value
    }

    /// The instruction stores so many bytes through `pointer`.
    #[inline(always)]
    fn store(&mut self, _pointer: W, _bytes: u32) {}

    /// The instruction pushes a byte, on a core whose stack pointer is a plain number and no word.
    #[inline(always)]
    fn push(&mut self, _address: u32) {}

    /// A result or a stored value draws its Hamming weight.
    #[inline(always)]
    fn weigh(&mut self, _value: W) {}

    /// What was weighed since the last call was drawn in this cycle of the machine.
    ///
    /// The cycle lies less than 1,024 after the instruction's first, and at most 31 values are weighed
    /// in between. An instruction settles all that it weighs before it ends.
    #[inline(always)]
    fn settle(&mut self, _cycle: u64) {}

    /// Puts `value` in a register or on the bus, which draws the Hamming distance.
    #[inline(always)]
    fn latch(&mut self, latch: &mut W, value: W) {
        self.weigh(*latch ^ value);
        *latch = value;
    }

    /// Writes a result to its register.
    #[inline(always)]
    fn write(&mut self, register: &mut W, value: W) {
        self.weigh(value);
        self.latch(register, value);
    }
}

/// An instruction in writable memory, decoded from the first lane's code.
///
/// Decoding is a call, and a watch that is passed to any call must live in memory throughout the run loop.
/// So the watch is told afterwards.
pub struct Fetched<Op, W> {
    pub op: Op,
    /// The words that it was decoded from, then zeros.
    pub code: [W; 3],
}

impl<Op, W: Word> Fetched<Op, W> {
    #[inline(always)]
    pub fn decided(self, watch: &mut impl Watch<W>) -> Op {
        for word in &self.code {
            watch.decide(Decision::Branch, *word);
        }
        self.op
    }
}

pub struct Unwatched;

impl<W: Word> Watch<W> for Unwatched {}
