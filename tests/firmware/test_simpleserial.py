import pytest
from hypothesis import given
from hypothesis import strategies as st

from curverig_agents.harness.simpleserial import (
    MAX_DATA,
    decode_frame,
    decode_reply,
    encode_frame,
    encode_request,
)
from curverig_common.errors import BenchError

payloads = st.binary(max_size=MAX_DATA) | st.lists(st.sampled_from([0, 1, 255]), max_size=MAX_DATA).map(bytes)


def test_chipwhisperers_acknowledgement():
    assert decode_reply(bytes.fromhex("03 65 01 02 eb 00")) == ("e", b"\0")


@given(payloads, st.integers(0, 255))
def test_a_request_survives_its_frame(data, subcommand):
    frame = encode_request("p", data, subcommand)
    assert frame.index(0) == len(frame) - 1
    assert decode_frame(frame) == bytes([ord("p"), subcommand, len(data)]) + data


@given(st.binary(min_size=1, max_size=64).map(lambda data: data.replace(b"\0", b"\1")), st.data())
def test_a_flipped_data_bit_is_noticed(data, draw):
    frame = bytearray(encode_frame(b"r" + bytes([len(data)]) + data))
    frame[draw.draw(st.integers(1, len(data) + 2))] ^= 1 << draw.draw(st.integers(0, 7))
    with pytest.raises(BenchError, match="corrupt serial frame"):
        decode_reply(bytes(frame))


@pytest.mark.parametrize(
    ("frame", "cause"),
    [(b"", "end"), (b"\0", "CRC"), (b"\x09ab\0", "cut short"), (encode_frame(b"r\x05ab"), "length")],
)
def test_a_corrupt_frame_names_its_cause(frame, cause):
    with pytest.raises(BenchError, match=cause):
        decode_reply(frame)
