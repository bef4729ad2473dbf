"""Firmware images: ELF, HEX and raw files, with their descriptor, symbols and lines."""
