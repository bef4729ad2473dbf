"""Ordinary programs with no harness, linked by each architecture's usual tools."""

import io

from intelhex import IntelHex


def as_hex(segments):
    memory, text = IntelHex(), io.StringIO()
    for address, data in segments:
        memory.puts(address, data)
    memory.write_hex_file(text)
    return text.getvalue().encode()
