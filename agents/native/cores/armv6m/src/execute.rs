//! What each instruction does, and in how many cycles.

use curverig_model::{Decision, Fault, Watch, Word};

use crate::alu::{Flags, Shift, swap_bytes_of_halves};
use crate::decode::{Access, Offset, Op};
use crate::{Bus, Core, LR, PC, SP};

const MSP: u8 = 8;
const PSP: u8 = 9;
const PRIMASK: u8 = 16;
const CONTROL: u8 = 20;
const CONTROL_SPSEL: u32 = 2;

impl<W: Word> Core<W> {
    #[inline(always)]
    pub fn step(&mut self, bus: &mut impl Bus<W>, watch: &mut impl Watch<W>) -> Result<(), Fault> {
        let op = bus.fetch(self.pc, watch)?;
        self.pc = Step { core: self, bus, watch }.execute(op)?;
        Ok(())
    }
}

struct Step<'a, W, B, T> {
    core: &'a mut Core<W>,
    bus: &'a mut B,
    watch: &'a mut T,
}

impl<W: Word, B: Bus<W>, T: Watch<W>> Step<'_, W, B, T> {
    /// Returns the next instruction's address.
    #[inline(always)]
    fn execute(&mut self, op: Op) -> Result<u32, Fault> {
        macro_rules! r {
            ($index:expr) => {
                self.core.r[usize::from($index & 15)]
            };
        }
        // These two bind the value first, since computing it borrows the flags.
        macro_rules! result {
            ($d:expr, $value:expr) => {{
                let value = $value;
                self.set($d, value);
                self.tick(1);
            }};
        }
        macro_rules! compare {
            ($value:expr) => {{
                let value = $value;
                self.watch.weigh(value);
                self.tick(1);
            }};
        }
        let pc = self.core.pc;
        let literals = (pc + 4) & !3;
        let zero = W::of(0);
        let flags = &mut self.core.flags;
        match op {
            Op::LslImm(d, m, count) => {
                flags.carry = r!(m).bit(32 - u32::from(count));
                result!(d, flags.test(r!(m) << count.into()));
            }
            Op::LsrImm(d, m, count) => {
                let all_but_one = r!(m) >> u32::from(count - 1);
                flags.carry = all_but_one & 1;
                result!(d, flags.test(all_but_one >> 1));
            }
            Op::AsrImm(d, m, count) => {
                let all_but_one = r!(m).sar(u32::from(count - 1));
                flags.carry = all_but_one & 1;
                result!(d, flags.test(all_but_one.sar(1)));
            }
            Op::Lsl(d, m) => result!(d, flags.shift(Shift::Left, r!(d), r!(m))),
            Op::Lsr(d, m) => result!(d, flags.shift(Shift::Right, r!(d), r!(m))),
            Op::Asr(d, m) => result!(d, flags.shift(Shift::Arithmetic, r!(d), r!(m))),
            Op::Ror(d, m) => result!(d, flags.shift(Shift::Rotate, r!(d), r!(m))),
            Op::Movs(d, m) => result!(d, flags.test(r!(m))),
            Op::MovImm(d, constant) => result!(d, flags.test(W::of(constant.into()))),
            Op::Add(d, n, m) => result!(d, flags.add(r!(n), r!(m), zero)),
            Op::Sub(d, n, m) => result!(d, flags.subtract(r!(n), r!(m))),
            Op::AddImm(d, n, constant) => result!(d, flags.add(r!(n), W::of(constant.into()), zero)),
            Op::SubImm(d, n, constant) => result!(d, flags.subtract(r!(n), W::of(constant.into()))),
            Op::Adc(d, m) => result!(d, flags.add(r!(d), r!(m), flags.carry)),
            Op::Sbc(d, m) => result!(d, flags.add(r!(d), !r!(m), flags.carry)),
            Op::SubSelf(d) => result!(d, flags.subtract(zero, zero)),
            Op::SbcSelf(d) => result!(d, flags.add(zero, !zero, flags.carry)),
            Op::Neg(d, m) => result!(d, flags.subtract(zero, r!(m))),
            Op::Mul(d, m) => result!(d, flags.test(r!(d) * r!(m))),
            Op::And(d, m) => result!(d, flags.test(r!(d) & r!(m))),
            Op::Eor(d, m) => result!(d, flags.test(r!(d) ^ r!(m))),
            Op::Orr(d, m) => result!(d, flags.test(r!(d) | r!(m))),
            Op::Bic(d, m) => result!(d, flags.test(r!(d) & !r!(m))),
            Op::Mvn(d, m) => result!(d, flags.test(!r!(m))),
            Op::Tst(n, m) => compare!(flags.test(r!(n) & r!(m))),
            Op::Cmp(n, m) => compare!(flags.subtract(r!(n), r!(m))),
            Op::Cmn(n, m) => compare!(flags.add(r!(n), r!(m), zero)),
            Op::CmpImm(n, constant) => compare!(flags.subtract(r!(n), W::of(constant.into()))),
            Op::Mov(d, m) => result!(d, r!(m)),
            Op::AddHigh(d, m) => result!(d, r!(d) + r!(m)),
            Op::MovSpecial(d, m) => return Ok(self.special_result(d, self.register_or_pc(m))),
            Op::AddSpecial(d, m) => {
                return Ok(self.special_result(d, self.register_or_pc(d) + self.register_or_pc(m)));
            }
            Op::Adr(d, offset) => result!(d, W::of(literals + u32::from(offset))),
            Op::AddSp(d, offset) => {
                let sum = r!(SP) + offset as u32;
                if offset < 0 {
                    self.check_stack(sum.first())?;
                }
                result!(d, sum);
            }
            Op::Sxth(d, m) => result!(d, r!(m).sign_extend(16)),
            Op::Sxtb(d, m) => result!(d, r!(m).sign_extend(8)),
            Op::Uxth(d, m) => result!(d, r!(m) & 0xffff),
            Op::Uxtb(d, m) => result!(d, r!(m) & 0xff),
            Op::Rev(d, m) => result!(d, swap_bytes_of_halves((r!(m) << 16) | (r!(m) >> 16))),
            Op::Rev16(d, m) => result!(d, swap_bytes_of_halves(r!(m))),
            Op::Revsh(d, m) => result!(d, swap_bytes_of_halves(r!(m)).sign_extend(16)),

            Op::LoadWord(t, n, offset) => self.load(t, r!(n) + u32::from(offset), 4, false)?,
            Op::StoreWord(t, n, offset) => self.store(t, r!(n) + u32::from(offset), 4)?,
            Op::LoadLiteral(t, offset) => self.load(t, W::of(literals + u32::from(offset)), 4, false)?,
            Op::Transfer(access, t, n, offset) => {
                let pointer = match offset {
                    Offset::Constant(constant) => r!(n) + u32::from(constant),
                    Offset::Register(m) => r!(n) + r!(m),
                };
                match access {
                    Access::Store { bytes } => self.store(t, pointer, bytes.into())?,
                    Access::Load { bytes } | Access::LoadSigned { bytes } => {
                        self.load(t, pointer, bytes.into(), matches!(access, Access::LoadSigned { .. }))?
                    }
                }
            }
            Op::Stm(n, list) => self.store_many(n, list, false)?,
            Op::Push(list) => self.store_many(SP, list, true)?,
            Op::Ldm(n, list) => return self.load_many(n, list),
            Op::Pop(list) => return self.load_many(SP, list),

            Op::BranchIf(condition, offset) => {
                if self.watch.decide(Decision::Branch, flags.condition(condition)) != 0 {
                    self.core.cycles += 2;
                    return Ok(pc.wrapping_add(offset as u32));
                }
                self.core.cycles += 1;
            }
            Op::Branch(offset) => {
                self.core.cycles += 2;
                return Ok(pc.wrapping_add(offset as u32));
            }
            Op::BranchLink(offset) => {
                self.set(LR, W::of((pc + 4) | 1));
                self.tick(3);
                return Ok(pc.wrapping_add(offset as u32));
            }
            Op::Bx(m) => return self.exchange(r!(m)),
            Op::Blx(m) => {
                let target = r!(m);
                self.set(LR, W::of((pc + 2) | 1));
                return self.exchange(target);
            }

            Op::Mrs(d, special) => {
                let value = self.read_special(special);
                self.set(d, value);
                self.tick(3);
                return Ok(pc + 4);
            }
            Op::Msr(n, special) => {
                self.write_special(special, r!(n));
                self.core.cycles += 3;
                return Ok(pc + 4);
            }
            Op::Barrier => {
                self.core.cycles += 3;
                return Ok(pc + 4);
            }
            Op::Cps(disable) => {
                self.core.system.primask = disable.into();
                self.core.cycles += 1;
            }
            Op::Nop => self.core.cycles += 1,
            Op::Breakpoint => return Err(Fault::Breakpoint),
            Op::NeedsInterrupt => return Err(Fault::NeedsInterrupt),
            Op::Unknown(code) => return Err(Fault::UnknownInstruction(code)),
        }
        Ok(pc + 2)
    }

    /// Spends cycles. What was weighed falls in the first of them.
    #[inline(always)]
    fn tick(&mut self, cycles: u64) {
        self.watch.settle(self.core.cycles);
        self.core.cycles += cycles;
    }

    #[inline(always)]
    fn get(&self, index: u8) -> W {
        self.core.r[usize::from(index & 15)]
    }

    #[inline(always)]
    fn set(&mut self, index: u8, value: W) {
        self.watch.write(&mut self.core.r[usize::from(index & 15)], value);
    }

    #[inline(always)]
    fn register_or_pc(&self, index: u8) -> W {
        if index == PC { W::of(self.core.pc + 4) } else { self.get(index) }
    }

    #[inline(always)]
    fn special_result(&mut self, d: u8, value: W) -> u32 {
        if d == PC {
            self.core.cycles += 2;
            return self.watch.decide(Decision::Branch, value) & !1;
        }
        self.set(d, if d == SP { value & !3 } else { value });
        self.tick(1);
        self.core.pc + 2
    }

    /// A jump that must stay in Thumb state.
    #[inline(always)]
    fn exchange(&mut self, target: W) -> Result<u32, Fault> {
        let target = self.watch.decide(Decision::Branch, target);
        self.tick(2);
        if target & 1 == 0 { Err(Fault::WildJump(target)) } else { Ok(target - 1) }
    }

    #[inline(always)]
    fn check_stack(&self, lowest: u32) -> Result<(), Fault> {
        if lowest < self.core.stack_limit { Err(Fault::StackOverflow(lowest)) } else { Ok(()) }
    }

    #[inline(always)]
    fn address(&mut self, pointer: W, bytes: u32) -> Result<u32, Fault> {
        let address = self.watch.decide(Decision::Address, pointer);
        if address & (bytes - 1) == 0 { Ok(address) } else { Err(Fault::Unaligned(address)) }
    }

    #[inline(always)]
    fn load(&mut self, t: u8, pointer: W, bytes: u32, signed: bool) -> Result<(), Fault> {
        let address = self.address(pointer, bytes)?;
        self.core.cycles += u64::from(!B::is_single_cycle(address));
        let mut value = self.bus.read(address, self.core.cycles, self.watch)?.through(pointer);
        if bytes < 4 {
            value = (value >> (address % 4 * 8)) & low_bytes(bytes);
        }
        self.watch.latch(&mut self.core.data_bus, value);
        self.set(t, if signed { value.sign_extend(bytes * 8) } else { value });
        self.tick(1);
        Ok(())
    }

    #[inline(always)]
    fn store(&mut self, t: u8, pointer: W, bytes: u32) -> Result<(), Fault> {
        let address = self.address(pointer, bytes)?;
        self.core.cycles += u64::from(!B::is_single_cycle(address));
        self.watch.store(pointer, bytes);
        self.put(address, (self.get(t) & low_bytes(bytes)).through(pointer), bytes)
    }

    /// The data cycle of a store.
    #[inline(always)]
    fn put(&mut self, address: u32, value: W, bytes: u32) -> Result<(), Fault> {
        let shift = if bytes < 4 { address % 4 * 8 } else { 0 };
        self.bus.write(address, value << shift, low_bytes(bytes) << shift, self.core.cycles, self.watch)?;
        self.watch.write(&mut self.core.data_bus, value);
        self.tick(1);
        Ok(())
    }

    #[inline(always)]
    fn load_many(&mut self, base: u8, mut list: u16) -> Result<u32, Fault> {
        let pointer = self.get(base);
        let mut address = self.address(pointer, 4)?;
        // Written back first, so that a base in the list ends with its loaded value.
        self.set(base, pointer + 4 * list.count_ones());
        self.tick(1);
        while list != 0 {
            let index = list.trailing_zeros() as u8;
            let value = self.bus.read(address, self.core.cycles, self.watch)?.through(pointer);
            self.watch.latch(&mut self.core.data_bus, value);
            if index == PC {
                self.tick(1);
                return self.exchange(value);
            }
            self.set(index, value);
            self.tick(1);
            address = address.wrapping_add(4);
            list &= list - 1;
        }
        Ok(self.core.pc + 2)
    }

    #[inline(always)]
    fn store_many(&mut self, base: u8, mut list: u16, push: bool) -> Result<(), Fault> {
        let (old, bytes) = (self.get(base), 4 * list.count_ones());
        let (pointer, new) = if push { (old - bytes, old - bytes) } else { (old, old + bytes) };
        let mut address = self.address(pointer, 4)?;
        if push {
            self.check_stack(address)?;
        }
        self.set(base, new);
        self.tick(1);
        while list != 0 {
            let index = list.trailing_zeros() as u8;
            let value = if index == base { old } else { self.get(index) };
            self.watch.store(pointer + (bytes - 4 * list.count_ones()), 4);
            self.put(address, value.through(pointer), 4)?;
            address = address.wrapping_add(4);
            list &= list - 1;
        }
        Ok(())
    }

    #[inline(always)]
    fn is_active_stack(&self, special: u8) -> bool {
        (special == PSP) == (self.core.system.control & CONTROL_SPSEL != 0)
    }

    #[inline(always)]
    fn read_special(&mut self, special: u8) -> W {
        let control = match special {
            0..=3 => return self.core.flags.apsr(),
            MSP | PSP if self.is_active_stack(special) => return self.get(SP),
            MSP | PSP => self.core.system.other_sp,
            PRIMASK => self.core.system.primask,
            CONTROL => self.core.system.control,
            _ => return W::of(0),
        };
        self.watch.read_back(Decision::Control, W::of(control))
    }

    #[inline(always)]
    fn write_special(&mut self, special: u8, value: W) {
        const STACK: usize = SP as usize;
        match special {
            0..=3 => self.core.flags = Flags::from_apsr(value),
            MSP | PSP if self.is_active_stack(special) => self.core.r[STACK] = value & !3,
            MSP | PSP => self.core.system.other_sp = self.watch.decide(Decision::Control, value) & !3,
            PRIMASK => self.core.system.primask = self.watch.decide(Decision::Control, value) & 1,
            CONTROL => {
                let control = self.watch.decide(Decision::Control, value) & 3;
                let system = &mut self.core.system;
                if (control ^ system.control) & CONTROL_SPSEL != 0 {
                    let parked = self.watch.decide(Decision::Control, self.core.r[STACK]);
                    self.core.r[STACK] = W::of(std::mem::replace(&mut system.other_sp, parked));
                }
                system.control = control;
            }
            _ => {}
        }
    }
}

#[inline(always)]
fn low_bytes(bytes: u32) -> u32 {
    u32::MAX >> (32 - 8 * bytes)
}
