"""ChipWhisperers at the USB layer, each wired to an emulated board. The library above is the real one."""

import struct
import threading
from collections import defaultdict

import numpy as np
import usb1

from curverig_agents import _native
from curverig_common.image.reader import read_image

READ_BULK, READ_CONTROL, WRITE_CONTROL, STREAM, FPGA_STATUS, FIRMWARE_VERSION = (
    0x10,
    0x12,
    0x13,
    0x14,
    0x15,
    0x17,
)
USART_DATA, USART_CONFIGURATION, XMEGA = 0x1A, 0x1B, 0x20
GAIN, SETTINGS, STATUS, FIFO, CLOCKS, SYSTEM_HZ, ADC_HZ, VERSION = 0, 1, 2, 3, 6, 7, 8, 10
DECIMATE, SAMPLES, FIFO_BYTES, TRIGGER_TICKS, OFFSET, RECONFIGURE = 15, 16, 18, 20, 26, 52
PDI_FLASH, PDI_SIGNATURE = 0x80_0000, 0x100_0090

# How much of a cycle's charge flows in each quarter of it.
PULSE = np.array([1, 0.5, 0.25, 0.125])
COUNTS_PER_BIT = 4


class Device:
    """The microcontroller that all of them have: its USB requests, serial line and XMEGA programmer."""

    def __init__(self, board, noise=0.0):
        """`noise` is in ADC counts."""
        self.board, self.noise = board, noise
        self.is_plugged_in = True
        self.calls_captured = 0
        self.lost_triggers, self.spikes, self.late = set(), set(), {}
        """By the number of the call. `late` says by how many ADC clocks."""
        self.is_armed = False
        self._image, self._baud, self._received = None, 0, b""
        self._pdi_buffer, self._pdi_status = bytearray(256), bytes(3)

    def plug_in(self, monkeypatch):
        monkeypatch.setattr(usb1, "USBContext", lambda: self)
        return self

    # As a context, a device and a handle of libusb's.

    def open(self):
        return self

    def close(self):
        pass

    def getDeviceIterator(self, skip_on_error):
        return [self] * self.is_plugged_in

    def getVendorID(self):
        return 0x2B3E

    def getProductID(self):
        return self.product_id

    def getProduct(self):
        return self.product

    def getSerialNumber(self):
        return "50203120374a3850"

    def controlWrite(self, kind, request, value, index, data, timeout):
        self._require_cable()
        data = bytes(data)
        if request == USART_DATA:
            self._send(data)
        elif (request, value) == (USART_CONFIGURATION, 0x10):
            self._baud = int.from_bytes(data[:4], "little")
        elif request == XMEGA:
            self._program(value & 0xFF, value >> 8, data)
        else:
            self.write(request, value, data)

    def controlRead(self, kind, request, value, index, length, timeout):
        self._require_cable()
        if request == FIRMWARE_VERSION:
            data = bytes([1, 66, 0])
        elif (request, value) == (USART_CONFIGURATION, 0x14):
            self._run()
            data = bytes([min(len(self._received), 128)])
        elif request == USART_DATA:
            data, self._received = self._received[:length], self._received[length:]
        elif request == XMEGA:
            data = self._pdi_status if value == 0x20 else self._pdi_buffer[value >> 8 :]
        else:
            data = self.read(request, length)
        return bytearray(data[:length].ljust(length, b"\0"))

    def _require_cable(self):
        if not self.is_plugged_in:
            raise usb1.USBErrorNoDevice(-4)

    def _program(self, command, offset, data):
        board = self.board
        if command == 0x01:
            board.halt()
        elif command == 0x02:
            flash = board.chip.read_program(0, board.board.flash.bytes)
            self._image = read_image(flash) if b"curverig" in flash else None
            board.restart()
        elif command == 0x03:
            board.chip.erase()
        elif command == 0x04:
            address, length = struct.unpack_from("<IH", data, 2)
            board.write_flash(address - PDI_FLASH, bytes(self._pdi_buffer[:length]))
        elif command == 0x05:
            address, length = struct.unpack_from("<IH", data, 1)
            self._pdi_buffer[:length] = (
                self.board.signature
                if address == PDI_SIGNATURE
                else board.chip.read_program(address - PDI_FLASH, length)
            )
        elif command == 0x22:
            self._pdi_buffer[offset : offset + len(data)] = data

    def _send(self, data):
        board, chip = self.board, self.board.chip
        self._run()
        # The firmware divides whatever clock it is given.
        if not chip.baud or abs(self._baud / (chip.baud * self.board_hz / chip.clock_hz) - 1) > 0.02:
            return
        board.send(data)
        while self.is_armed and board.is_busy and chip.pc != self._image.entry:
            chip.run(2000, self._image.entry)
        if self.is_armed and chip.pc == self._image.entry:
            self.calls_captured += 1
            if self.calls_captured not in self.lost_triggers:
                self.trigger()

    def _run(self):
        self._received += self.board.advance()
        for _ in range(200):
            if self.board.is_busy:
                self._received += self.board.advance()

    def sample(self, ticks, per_cycle, gain, bits):
        """The ADC at these of its clocks after the trigger. The chip stands at the call's entry."""
        chip, number = self.board.chip, self.calls_captured
        ticks = ticks - self.late.get(number, 0)
        cycles = ticks // per_cycle - (chip.cycles - chip.trigger_rose)
        start = max(0, int(cycles[0]))
        power = np.zeros((1, max(1, int(cycles[-1]) + 1 - start)), np.int16)
        byte = (self._image.addresses["scalar"], 1)
        snapshot = _native.Snapshot(chip.copy(), [byte], byte, 10**9)
        snapshot.threads = 1
        snapshot.record(([chip.read_ram(*byte)], [number]), (0, 0), start, False, power)
        flipped = np.where(cycles < 0, 0, power[0, np.maximum(cycles - start, 0)]) / _native.ADC_GAIN
        counts = gain * COUNTS_PER_BIT * flipped * PULSE[ticks % per_cycle]
        counts += np.random.default_rng(number).normal(0, self.noise, len(counts))
        counts[len(counts) // 2] += 2**bits * (number in self.spikes)
        return np.clip(np.rint(counts) + 2 ** (bits - 1), 0, 2**bits - 1).astype(np.uint32)


class Lite(Device):
    product_id, product, hardware, buffer_samples = 0xACE2, "ChipWhisperer Lite", 8, 24_573
    adc_bits = 10

    def __init__(self, *arguments, **keys):
        super().__init__(*arguments, **keys)
        self.registers = defaultdict(bytes, {CLOCKS: bytes([0, 1, 1, 0])})
        self.windows = []
        """The offset, samples and decimation of each capture."""
        self.miscount = 0
        self._asked, self._fifo = (0, 0), b""

    def number(self, register):
        return int.from_bytes(self.registers[register], "little")

    @property
    def board_hz(self):
        _, multiplier, divider, _ = self.registers[CLOCKS]
        return 96e6 * (multiplier + 1) / (divider + 1)

    @property
    def ticks_per_cycle(self):
        return 1 if self.registers[CLOCKS][0] & 2 else 4

    @property
    def decibels(self):
        return 50 * 3.3 * self.number(GAIN) / 256 + (5.5 if self.number(SETTINGS) & 2 else -6.5)

    def write(self, request, value, data):
        if request in (READ_BULK, READ_CONTROL, WRITE_CONTROL):
            self._asked = struct.unpack_from("<II", data)
        if request == WRITE_CONTROL:
            self._write_register(self._asked[1], data[8:])

    def read(self, request, length):
        return {FPGA_STATUS: b"\x01"}.get(request, b"") if request != READ_CONTROL else self._read_register()

    def bulkRead(self, endpoint, length, timeout):
        self._require_cable()
        if self._asked[0] != length:
            raise usb1.USBErrorTimeout(-7)
        return bytearray(self._read_register()[:length].ljust(length, b"\0"))

    def bulkWrite(self, endpoint, data, timeout):
        """Only the glitch module's configuration comes this way."""

    def trigger(self):
        offset, samples, step = self.number(OFFSET), self.number(SAMPLES), self.number(DECIMATE) + 1
        self.windows.append((offset, samples, step))
        ticks = offset + step * np.arange(self.capacity(samples) // 3 * 3)
        self._fill(self.sample(ticks, self.ticks_per_cycle, 10 ** ((self.decibels - 25) / 20), self.adc_bits))

    def capacity(self, samples):
        return min(samples + 45, self.buffer_samples)

    def pack(self, counts):
        return (counts[0::3] | counts[1::3] << 10 | counts[2::3] << 20).astype(">u4").tobytes()

    def _fill(self, counts):
        self._fifo, self.is_armed = self.pack(counts), False

    def _write_register(self, register, data):
        before, self.registers[register] = self.number(register), data
        if register != SETTINGS:
            return
        if data[0] & 0x01:
            self.registers[SAMPLES] = self.buffer_samples.to_bytes(4, "little")
        if data[0] & 0x08 != before & 0x08:
            self.is_armed = bool(data[0] & 0x08)
        if data[0] & 0x40 and self.is_armed:
            # A forced trigger fills the buffer with something that looks like a trace.
            self._fill(np.full(self.capacity(self.number(SAMPLES)) // 3 * 3, 700, np.uint32))

    def _read_register(self):
        register = self._asked[1]
        numbers = {
            STATUS: 1 if self.is_armed else 2 * bool(self._fifo),
            CLOCKS: self.number(CLOCKS) | 0x0200_00E0,
            SYSTEM_HZ: 96_000_000,
            ADC_HZ: round(self.board_hz * self.ticks_per_cycle * 2**23 / 96e6),
            VERSION: self.hardware << 11 | 1,
            FIFO_BYTES: len(self._fifo),
            TRIGGER_TICKS: ((self.board.chip.pulse_cycles or 0) + self.miscount)
            * self.ticks_per_cycle
            % 2**32,
            RECONFIGURE: 0,
        }
        if register in numbers:
            return numbers[register].to_bytes(4, "little")
        return b"\xac" + self._fifo if register == FIFO else self.registers[register]


class Pro(Lite):
    product_id, product, hardware, buffer_samples = 0xACE3, "ChipWhisperer CW1200", 9, 98_119

    def __init__(self, *arguments, **keys):
        super().__init__(*arguments, **keys)
        self._is_streaming, self._has_samples = False, threading.Event()

    def write(self, request, value, data):
        if request == STREAM:
            self._is_streaming = any(data)
            self._has_samples.clear()
        super().write(request, value, data)

    def capacity(self, samples):
        return samples + 3 if self.number(SETTINGS) & 0x10 else super().capacity(samples)

    def trigger(self):
        super().trigger()
        self._has_samples.set()

    def bulkRead(self, endpoint, length, timeout):
        if not self._is_streaming:
            return super().bulkRead(endpoint, length, timeout)
        if not self._has_samples.wait(timeout / 1000):
            raise usb1.USBErrorTimeout(-7)
        self._has_samples.clear()
        blocks = (b"\xac" + self._fifo[at : at + 4095].ljust(4095, b"\0") for at in range(0, length, 4095))
        return bytearray(b"".join(blocks)[:length])


class Husky(Lite):
    """Its PLL is a file of registers that is always locked, and it does not stream."""

    product_id, product, hardware, buffer_samples = 0xACE5, "ChipWhisperer Husky", 10, 131_070
    adc_bits = 12
    PLL, SEGMENTS, CAPTURE_DONE, MOST_SAMPLES, SAD_SAMPLES = 0x29, 32, 89, 93, 104

    def __init__(self, *arguments, **keys):
        super().__init__(*arguments, **keys)
        self.registers[self.SEGMENTS] = self.registers[self.CAPTURE_DONE] = b"\x01"
        self.registers[self.MOST_SAMPLES] = self.buffer_samples.to_bytes(4, "little")
        self.registers[self.SAD_SAMPLES] = b"\xc0"
        self._pll, self._pll_address = defaultdict(int), 0

    @property
    def board_hz(self):
        pll = self._pll
        oscillator = 12e6 * (pll[29] & 0x3FFF) * (4 + (pll[29] >> 14))
        return oscillator / (4 + (pll[30] & 3)) / (pll[37] & 0x3FFF or 1)

    @property
    def ticks_per_cycle(self):
        return (self._pll[37] & 0x3FFF) // (self._pll[49] & 0x3FFF or 1)

    @property
    def decibels(self):
        return 15 + 50 * self.number(GAIN) / 109

    def write(self, request, value, data):
        if request == self.PLL:
            self._pll_address = data[1]
            if data[0]:
                self._pll[data[1]] = int.from_bytes(data[3:], "little")
        super().write(request, value, data)

    def read(self, request, length):
        if request != self.PLL:
            return super().read(request, length)
        locked = (self._pll_address == 7) << 11
        return b"\x02" + (self._pll[self._pll_address] | locked).to_bytes(2, "little")

    def capacity(self, samples):
        return samples + 6 - samples % 6

    def pack(self, counts):
        pairs = (counts[0::2] << 12 | counts[1::2]).astype(">u4")
        return pairs.view(np.uint8).reshape(-1, 4)[:, 1:].tobytes()

    def _read_register(self):
        return self._fifo if self._asked[1] == FIFO else super()._read_register()


class Nano(Device):
    product_id, product = 0xACE0, "ChipWhisperer Nano"
    CLOCK_OUT, ADC_CLOCK, ARM, SAMPLES = 0x27, 0x28, 0x29, 0x2A

    def __init__(self, *arguments, **keys):
        super().__init__(*arguments, **keys)
        self._settings, self._trace = defaultdict(bytes), b""

    @property
    def board_hz(self):
        return 240e6 / self._settings[self.CLOCK_OUT][0]

    def write(self, request, value, data):
        self._settings[request] = data
        self.is_armed |= request == self.ARM

    def read(self, request, length):
        return bytes([not self.is_armed]) if request == self.ARM else self._settings[request]

    def bulkRead(self, endpoint, length, timeout):
        return bytearray(self._trace[:length])

    def trigger(self):
        assert self._settings[self.ADC_CLOCK][0] == self._settings[self.CLOCK_OUT][0]
        samples = int.from_bytes(self._settings[self.SAMPLES], "little")
        self._trace = self.sample(np.arange(samples), 1, 1 / COUNTS_PER_BIT, 8).astype(np.uint8).tobytes()
        self.is_armed = False
