"""The toy job `budget`, added by its own files alone."""

import csv
import io
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

TIGHT = "one call, against 1,000 cycles"


@pytest.fixture(scope="module")
def elf(build):
    return build("stm32l053", "x25519-fast")


def test_check(lab, elf, tmp_path):
    junit, html = tmp_path / "junit.xml", tmp_path / "report.html"
    report = json.loads(lab.curverig("check", elf, "--jobs", "bench,budget", "--json"))
    cycles = report["bench"]["cycles"]
    assert [report["budget"][name] for name in ("cycles", "grade")] == [cycles, "good"]

    tight = ["--jobs", "budget", "--cycle-budget", 1000]
    terminal = lab.curverig("check", elf, *tight, "--junit", junit, "--html", html)
    case = ElementTree.parse(junit).find("*/testcase[@name='budget']/system-out").text
    for text in (terminal, case, html.read_text()):
        assert [phrase for phrase in ("Over budget", "bad", "simulated", TIGHT) if phrase not in text] == []
    assert f"{1000 - cycles:,}" in terminal and f"{1000 - cycles:,}" in html.read_text()

    saved = tmp_path / "report.json"
    saved.write_text(json.dumps(report))
    lab.curverig("check", elf, "--jobs", "bench", "--gate", "cycles", "--baseline", saved)


def test_its_option_is_documented_and_checked(lab, tree, elf):
    assert "Cycles that a call may take" in lab.curverig("check", "--help")
    assert "cycle_budget" in lab.http.get("/openapi.json").text
    refused = tree.curverig("check", elf, "--jobs", "budget", "--cycle-budget", 0)
    assert (refused.returncode, "budget" in refused.stderr) == (2, True)


def test_a_bench_without_its_instrument_does_not_offer_it(tree):
    script = "from curverig_common.jobs.catalogue import *; print(jobs_for([]), '/', jobs_for(['scope']))"
    printed = subprocess.check_output([sys.executable, "-c", script], env=tree.environment(), text=True)
    assert ["budget" in half for half in printed.split("/")] == [False, True]


def test_the_api_and_the_pages(lab, elf):
    asked = {"jobs": "bench,budget", "project": "job"}
    loose, first, tight = (lab.measure(elf, **asked, cycle_budget=n) for n in (10**8, 1000, 1000))
    assert (loose["budget"]["verdict"], tight["budget"]["verdict"]) == ("within", "over")
    verdict = {
        "word": "over",
        "grade": "bad",
        "headline": "Over budget",
        "source": "simulated",
        "scope": TIGHT,
    }
    assert lab.http.get("/api/v1/builds?project=job").json()["items"][0]["verdicts"]["budget"] == verdict
    row = next(csv.DictReader(io.StringIO(lab.http.get("/api/v1/builds.csv?project=job").text)))
    assert (row["budget_headline"], row["budget_scope"]) == ("Over budget", TIGHT)
    assert "budget: Over budget (bad)" in lab.curverig("builds", "list", "--project", "job")

    unlike = lab.http.get(f"/api/v1/builds/{tight['id']}/compare/{loose['id']}").json()["not_compared"]
    assert unlike == {"budget": "the baseline's cycle budget is 100000000 and the build's 1000"}
    paths = [f"{path}?project=job" for path in ("/", "/history", "/ranking")]
    paths += [f"/builds/{tight['id']}", f"/compare?baseline={first['id']}&build={tight['id']}"]
    for path in paths:
        page = lab.http.get(path).text
        assert ">Over budget<" in page and TIGHT in page, path


def test_the_form_submits_it_and_the_page_fills_in(page, elf):
    page.goto("/submit")
    page.get_by_label("Firmware").set_input_files(elf)
    for job, wanted in [("bench", False), ("ct", False), ("budget", True)]:
        page.locator(f"[name=jobs][value={job}]").set_checked(wanted)
    page.get_by_text("Options and scheduling").click()
    page.get_by_role("textbox", name="Cycle budget").fill("1000")
    page.get_by_role("button", name="Submit").click()
    expect(page.locator(".verdict.bad[href='#budget']")).to_contain_text("Over budget")
    expect(page.locator("#budget")).to_contain_text("Cycles to spare")
    expect(page.locator("#budget")).to_contain_text(TIGHT)
