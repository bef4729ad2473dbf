"""The toy operation `blend`, added by one file."""

import json

import pytest
from playwright.sync_api import expect

SOURCE = """#include <stdint.h>
volatile uint8_t sink;
int curverig_blend(const uint8_t *text, uint8_t *mix, const uint8_t *pad) {
    unsigned any = 0;
    for (int i = 0; i < 12; i++) {
        mix[i] = text[i] + pad[i];
        any |= pad[i];
    }
    FAULT;
    return (any - 1) >> 8 & 1;
}
"""
FAULT_LINE = 9


@pytest.fixture(scope="module")
def blend(build, tmp_path_factory):
    source = tmp_path_factory.mktemp("blend") / "blend.c"
    source.write_text(SOURCE)
    own = ["--curve", "p256", "--operation", "blend", "--source", source]
    return lambda fault="", board="stm32l053": build(board, "mine", *own, "-D", f"FAULT={fault}")


def checked(tree, elf, jobs):
    return json.loads(tree.curverig("check", elf, "--jobs", jobs, "--traces", 400, "--json").stdout)


@pytest.mark.parametrize("board", ["stm32l053", "atxmega128d4", "msp430f1611", "bcm2835"])
def test_check(tree, blend, board):
    report = checked(tree, blend(board=board), "bench,ct,spa,tvla")
    assert [job["state"] for job in report["jobs"]] == ["done"] * 4
    assert (report["operation"], report["bench"]["correct"]) == ("blend", True)
    assert (report["ct"]["verdict"], report["ct"]["secrets"]) == ("constant", ["pad", "randomness"])
    assert report["tvla"]["verdict"] == "leak"
    assert "a fixed pad against random ones" in report["tvla"]["scope"]


def test_its_faults_are_found(tree, blend):
    assert "wrong answer for text" in checked(tree, blend("mix[11] ^= 1"), "bench")["jobs"][0]["error"]
    assert checked(tree, blend("if (text[3] & 1) sink = 1, sink = 2"), "ct")["ct"]["verdict"] == "constant"
    ct = checked(tree, blend("if (pad[3] & 1) sink = 1, sink = 2"), "ct")["ct"]
    assert (ct["headline"], ct["sites"][0]["line"]) == ("Depends on the pad", FAULT_LINE)


def test_run_names_its_buffers(lab, blend, tmp_path):
    vectors = tmp_path / "vectors.json"
    vectors.write_text(json.dumps([{"text": "01" * 12, "pad": "ff" * 11 + "01"}]))
    (answer,) = json.loads(lab.curverig("run", blend(), "--vectors", vectors, "--json"))
    assert answer["result"] == "00" * 11 + "02"


def test_the_api_and_the_pages(lab, blend, build):
    first, second = (lab.measure(blend(), jobs="bench,ct", project="operation") for _ in range(2))
    assert (second["operation"], second["bench"]["correct"]) == ("blend", True)
    lab.measure(build("stm32l053", "x25519-fast"), jobs="bench", project="operation")
    listed = lab.http.get("/api/v1/builds?project=operation&operation=blend").json()["items"]
    assert [each["id"] for each in listed] == [second["id"], first["id"]]
    paths = [f"{path}?project=operation&operation=blend" for path in ("/", "/history", "/ranking")]
    for path in [*paths, f"/builds/{second['id']}", f"/compare?baseline={first['id']}&build={second['id']}"]:
        page = lab.http.get(path).text
        assert "blend" in page and f"{second['bench']['cycles']:,}" in page, path


def test_the_form_submits_it(page, blend):
    page.goto("/submit")
    page.get_by_label("Firmware").set_input_files(blend("if (pad[3] & 1) sink = 1, sink = 2"))
    page.get_by_role("button", name="Submit").click()
    expect(page.locator(".verdict.bad[href='#ct']")).to_contain_text("Depends on the pad")
    expect(page.locator("main")).to_contain_text("blend")
