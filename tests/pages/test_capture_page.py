from playwright.sync_api import expect

from curverig import tvla
from curverig_common.api.captures import CaptureOutcome
from curverig_common.api.messages import Heartbeat
from curverig_common.api.report import Progress
from tests.support.captures import labelled_traces


def test_upload_a_capture_and_watch_its_result_arrive(server, page):
    traces, labels = labelled_traces()
    assert page.request.post("/login", form={"token": server.admin_token}).ok
    page.goto("/captures")
    expect(page.locator("#list")).to_contain_text("No captures yet")
    for label, name in [("fixed input", "<script>alert(1)</script>.csv"), ("random inputs", "random.csv")]:
        page.get_by_label(label).set_input_files({"name": name, "mimeType": "", "buffer": b"1"})
    page.get_by_label("Window").fill("0:40")
    page.get_by_label("Priority").fill("3")
    page.get_by_role("button", name="Upload").click()
    page.wait_for_url("/captures/1")
    assert server.http.get("/api/v1/captures/1").json()["options"]["window"] == [0, 40]
    expect(page.locator("#heading")).to_contain_text("<script>alert(1)</script>.csv")
    expect(page.locator("#heading")).to_contain_text("priority 3")
    expect(page.locator("#verdicts")).to_contain_text("Waiting for an agent")

    lease = server.client.request("POST", "/capture-leases").json()["id"]
    beat = Heartbeat(progress=Progress(done=0.25), log=["<b>fetched</b>"])
    server.client.request("POST", f"/leases/{lease}/heartbeat", beat)
    expect(page.locator("#verdicts progress")).to_have_attribute("value", "0.25")
    expect(page.locator("#log")).to_contain_text("<b>fetched</b>")
    outcome = CaptureOutcome(tvla=tvla(traces[labels == 1], traces[labels == 0]))
    server.client.request("POST", f"/capture-leases/{lease}/outcome", outcome)
    expect(page.locator("#verdicts .bad strong")).to_have_text(outcome.tvla.headline)
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    expect(page.locator("#tvla")).to_contain_text("at sample 7")
    expect(page.locator("#tvla .chart .main-svg").first).to_be_visible()

    page.get_by_role("link", name="Captures").click()
    for shown in (
        "<script>alert(1)</script>.csv",
        f"{outcome.tvla.max_t:.1f}",
        outcome.tvla.headline,
        "measured",
    ):
        expect(page.locator("#list td", has_text=shown)).to_be_visible()


def test_cancel_a_capture_on_its_page(server, page):
    server.http.post("/api/v1/captures", files={"fixed": b"1", "random": b"2"})
    assert page.request.post("/login", form={"token": server.admin_token}).ok
    page.goto("/captures/1")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#verdicts")).to_contain_text("Cancelled")
    assert server.client.read_json("POST", "/capture-leases") is None
