"""The console's page in headless Chromium, against the real loop, and its server's guards."""

import csv
import http.client
import json
import re
import shutil
import signal
from contextlib import closing
from types import SimpleNamespace

import pytest

from bench.harness.thin_link import ThinLink, free_endpoint
from edge.core.config import RecordingSettings, Settings, SonarSettings, StreamSettings, settings_toml
from edge.mapping.contact_store import ContactStore
from edge.mapping.edits import Edit
from edge.mapping.survey_file import NAME, SurveyFile
from edge.sonar.controller import Controller
from tests.helpers import in_process, refusal

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
BRIGHT = """(id) => {
  const canvas = document.getElementById(id);
  const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((level, at) => at % 4 == 0 && level > 50).length > 0.08 * canvas.width * canvas.height;
}"""


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page, errors = browser.new_page(viewport={"width": 1440, "height": 810}, bypass_csp=False), []
        page.on("pageerror", errors.append)
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("http://127.0.0.1", "data:")) or errors.append(request.url)
            ),
        )
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        browser.close()
    assert errors == []


@pytest.fixture(scope="module")
def processed(recording, tmp_path_factory):
    out = tmp_path_factory.mktemp("processed")
    in_process("process", recording, "--out", out)
    return out


def address_of(console):
    return re.search(r"http://\S+", console.stdout.readline())[0]


def wait_until_drawn(page, canvas):
    for _ in range(300):
        if page.evaluate(BRIGHT, canvas):
            return
        page.wait_for_timeout(100)
    pytest.fail(f"the {canvas} stays dark")


def test_a_live_dive_from_no_data_to_a_cut_tether(page, start, recording):
    frames, results, gateway = (free_endpoint() for _ in range(3))
    alarm, answer = page.locator("#alarm"), page.locator("#answer")
    with closing(ThinLink(gateway)) as link:
        console = start("console", link.endpoint, "--port=0")
        page.goto(address_of(console))
        expect(alarm).to_contain_text("NO DATA")
        start("gateway", "--frames", frames, "--results", results, "--listen", gateway)
        start("run", "--frames", frames, "--publish", results)
        expect(alarm).to_contain_text("NO SONAR")
        start("replay", recording, "--publish", frames, "--loop", "--rate", 6)
        expect(alarm).to_be_hidden()
        expect(page.locator("#figures")).to_contain_text("onnxruntime")
        for canvas in ("fan", "map"):
            wait_until_drawn(page, canvas)
        page.click("text=Raw")
        expect(page.locator("text=Raw")).to_have_attribute("aria-pressed", "true")
        expect(page.locator("#picture-age")).to_be_hidden()

        page.fill("#threshold", "0.7")
        expect(answer).to_have_text("Threshold set")
        card = page.locator("#contacts li").last
        card.get_by_text("Confirm").click()
        expect(card).to_have_class(re.compile("confirmed"))
        page.click("#new-mosaic")
        expect(page.locator("#segment option")).to_have_count(2)
        page.reload()
        expect(page.locator("#threshold-value")).to_have_text("0.70")
        expect(page.locator("#contacts li.confirmed")).to_have_count(1)

        link.cut = True
        expect(alarm).to_contain_text("STALE")
        link.cut = False
        expect(alarm).to_be_hidden()
        console.kill()
        expect(alarm).to_contain_text("not answering")


def test_a_finished_survey_is_measured_edited_and_reported_afresh(page, start, processed, tmp_path):
    out = shutil.copytree(processed, tmp_path / "<i>out")
    console = start("console", out, "--port=0")
    page.goto(address := address_of(console))
    wait_until_drawn(page, "map")
    expect(page.locator("#title")).to_have_text("<i>out")
    assert "in use" in refusal("console", out, "--port=0")
    first = next(csv.DictReader((out / "contacts.csv").read_text().splitlines()))
    card, box = page.locator(f"li[data-id='{first['id']}']"), page.locator("#map").bounding_box()

    def point(across):
        """Moves the mouse, and returns the place that the page gives for it."""
        page.mouse.move(box["x"] + box["width"] / 2 + across, box["y"] + box["height"] / 2)
        return [float(each) for each in re.findall(r"-?[\d.]+", page.locator("#cursor").text_content())]

    card.locator(".go").click()
    x, y = point(0)
    assert (x, y) == pytest.approx((float(first["x"]), float(first["y"])), abs=0.02)
    page.click("#ruler")
    point(0)
    page.mouse.down()
    _, starboard = point(200)
    page.mouse.up()
    expect(page.locator("#map")).to_have_attribute("aria-label", re.compile("Ruler"))
    assert float(page.get_attribute("#map", "aria-label").split()[1]) == pytest.approx(
        y - starboard, abs=0.02
    )
    page.click("#add")
    point(200)
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#contacts li.confirmed")).to_contain_text("added by the operator")
    card.locator("input").fill("<img src=x onerror=alert(1)>")
    card.get_by_text("Reject").click()
    expect(card).to_have_class(re.compile("rejected"))
    with page.expect_download() as download:
        page.click("text=Export")
    exported = download.value.path().read_bytes()

    page.goto(f"{address}report.html")
    expect(page.locator("#appendix .rejected")).to_contain_text("<img src=x")
    console.send_signal(signal.SIGINT)
    assert console.wait() == 0
    assert (out / "contacts.csv").read_bytes() == exported
    rows = list(csv.DictReader(exported.decode().splitlines()))
    assert (rows[0]["verdict"], float(rows[-1]["y"])) == ("rejected", pytest.approx(starboard, abs=0.02))


def test_a_conflict_is_shown_until_the_operator_settles_it(page, start, processed, tmp_path):
    out = shutil.copytree(processed, tmp_path / "out")
    with closing(SurveyFile(out / NAME, "write")) as survey:
        ContactStore(survey).adopt(
            survey.contacts()[0], [Edit("<i>tyre", "confirmed"), Edit(None, "rejected")]
        )
        survey.commit()
    page.goto(address_of(start("console", out, "--port=0")))
    card = page.locator("li[data-id='1']")
    expect(card.locator(".conflict")).to_contain_text('labelled "<i>tyre"; another was rejected')
    card.get_by_role("button", name="Confirm").click()
    expect(card.locator(".conflict")).to_be_hidden()
    expect(card).to_have_class(re.compile("confirmed"))


def test_control_of_the_sonar_is_asked_for_and_withdrawn_while_run_is_stopped(
    page, start, recording, tmp_path
):
    beacon, command = (int(free_endpoint().rpartition(":")[2]) for _ in range(2))
    settings = Settings(
        sonar=SonarSettings(address="127.0.0.1", control=True, beacon_port=beacon, command_port=command),
        recording=RecordingSettings(enabled=False),
        stream=StreamSettings(*(free_endpoint() for _ in range(3))),
    )
    (config := tmp_path / "a.toml").write_text(settings_toml(settings))
    start("emulate", recording, "--loop", "--config", config)
    _, _, run, console = (
        start(*each.split(), "--config", config) for each in ("sonar", "gateway", "run", "console --port=0")
    )
    page.goto(address_of(console))
    hold, alarm = page.locator("#hold"), page.locator("#alarm")
    expect(alarm).to_be_hidden()
    expect(page.locator("#state")).to_have_text("tracking")
    run.terminate()
    expect(alarm).to_contain_text("STOPPED")
    hold.get_by_text("Let go").click()
    expect(hold).to_have_text("Take control")
    with closing(Controller(SimpleNamespace(address="127.0.0.1", model=3000), settings.sonar, 9)) as pilot:
        for click, text in ((False, "Take control"), (True, "Cancel taking control"), (True, "Take control")):
            if click:
                hold.click()
            for _ in range(3):
                pilot.keep_alive()
                page.wait_for_timeout(500)
            expect(hold).to_have_text(text)
    page.wait_for_timeout(2500)  # in which it would have seized the sonar
    expect(page.locator("#figures")).to_contain_text("released")
    hold.click()
    expect(hold).to_have_text("Let go")


def test_other_sites_can_neither_read_nor_drive_it(start, processed, tmp_path):
    address = address_of(start("console", shutil.copytree(processed, tmp_path / "out"), "--port=0"))
    host = address.split("/")[2]

    def ask(path, body=None, **headers):
        with closing(http.client.HTTPConnection(host)) as connection:
            sent = {"Content-Type": "application/json"} | {
                name.replace("_", "-"): value for name, value in headers.items()
            }
            connection.request("POST" if body else "GET", path, body, sent)
            response = connection.getresponse()
            return response.status, response.read()

    while not (state := json.loads(ask("/state/0/")[1]))["contacts"]:
        pass
    edit = {"control": "edit_contact", "contact": 1, "verdict": "rejected"}
    order = json.dumps({"run": state["run"], "control": edit})
    for foreign in (
        {"Origin": "http://other.invalid"},
        {"Origin": "null"},
        {"Host": "rebound.invalid"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert ask("/order", order, **foreign)[0] == ask("/contacts.csv", **foreign)[0] == 403
    assert ask("/order", order, Content_Type="text/plain")[0] == 403
    assert ask("/order", order + " " * 5000)[0] == 413
    assert [ask(path)[0] for path in ("/../server.py", "/tile/9/0/0/0.png", "/contacts/99.png")] == [404] * 3
    assert all(
        json.loads(ask("/order", body)[1])["refusal"]
        for body in (b"\xff", "[" * 3000, order.replace("rej", "x"))
    )
    assert b"rejected" not in ask("/contacts.csv")[1]
    assert ask("/order", order, Origin=f"http://{host}") == (200, b'{"refusal":null}')


def test_what_is_no_survey_is_named(tmp_path):
    assert "no folder with a survey.sqlite" in refusal("console", tmp_path)
