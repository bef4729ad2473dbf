"""The small builds: the paper's three and p256-compact, all on the machine in packed/."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from curverig_common.boards import Board
from curverig_common.curves import CURVES, Curve
from curverig_firmware.cortex_m0plus.unrolled.compact import compact_field
from curverig_firmware.cortex_m0plus.unrolled.nist import words_of
from curverig_firmware.recipe import FieldRoutine, Generated, Recipe, SourceFile
from curverig_firmware.sources import header

HERE = Path(__file__).parent
LOOPED = [HERE / "looped" / name for name in ("carry.S", "multiply.S", "square.S", "montgomery.S")]

TABLE_BITS = (256, 384, 448, 512, 1024, 2048)
"""The operand lengths of the paper's Table 2."""


def recipes(board: Board) -> Iterator[Recipe]:
    for name in ("p256", "p384", "p521"):
        curve = CURVES[name]
        bits = 32 * len(words_of(curve.p))
        sources: list[SourceFile] = [HERE / "packed/co_z.c", *LOOPED]
        routines = [multiplication("int_mul", "words_mul", bits), squaring("int_sqr", "words_sqr", bits)]
        routines.append(reduction("reduce", "packed_reduce", bits))
        if name == "p256":
            sources += [HERE / "looped/karatsuba.c", HERE / "looped/reduce_p192.c"]
            routines += rest_of_table()
        yield packed_recipe(curve, "paper", sources, routines)

    curve = CURVES["p256"]
    sources = [HERE / "packed/collinear.c", LOOPED[0], Generated("field.S", lambda: compact_field(curve.p))]
    routines = [FieldRoutine(name, f"packed_{name}", 32, 32, 32) for name in ("mul", "sub")]
    yield packed_recipe(curve, "compact", sources, routines)


def packed_recipe(
    curve: Curve, variant: str, sources: Sequence[SourceFile], routines: Sequence[FieldRoutine]
) -> Recipe:
    def array(values: Sequence[int]) -> str:
        return f"{{{', '.join(map(hex, values))}}}"

    parameters = {
        "CURVE_BITS": curve.p.bit_length(),
        "CURVE_PRIME": array(words_of(curve.p)),
        "CURVE_ORDER": array(words_of(curve.order)),
        "CURVE_B_BIG_ENDIAN": array(curve.b.to_bytes(curve.bytes)),
    }
    generated = Generated("packed_parameters.h", lambda: header(parameters))
    return Recipe(curve, variant, [generated, *sources], flags=["-Oz"], routines=routines)


def multiplication(name: str, symbol: str, bits: int) -> FieldRoutine:
    return FieldRoutine(name, symbol, bits // 8, bits // 8, bits // 4, bits // 32)


def squaring(name: str, symbol: str, bits: int) -> FieldRoutine:
    return FieldRoutine(name, symbol, bits // 8, 0, bits // 4, bits // 32)


def reduction(name: str, symbol: str, bits: int, modulus_bytes: int = 0) -> FieldRoutine:
    return FieldRoutine(name, symbol, bits // 4, modulus_bytes, bits // 8, bits // 32)


def rest_of_table() -> Iterator[FieldRoutine]:
    yield reduction("reduce_p192", "reduce_p192", 192)
    for bits in TABLE_BITS:
        # One multiplier is within the paper's figures for both its smallest and its partly unrolled one.
        yield multiplication(f"int_mul_small_{bits}", "words_mul", bits)
        yield squaring(f"int_sqr_small_{bits}", "words_sqr_small", bits)
        yield reduction(f"reduce_any_{bits}", "words_montgomery", bits, modulus_bytes=4 + bits // 8)
        if bits > 384:
            yield multiplication(f"int_mul_{bits}", "words_mul", bits)
            yield squaring(f"int_sqr_{bits}", "words_sqr", bits)
        if bits >= 512:
            yield multiplication(f"int_mul_karatsuba_{bits}", "words_mul_karatsuba", bits)
            yield squaring(f"int_sqr_karatsuba_{bits}", "words_sqr_karatsuba", bits)
