//! Loads, stores and the stack.

use curverig_model::{Decision, Fault, Watch, Word};

use crate::Bus;
use crate::decode::{Exchange, Z};
use crate::execute::Step;

impl<W: Word, B: Bus<W>, O: Watch<W>, const HAS_IO: bool> Step<'_, W, B, O, HAS_IO> {
    /// Gives the bits that flip.
    #[inline(always)]
    fn drive_bus(&mut self, value: W) -> W {
        std::mem::replace(&mut self.core.data_bus, value) ^ value
    }

    #[inline(always)]
    pub fn loaded(&mut self, d: u8, value: W, cycles: u8) {
        let drawn = self.replace(d, value) | (self.drive_bus(value) << 16);
        self.watch.weigh(drawn);
        self.tick(cycles);
    }

    #[inline(always)]
    pub fn stored(&mut self, value: W, cycles: u8) {
        let drawn = value | (self.drive_bus(value) << 8);
        self.watch.weigh(drawn);
        self.tick(cycles);
    }

    #[inline(always)]
    pub fn load(&mut self, d: u8, address: W, cycles: u8) -> Result<(), Fault> {
        let place = self.watch.decide(Decision::Address, address);
        let (value, cycles) = match self.bus.ram(place) {
            Some(byte) => (*byte, cycles),
            // An XMEGA's I/O answers a cycle sooner than its RAM.
            None => (self.read_outside_ram(place)?, cycles - u8::from(self.core.variant.is_xmega)),
        };
        self.loaded(d, value.through(address), cycles);
        Ok(())
    }

    #[inline(always)]
    pub fn store(&mut self, value: W, address: W, cycles: u8) -> Result<(), Fault> {
        let place = self.watch.decide(Decision::Address, address);
        self.watch.store(address, 1);
        match self.bus.ram(place) {
            Some(byte) => *byte = value.through(address),
            None => self.write_outside_ram(place, value.through(address))?,
        }
        self.stored(value, cycles);
        Ok(())
    }

    #[inline(always)]
    fn read_outside_ram(&mut self, address: u32) -> Result<W, Fault> {
        if !HAS_IO {
            return Err(Fault::WildRead(address));
        }
        let value = self.core.read_outside_ram(self.r, self.bus, address)?;
        // Every frame reads SP, so a secret in another control must not seem to be in it too.
        if self.core.holds_data(address) || self.core.is_stack_pointer(address) {
            return Ok(value);
        }
        Ok(self.watch.read_back(self.core.decision_at(self.bus, address), value) & 0xff)
    }

    #[inline(always)]
    fn write_outside_ram(&mut self, address: u32, value: W) -> Result<(), Fault> {
        if !HAS_IO {
            return Err(Fault::WildWrite(address));
        }
        if self.core.holds_data(address) {
            self.core.write_data_register(self.r, address, value);
            return Ok(());
        }
        let byte = self.watch.decide(self.core.decision_at(self.bus, address), value);
        self.core.write_control(self.bus, address, byte)
    }

    #[inline(always)]
    pub fn read_io(&mut self, io: u8) -> Result<W, Fault> {
        self.read_outside_ram(self.core.variant.io_start + u32::from(io))
    }

    #[inline(always)]
    pub fn write_io(&mut self, io: u8, value: W, cycles: u8) -> Result<(), Fault> {
        self.write_outside_ram(self.core.variant.io_start + u32::from(io), value)?;
        self.stored(value, cycles);
        Ok(())
    }

    #[inline(always)]
    pub fn load_from_program(&mut self, d: u8, extended: bool, increments: bool) -> Result<(), Fault> {
        let address = self.pair(Z);
        let page = if extended { self.core.controls.rampz << 16 } else { 0 };
        let place = page | self.watch.decide(Decision::Address, address);
        let byte = self.bus.program_byte(place).ok_or(Fault::WildRead(place))?;
        if increments {
            self.point(Z, address + 1);
            if extended {
                let carry = self.watch.decide(Decision::Control, (address + 1) >> 16);
                self.core.controls.rampz += carry;
            }
        }
        self.loaded(d, W::of(byte.into()).through(address), 3);
        Ok(())
    }

    #[inline(always)]
    pub fn exchange(&mut self, d: u8, kind: Exchange) -> Result<(), Fault> {
        let (address, operand) = (self.pair(Z), self.r[usize::from(d)]);
        let place = self.watch.decide(Decision::Address, address);
        let byte = self.bus.ram(place).ok_or(Fault::WildWrite(place))?;
        let old = byte.through(address);
        let new = match kind {
            Exchange::Xch => operand,
            Exchange::Las => old | operand,
            Exchange::Lac => old & !operand,
            Exchange::Lat => old ^ operand,
        };
        *byte = new.through(address);
        self.watch.store(address, 1);
        self.loaded(d, old, 1);
        self.stored(new, 1);
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, value: W) -> Result<(), Fault> {
        let sp = self.core.controls.sp;
        self.core.check_stack(sp)?;
        *self.bus.ram(sp).ok_or(Fault::StackOverflow(sp))? = value;
        self.watch.push(sp);
        self.core.controls.sp = sp - 1;
        Ok(())
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Result<W, Fault> {
        let sp = self.core.controls.sp + 1;
        let value = *self.bus.ram(sp).ok_or(Fault::WildRead(sp))?;
        self.core.controls.sp = sp;
        Ok(value)
    }
}
