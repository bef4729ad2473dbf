from playwright.sync_api import expect

from curverig import tvla
from curverig_common.api.captures import CaptureOutcome
from tests.support.captures import labelled_traces


def test_upload_a_capture_and_watch_its_result_arrive(server, page):
    traces, labels = labelled_traces()
    assert page.request.post("/login", form={"token": server.admin_token}).ok
    page.goto("/captures")
    expect(page.locator("#list")).to_contain_text("No captures yet")
    for label, name in [("fixed input", "<script>alert(1)</script>.csv"), ("random inputs", "random.csv")]:
        page.get_by_label(label).set_input_files({"name": name, "mimeType": "", "buffer": b"1"})
    page.get_by_label("Window").fill("0:40")
    page.get_by_role("button", name="Upload").click()
    page.wait_for_url("/captures/1")
    assert server.http.get("/api/v1/captures/1").json()["options"]["window"] == [0, 40]
    expect(page.locator("#heading")).to_contain_text("<script>alert(1)</script>.csv")
    expect(page.locator("#verdicts")).to_contain_text("Waiting for an agent")

    lease = server.client.request("POST", "/capture-leases").json()["id"]
    outcome = CaptureOutcome(tvla=tvla(traces[labels == 1], traces[labels == 0]))
    server.client.request("POST", f"/capture-leases/{lease}/outcome", outcome)
    expect(page.locator("#tvla")).to_contain_text("at sample 7")
    expect(page.locator("#tvla .chart .main-svg").first).to_be_visible()

    page.get_by_role("link", name="Captures").click()
    for shown in ("<script>alert(1)</script>.csv", f"{outcome.tvla.max_t:.1f}", "leak", "measured"):
        expect(page.locator("#list td", has_text=shown)).to_be_visible()
