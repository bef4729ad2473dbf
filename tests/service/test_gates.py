from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from curverig._cli.ci_output import junit, markdown
from curverig_common.errors import InputError
from curverig_common.gates import judge, parse_gates
from curverig_common.jobs.bench import Mismatch
from curverig_common.jobs.ct import Site
from curverig_common.report import JobStatus
from tests.support.sample_results import sample_report


def sites(*places):
    found = [
        Site(kind="branch", address=line, function=function, file="a.c", line=line)
        for function, line in places
    ]
    return {"ct": {"verdict": "variable", "sites": found}}


LEAK = {"tvla": {"verdict": "leak"}}
WRONG = {"bench": {"mismatches": [Mismatch(note="zero", scalar="00", point="01", expected=None, got="02")]}}


@pytest.mark.parametrize(
    ("gate", "before", "after", "state"),
    [
        ("cycles", {}, {}, "passed"),
        ("cycles", {}, {"bench": {"cycles": 1001}}, "failed"),
        ("cycles:2%", {}, {"bench": {"cycles": 1020}}, "passed"),
        ("cycles:2%", {}, {"bench": {"cycles": 1021}}, "failed"),
        ("bytes", {}, {"bench": {"flash_bytes": 501, "cycles": 1}}, "failed"),
        ("stack", {"bench": {"stack_bytes": 0}}, {}, "failed"),
        ("energy", {}, {"bench": {"energy_uj": 12.6}}, "failed"),
        ("energy", {}, {"bench": {"energy_source": "measured"}}, "undecided"),
        ("cycles", {}, {"bench": {"source": "measured"}}, "undecided"),
        ("cycles", {"board": "atmega128"}, {}, "undecided"),
        ("cycles", {"bench": None}, {}, "undecided"),
        ("cycles", None, {}, "undecided"),
        ("sites", None, {}, "passed"),
        ("sites", None, sites(("f", 1)), "failed"),
        ("sites", sites(("f", 1)), sites(("f", 9)), "passed"),
        ("sites", sites(("f", 1)), sites(("g", 1)), "failed"),
        ("sites", {}, {"ct": {"verdict": "variable"}}, "failed"),
        ("leak", {}, {}, "passed"),
        ("leak", {}, LEAK, "failed"),
        ("leak", None, LEAK, "failed"),
        ("leak", LEAK, LEAK, "passed"),
        ("leak", {}, {"tvla": {"verdict": "inconclusive"}}, "failed"),
        ("leak", {}, {"tvla": None}, "undecided"),
        ("correct", {}, WRONG, "failed"),
        ("correct", WRONG, WRONG, "passed"),
    ],
)
def test_gates(gate, before, after, state):
    baseline = None if before is None else sample_report(**before)
    assert judge(*parse_gates(gate), sample_report(**after), baseline).state == state


def test_a_second_site_in_a_function_is_named():
    before, after = sample_report(**sites(("f", 5))), sample_report(**sites(("f", 5), ("f", 8)))
    assert judge(*parse_gates("sites"), after, before).detail == "secret-dependent branch at 0x8 in f (a.c:8)"


@pytest.mark.parametrize("text", ["cycle", "cycles:2", "cycles:-1%", "cycles:nan%", "cycles:", "leak:2%"])
def test_a_wrong_gate_is_refused(text):
    with pytest.raises(InputError, match="gate"):
        parse_gates(text)


def test_users_text_stays_text_in_junit_and_markdown():
    text = "<img src=x> | [a](b) *c* & \x1b\n# d"
    jobs = [JobStatus(name="bench", state="done"), JobStatus(name="ct", state="failed", error=text)]
    report = sample_report(label=text, jobs=jobs, bench={"cycles": 2000})
    gates = [judge(gate, report, sample_report()) for gate in parse_gates("cycles,bytes")]

    (suite,) = ElementTree.fromstring(junit(report, gates))
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert suite.find("testcase[@name='ct']/error").text == "failed: " + text.replace("\x1b", "\ufffd")
    assert "1,000 to 2,000, +100.00% (simulated)" in suite.find("testcase[@name='gate cycles']/failure").text

    html = MarkdownIt().enable("table").render(markdown(report, gates, "http://lab/builds/1").decode())
    assert html.count("&lt;img src=x&gt; | [a](b) *c* &amp;") == 2
    assert html.count("<td>") == 2 * 2 + 2 * 3
