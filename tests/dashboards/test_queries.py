"""Every query of the provisioned files, on PostgreSQL as the reporting role."""

import json
import re

import psycopg
import pytest
import yaml

from curverig_dashboards.generate import generated_files
from curverig_migrations.reporting_role import ROLE
from tests.support.full_lab import LEAKY, MARKUP, PEAK, PEAK_SAMPLE, SOUND, fill, measured_build
from tests.support.grafana import (
    DASHBOARDS,
    PASSWORD,
    PROVISIONING,
    RULES,
    OpenDashboard,
    named_rows,
    query_of,
    reporting_connection,
)

KINDS = {"text": "text", "timestamptz": "time"} | dict.fromkeys(
    ("int4", "int8", "float8", "numeric"), "number"
)


@pytest.fixture
def server(start_server):
    return start_server(reporting_password=PASSWORD, public_url="https://lab.example/")


@pytest.fixture
def grafana(server):
    with reporting_connection(server.settings.database_url) as connection:
        yield connection


def check_time_series(kinds, rows):
    assert kinds.pop("time") in ("time", "number")
    assert list(kinds.values()).count("number") == 1
    assert [row["time"] for row in rows] == sorted(row["time"] for row in rows)
    assert all(row[name] is not None for row in rows for name in kinds)


def check_shape(panel, answer):
    kinds = {column.name: KINDS[column.type_display] for column in answer.description}
    assert len(kinds) == len(answer.description), "two columns have one name"
    rows, options = named_rows(answer), panel.get("options", {})
    assert (panel["targets"][0]["format"] == "time_series") == (panel["type"] == "timeseries")
    for override in panel["fieldConfig"]["overrides"]:
        if override["matcher"]["id"] == "byName" and override["matcher"]["options"] != "build":
            assert kinds[override["matcher"]["options"]] == "number"
    match panel["type"]:
        case "timeseries":
            check_time_series(kinds, rows)
            assert kinds["metric"] == "text"
        case "barchart":
            label, *values = kinds
            assert (kinds[label], {kinds[name] for name in values}) == ("text", {"number"})
            assert len({row[label] for row in rows}) == len(rows)
        case "trend":
            xs = [row[options["xField"]] for row in rows]
            assert (set(kinds.values()), xs) == ({"number"}, sorted(set(xs)))
        case "xychart":
            [series], [partition] = options["series"], panel["transformations"]
            assert [kinds[series[axis]["matcher"]["options"]] for axis in "xy"] == ["number", "number"]
            assert [kinds[name] for name in partition["options"]["fields"]] == ["text"]
            assert panel["pluginVersion"]
        case "stat":
            assert (list(kinds.values()), len(rows)) == (["number"], 1)
        case other:
            assert other == "table"
    return rows


def test_every_panel_has_its_shape_when_empty_and_rows_when_full(server, grafana):
    for full in (False, True):
        if full:
            fill(server)
        for title, document in DASHBOARDS.items():
            dashboard = OpenDashboard(grafana, title)
            assert dashboard.values["server"] == "https://lab.example"
            for panel in document["panels"]:
                rows = check_shape(panel, dashboard.run(query_of(panel)))
                assert bool(rows) == (full or panel["type"] == "stat"), panel["title"]


def test_each_variable_narrows_the_panels(server, grafana):
    builds = fill(server)

    def ranked(**chosen):
        return {row["build"] for row in OpenDashboard(grafana, "Cycles", **chosen).rows("Ranking")}

    assert ranked() == {builds["leaky"], builds["metered"], builds["estimate"]}
    assert ranked(project=[MARKUP]) == {builds["leaky"], builds["metered"]}
    assert ranked(project=[""]) == ranked(board=["bcm2835"]) == {builds["estimate"]}
    assert ranked(source=["measured"]) == {builds["metered"]}
    assert ranked(curve=["x448"]) == set()


def test_sources_never_share_a_series(server, grafana):
    fill(server)
    energy = OpenDashboard(grafana, "Energy", board=["stm32l053"])
    series = {(row["metric"].split()[-1], row["energy_uj"]) for row in energy.rows("Energy over time")}
    assert series == {("(estimated)", 12.5), ("(measured)", 20.0)}
    for title in ("Energy per operation", "Across boards"):
        [row] = energy.rows(title)
        assert (row["measured"], row["simulated"], row["estimated"]) == (20.0, None, 12.5)
    [row] = OpenDashboard(grafana, "Cycles", board=["bcm2835"]).rows("Ranking")
    assert row["source"] == "simulated, pipeline estimate"


def test_the_t_curve_keeps_its_peak(server, grafana):
    fill(server)
    peak = max(OpenDashboard(grafana, "Leakage").rows("t-curve"), key=lambda row: row["greatest t"])
    assert peak["greatest t"] == PEAK
    assert 0 <= PEAK_SAMPLE - peak["sample"] < LEAKY["tvla"]["curve"].step


def test_benches_are_in_the_state_that_the_api_gives(server, grafana):
    fill(server)
    gone = server.worker("gone")
    server.sql("UPDATE workers SET seen_at = now() - interval '61 s' WHERE id = :gone", gone=gone.id)
    shown = {row["agent"]: row["state"] for row in OpenDashboard(grafana, "Lab").rows("Benches")}
    assert shown == {bench["agent"]: bench["state"] for bench in server.http.get("/api/v1/benches").json()}
    assert set(shown.values()) == {"idle", "busy", "unavailable", "offline"}


def firing(grafana, title):
    rule = RULES[title]
    answer = grafana.execute(query_of(rule))
    kinds = {column.name: KINDS[column.type_display] for column in answer.description}
    rows = named_rows(answer)
    check_time_series(kinds, rows)
    assert rule["data"][0]["model"]["format"] == "time_series"
    assert {kinds[label] for label in re.findall(r"\.Labels\.(\w+)", rule["annotations"]["summary"])} == {
        "text"
    }
    [value] = [name for name, kind in kinds.items() if kind == "number"]
    [limit] = rule["data"][-1]["model"]["conditions"][0]["evaluator"]["params"]
    return [row for row in rows if row[value] > limit]


def test_a_regression_or_a_new_leak_fires_only_against_the_same_branch_and_source(server, grafana):
    worker, board = server.worker(), server.worker("board", source="measured")
    measured_build(server, worker, SOUND, branch="main")
    measured_build(server, worker, LEAKY, branch="topic")
    measured_build(server, board, {"bench": {"source": "measured", "cycles": 5000}}, "bench", branch="main")
    slightly_slower = measured_build(server, worker, {"bench": {"cycles": 1009}}, branch="main")
    assert firing(grafana, "Cycles regression") == firing(grafana, "New leak") == []

    worse = measured_build(server, worker, LEAKY, branch="main")
    measured_build(server, worker, LEAKY, branch="main")
    page = f"https://lab.example/compare?baseline={slightly_slower}&build={worse}"
    assert [row["page"] for row in firing(grafana, "Cycles regression")] == [page]
    assert sorted((row["job"], row["page"]) for row in firing(grafana, "New leak")) == [
        ("ct", page),
        ("spa", page),
        ("tvla", page),
    ]

    server.sql("UPDATE jobs SET finished_at = now() - interval '2 hours'")
    assert firing(grafana, "Cycles regression") == firing(grafana, "New leak") == []


def test_a_silent_agent_fires_until_it_counts_as_retired(server, grafana):
    server.worker("lab")
    for silence, agents in [("4 minutes", []), ("6 minutes", ["lab"]), ("8 days", [])]:
        server.sql("UPDATE workers SET seen_at = now() - CAST(:silence AS interval)", silence=silence)
        assert [row["agent"] for row in firing(grafana, "Silent agent")] == agents


def test_the_role_reads_the_views_and_nothing_else(server, grafana):
    grafana.execute("SET default_transaction_read_only = off")
    tables = [name for (name,) in server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    assert "tokens" in tables
    changes = ["DELETE FROM reporting.builds", "CREATE TABLE reporting.mine ()", "DROP VIEW reporting.jobs"]
    for statement in [*(f"TABLE public.{name}" for name in tables), *changes]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            grafana.execute(statement)


def test_the_generated_files_are_fresh():
    generated = generated_files()
    assert set(PROVISIONING.rglob("*.json")) == set(generated)
    stale = [path.name for path, content in generated.items() if path.read_text(encoding="utf-8") != content]
    assert not stale, "run python -m curverig_dashboards.generate"


def test_the_files_agree_on_the_data_source_and_the_variables():
    [source] = yaml.safe_load((PROVISIONING / "datasources/curverig.yaml").read_bytes())["datasources"]
    assert source["user"] == ROLE
    assert {rule["data"][0]["datasourceUid"] for rule in RULES.values()} == {source["uid"]}
    for document in DASHBOARDS.values():
        variables = document["templating"]["list"]
        for each in document["panels"] + variables:
            assert each["datasource"] == {"type": source["type"], "uid": source["uid"]}
        assert set(re.findall(r"\$\{([a-z]+)", json.dumps(document))) == {each["name"] for each in variables}
