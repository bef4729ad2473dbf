"""One function of a program that has no harness."""

import json

import pytest

import curverig
from curverig_agents.benches.simulated import SimulatedBench, simulate
from curverig_agents.jobs import local
from curverig_agents.stimuli import Stimulus
from curverig_common.boards import BOARDS
from curverig_common.comparing.gates import judge, parse_gates
from curverig_common.errors import InputError
from curverig_common.image.direct import read_function
from curverig_common.image.symbols import Symbols
from curverig_common.jobs.options import Options
from tests.support import processes
from tests.support.firmware import BOARD_OF_EACH_ARCHITECTURE
from tests.support.programs import COMPARISONS, as_hex, linked

each_architecture = pytest.mark.parametrize("board", [*BOARD_OF_EACH_ARCHITECTURE, "atmega328p"])
PAIR = ["secret:16", "public:16"]

PROGRAM = """typedef unsigned char u8;
#define KEPT __attribute__((noinline, used))
u8 table[4] = {11, 22, 33, 44}, zeroed[4], stash;
KEPT void look_up(u8 *out) { for (int i = 0; i < 4; i++) out[i] = table[i] + zeroed[i]; }
KEPT void copy(u8 *out, const u8 *in, unsigned n) { while (n--) *(volatile u8 *)out++ = *in++; }
KEPT void count(u8 *out) { static u8 calls = 5; *out = calls++; }
KEPT void later(const u8 *key) { if (stash & 1) zeroed[0]++, *(volatile u8 *)table = 1; stash = *key; }
KEPT void spin(const u8 *key) { for (;;) *(volatile u8 *)&stash = *key; }
KEPT int peek(volatile u8 *device) { return *device; }
KEPT void many(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, u8 *out)
{ out[0] = a; out[1] = d; out[2] = e; out[3] = i; out[4] = j; out[5] = k >> 8; }
KEPT void keep(const u8 *key) { volatile u8 own[16]; for (volatile int i = 0; i < 16; i++) own[i] = key[i]; }
KEPT void wipe(const u8 *key) {
    volatile u8 own[16];
    for (volatile int i = 0; i < 16; i++) own[i] = key[i];
    for (volatile int i = 0; i < 16; i++) own[i] = 0;
}
int main(void) { look_up(zeroed); return 0; }
"""


def check(source, board, entry, arg, **options):
    return curverig.check(linked(source, board), board=board, entry=entry, arg=arg, **options)


def answers(board, entry, arg, calls=1):
    image = read_function(linked(PROGRAM, board), BOARDS[board], entry, arg)
    target, stimulus = simulate(image), Stimulus.of(image.operation.defaults())
    quick = target.inspector.call_all([stimulus])
    made = [target.call(stimulus) for _ in range(calls)]
    assert made[:1] == quick
    return [list(answer.result) for answer in made]


def gate(name, report, baseline=None):
    return judge(parse_gates(name)[0], report, baseline).state


@each_architecture
def test_an_early_return_is_variable_at_its_line_and_a_masked_comparison_is_not(board):
    report = check(COMPARISONS, board, "early", PAIR)
    assert (report.error, report.ct.verdict, report.ct.varies_with) == (None, "variable", ["arg1"])
    assert {(site.function, site.line) for site in report.ct.sites} == {("early", 3)}
    assert report.bench.cycles_min < report.bench.cycles_max
    assert check(COMPARISONS, board, "masked", PAIR, jobs="ct").ct.verdict == "constant"


@pytest.mark.parametrize("arg", [["secret:16"] * 2, ["hex:" + "5a" * 16, "secret:16"], ["secret:16", "tag"]])
def test_whatever_it_is_compared_with(arg):
    assert check(COMPARISONS, "stm32l053", "early", arg, jobs="ct").ct.verdict == "variable"


@each_architecture
def test_a_function_that_returns_before_it_reads_its_secret_is_not_cleared(board):
    result = check(PROGRAM, board, "copy", ["out:8", "secret:8", 0], jobs="ct").ct
    assert (result.verdict, result.reason.partition(":")[0]) == ("inconclusive", "no call read arg2")


def test_tvla_varies_every_secret():
    result = check(PROGRAM, "stm32l053", "copy", ["secret:8", "secret:8", 8], jobs="tvla", traces=2000).tvla
    assert (result.verdict, result.varied) == ("leak", "arg1 and arg2")


def test_answers_are_never_called_correct():
    report = check(COMPARISONS, "stm32l053", "masked", PAIR, jobs="bench")
    bench = report.bench
    assert (bench.correct, bench.verdict, bench.grade, bench.answers_checked) == (
        False,
        "unchecked",
        "unsure",
        0,
    )
    assert bench.headline == "Answers not checked" and gate("correct", report, report) == "undecided"


def test_other_functions_and_arguments_are_no_baseline():
    calls = [("masked", PAIR), ("early", PAIR), ("masked", PAIR[::-1])]
    first, *others = (check(COMPARISONS, "stm32l053", *call, jobs="bench") for call in calls)
    assert [gate("cycles", first, each) for each in (first, *others)] == ["passed", "undecided", "undecided"]


@each_architecture
def test_tvla_finds_a_secret_that_is_handled_and_doubts_one_that_is_left_alone(board):
    handled = check(PROGRAM, board, "copy", ["out:8", "secret:8", 8], jobs="tvla", traces=2000)
    alone = check(PROGRAM, board, "copy", ["out:8", "public:8", 8, "secret:8"], jobs="tvla", traces=2000)
    assert (handled.tvla.verdict, alone.tvla.verdict) == ("leak", "inconclusive")
    assert alone.tvla.leaking_samples == 0 and "no call read arg4" in alone.tvla.reason
    assert handled.tvla.leaking_functions[0].function == "copy"


@each_architecture
def test_data_and_arguments_are_in_place(board):
    assert answers(board, "look_up", ["out:4"]) == [[11, 22, 33, 44]]
    assert answers(board, "copy", ["out:3", "hex:0a0B0c", "3"]) == [[10, 11, 12]]
    assert answers(board, "copy", ["out:2", "table", "0x2"]) == [[11, 22]]
    assert answers(board, "count", ["out:1"], calls=3) == [[5], [6], [7]]
    assert answers(board, "many", [*map(str, range(1, 11)), "-512", "out:6"]) == [[1, 4, 5, 9, 10, 254]]


@each_architecture
def test_a_secret_that_waits_for_the_next_call_is_followed(board):
    ct = check(PROGRAM, board, "later", ["secret:1"], jobs="ct").ct
    assert ct.verdict != "constant" and "stash" in ct.carried_state


@each_architecture
def test_what_it_leaves_behind(board):
    report = check(PROGRAM, board, "copy", ["out:8", "secret:9", 9], jobs="bench")
    [stray] = report.bench.stray_writes
    assert (stray.where, stray.function, stray.line) == ("past the end of arg1, at arg1[8]", "copy", 5)
    assert (report.bench.verdict, gate("correct", report, report)) == ("incorrect", "failed")

    kept, wiped = (
        check(PROGRAM, board, name, ["secret:16"], jobs="bench").bench for name in ("keep", "wipe")
    )
    assert (kept.secrets_left.stack_bytes, [each.form for each in kept.secrets_left.copies]) == (
        16,
        ["verbatim"],
    )
    assert dict(wiped.rows())["secrets left"] == "none" and 16 < wiped.stack_bytes < 48


@pytest.mark.parametrize("board", ["stm32l053", "atxmega128d4", "bcm2835"])
def test_the_heap_of_a_c_library(board):
    source = "#include <stdlib.h>\nvoid use(int n) { char *volatile p = malloc(n); p[0] = 1; free(p); }\n"
    small, large = (
        check(source + "int main(void) {}", board, "use", [n], jobs="bench").bench for n in (200, 600)
    )
    assert 200 <= small.heap_bytes <= 232 and large.heap_bytes - small.heap_bytes == 400
    assert small.stack_bytes == large.stack_bytes < 200


@pytest.mark.parametrize(
    ("board", "device"),
    [
        ("stm32l053", 0x40025008),
        ("atxmega128d4", 0xC2),
        ("atmega328p", 0x78),
        ("msp430f1611", 0x1A4),
        ("bcm2835", 0x20104008),
    ],
)
@pytest.mark.parametrize("job", ["bench", "ct"])
def test_a_missing_peripheral_is_named_with_its_line(board, device, job):
    error = check(PROGRAM, board, "peek", [device], jobs=job).error
    assert f"address {device:#x} " in error and "program.c:9)" in error and "peripheral" in error


@each_architecture
def test_one_that_never_returns_fails_every_job(board):
    report = check(PROGRAM, board, "spin", ["secret:1"], jobs="bench,ct,tvla", max_cycles=10_000)
    assert all("hangs" in job.error and "in spin" in job.error for job in report.jobs)


def test_a_hex_file_has_its_data_only_if_its_start_up_code_calls_the_function():
    board, elf = BOARDS["atmega328p"], linked(PROGRAM, "atmega328p")
    file = as_hex(read_function(elf, board, "main", []).segments)
    at = {name: hex(Symbols(elf).address_of(name)) for name in ("look_up", "count", "copy")}
    answer = simulate(read_function(file, board, at["look_up"], ["out:4"])).call(Stimulus.of({}))
    assert list(answer.result) == [11, 22, 33, 44]
    assert "give the ELF" in curverig.check(file, board=board.name, entry=at["count"], arg="out:1").error

    report = curverig.check(file, board=board.name, entry=at["copy"], arg="out:4,secret:4,4")
    assert (report.ct.verdict, report.bench.static_bytes, report.bench.heap_bytes) == ("constant", None, None)
    assert read_function(elf, board, at["copy"], []).operation.name == "copy()"


def test_a_bench_that_is_no_simulator_refuses_it():
    image = read_function(linked(COMPARISONS, "stm32l053"), BOARDS["stm32l053"], "early", PAIR)
    bench = SimulatedBench(image.board)
    bench.instruments = frozenset({"scope"})
    assert "firmware build --entry" in local.check(bench, image, Options()).error


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"entry": None, "arg": None}, "no curverig harness.*--board, --entry and --arg"),
        ({"entry": None}, "needs an entry"),
        ({"board": None}, "needs a board"),
        ({"board": "atmega328p"}, "another chip"),
        ({"entry": "earl"}, "did you mean 'early'"),
        ({"entry": "0x100"}, "no code at 0x100"),
        ({"arg": ["secret:0"]}, "between 1 and"),
        ({"arg": ["secret:9000"]}, "the arguments need"),
        ({"arg": ["sekret:4"]}, "is none of"),
        ({"arg": ["hex:123"]}, "3 hex digits"),
        ({"arg": ["nothing"]}, "neither a number nor a symbol"),
        ({"arg": [2**32]}, "does not fit"),
        ({"arg": [1] * 17}, "16 arguments"),
    ],
)
def test_a_wrong_request_names_its_cause(changes, message):
    request = {"board": "stm32l053", "entry": "early", "arg": PAIR} | changes
    with pytest.raises(InputError, match=message):
        curverig.check(linked(COMPARISONS, "stm32l053"), **request)


def test_the_command(tmp_path):
    file, page = tmp_path / "program.elf", tmp_path / "report.html"
    file.write_bytes(linked(COMPARISONS, "stm32l053"))
    call = ["--board", "stm32l053", "--entry", "early", "--arg", "secret:16", "--arg", "public:16"]
    done = processes.curverig("check", file, *call, "--gate", "sites", "--json", "--html", page)
    report = json.loads(done.stdout)
    assert (done.returncode, report["operation"]) == (1, "early(secret:16, public:16)")
    assert "Answers not checked" in page.read_text() and "Correct" not in page.read_text()
