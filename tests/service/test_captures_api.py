"""Uploaded captures, through a real server and a real agent."""

import json
import socket
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

from curverig._cli.main import curverig
from curverig_agents.agent import analyst
from curverig_agents.agent.running import RunningAgent
from curverig_agents.agent.worker import AgentSettings
from curverig_agents.benches.simulated import SimulatedBench
from curverig_common.api.captures import CaptureOutcome
from curverig_common.boards import board_named
from curverig_server.builds.captures import drop_capture_files
from tests.support.captures import labelled_traces, save, welch_peak
from tests.support.sample_results import sample_result
from tests.support.service import eventually

TRACES, LABELS = labelled_traces()


def run(server, *arguments):
    environment = {"CURVERIG_URL": server.url, "CURVERIG_TOKEN": server.token("submit")}
    return CliRunner(env=environment).invoke(curverig, map(str, arguments), catch_exceptions=False).stdout


def upload(server, files=(("fixed", b"1,2"), ("random", b"3,4")), **fields):
    return server.http.post("/api/v1/captures", files=dict(files), data=fields)


def report(server, capture):
    return server.http.get(f"/api/v1/captures/{capture}").json()


def test_an_agent_analyses_uploads_and_reads_nothing_else(server, tmp_path):
    project = save(tmp_path / "set.cwp", TRACES, LABELS)
    (labels := tmp_path / "labels.txt").write_text(" ".join(map(str, LABELS)))
    prying = ("../<b>set.cwp", f"tracefile0 = {tmp_path}/data/0.cfg\n".encode())
    refused = upload(server, {"fixed": prying, "random": prying}).json()["id"]
    assert "queued" in server.http.get(f"/captures/{refused}").text

    settings, client = AgentSettings("lab", poll_seconds=0.05), server.client_with(server.token("agent"))
    with RunningAgent(settings, client, [], tmp_path / "agent"):
        arguments = ["--traces", project, "--labels", labels, "--fixed-label", 1]
        result = json.loads(run(server, "tvla", *arguments, "--upload", "--json"))
    assert result["max_t"] == pytest.approx(welch_peak(TRACES, LABELS), rel=1e-9)
    assert "outside the project's folder" in report(server, refused)["error"]
    assert "&lt;b&gt;set.cwp" in server.http.get(f"/captures/{refused}").text

    drop_capture_files(server.service)
    assert not [path for path in Path(server.settings.storage).rglob("*") if path.is_file()]
    assert report(server, refused + 1)["tvla"] == result
    assert f"{result['max_t']:.1f}" in server.http.get(f"/captures/{refused + 1}").text
    assert server.http_with(None).get(f"/captures/{refused}").status_code == 303


def test_a_builds_export_gives_its_t_when_uploaded(server, tmp_path):
    build = server.submit("tvla", traces=8, window="5:500", keep_traces=True)
    benches = [SimulatedBench(board_named("stm32l053"))]
    with RunningAgent(AgentSettings("lab", poll_seconds=0.05), server.client, benches, tmp_path / "agent"):
        campaign = eventually(lambda: server.client.report(build).tvla)
        run(server, "traces", "export", build, tmp_path / "out", "--format", "npy")
        again = json.loads(run(server, "tvla", "--traces", tmp_path / "out", "--upload", "--json"))
    assert (again["max_t"], again["source"]) == (campaign.max_t, "simulated")


def test_bad_uploads_are_refused_at_once(start_server):
    server = start_server(max_capture_bytes=1000)
    for answer, status, cause in [
        (upload(server, {"fixed": b"1,2"}), 422, "give the files fixed and random"),
        (upload(server, {"fixed": b"1,2"}, random="/some/path"), 422, "random: send one file"),
        (upload(server, alhpa="0.1"), 422, "did you mean 'alpha'"),
        (upload(server, window="9:1"), 422, "START must be"),
        (upload(server, {"traces": bytes(100_000)}), 413, "limit of 1,000 bytes"),
    ]:
        assert (answer.status_code, cause in answer.json()["error"]["message"]) == (status, True), answer.text


def test_the_list_is_paged_and_gives_each_verdict(server):
    done, failed, queued = (upload(server).json()["id"] for _ in range(3))
    result = sample_result("tvla", source="measured", verdict="leak", max_t=12.5)
    for outcome in (CaptureOutcome(tvla=result), CaptureOutcome(error="cut short")):
        lease = server.client.request("POST", "/capture-leases").json()["id"]
        server.client.request("POST", f"/capture-leases/{lease}/outcome", outcome)

    first = server.http.get("/api/v1/captures?limit=2").json()
    assert [(each["id"], each["state"], each["error"], each["verdict"]) for each in first["items"]] == [
        (queued, "queued", None, None),
        (failed, "failed", "cut short", None),
    ]
    last = server.http.get(f"/api/v1/captures?limit=1&before={first['next']}").json()
    [oldest] = last["items"]
    assert (oldest["id"], last["next"]) == (done, None)
    assert [oldest[name] for name in ("source", "verdict", "traces", "max_t")] == [
        "measured",
        "leak",
        1000,
        12.5,
    ]
    assert server.http.get("/api/v1/captures?limit=501").status_code == 422


def test_a_hundred_may_wait_and_the_next_is_refused_unread(server):
    assert [upload(server).status_code for _ in range(101)] == [201] * 100 + [429]
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        headers = [
            "POST /api/v1/captures HTTP/1.1",
            "Host: lab",
            f"Authorization: Bearer {server.admin_token}",
            "Content-Type: multipart/form-data; boundary=x",
            "Content-Length: 1000000000",
        ]
        connection.sendall("\r\n".join([*headers, "", ""]).encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 429")
    assert "/captures?before=51" in server.http.get("/captures").text
    server.sql("UPDATE captures SET state = 'done' WHERE id = 1")
    assert upload(server).status_code == 201


@pytest.mark.parametrize(
    ("limit", "lowered", "cause"),
    [("_MOST_SECONDS", 0, "took over an hour"), ("_MOST_GIB", 2, "needs over 2 GiB")],
)
def test_an_analysis_ends_at_its_limit(server, tmp_path, monkeypatch, limit, lowered, cause):
    monkeypatch.setattr(analyst, limit, lowered)
    with h5py.File(path := tmp_path / "vast.h5", "w") as file:
        zeros = np.zeros((100_000_000, 1), "int8")
        file.create_dataset("traces", data=zeros, chunks=(10_000_000, 1), compression="gzip")
    capture = upload(server, dict.fromkeys(("fixed", "random"), (path.name, path.read_bytes()))).json()["id"]
    with RunningAgent(AgentSettings("lab", poll_seconds=0.01), server.client, [], tmp_path / "agent"):
        assert cause in eventually(lambda: report(server, capture)["error"])


def test_a_capture_that_finds_the_disk_full_fails(start_server):
    server = start_server(min_free_bytes=2**62)
    assert upload(server).status_code == 507
    assert report(server, 1)["error"] == "its files could not be stored"
    assert server.client.request("POST", "/capture-leases").json() is None


def test_a_lease_is_its_agents_alone_and_ends_when_it_falls_silent(start_server):
    server = start_server(max_attempts=2)
    one, other = (server.http_with(server.token("agent")) for _ in range(2))
    capture = upload(server).json()["id"]
    url = f"/api/v1/capture-leases/{one.post('/api/v1/capture-leases').json()['id']}"
    assert one.get(f"{url}/files/random").content == b"3,4"
    assert other.get(f"{url}/files/random").status_code == 403
    server.sql("UPDATE captures SET free_at = now()")
    assert one.post(f"{url}/heartbeat").status_code == 204
    assert other.post("/api/v1/capture-leases").json() is None

    server.sql("UPDATE captures SET free_at = now()")
    assert other.post("/api/v1/capture-leases").json()["capture"] == capture
    assert one.post(f"{url}/outcome", json={"error": "late"}).status_code == 409
    server.sql("UPDATE captures SET free_at = now()")
    assert other.post("/api/v1/capture-leases").json() is None
    assert "fell silent on 2 attempts" in report(server, capture)["error"]


def test_a_capture_that_no_agent_takes_is_given_up(server):
    old, new = (upload(server).json()["id"] for _ in range(2))
    server.sql("UPDATE captures SET created_at = now() - interval '8 days' WHERE id = :old", old=old)
    drop_capture_files(server.service)
    assert "within 7 days" in eventually(lambda: report(server, old)["error"])
    assert {key for key, _ in server.service.storage.list("captures")} == {
        f"captures/{new}/{part}" for part in ("fixed", "random")
    }
