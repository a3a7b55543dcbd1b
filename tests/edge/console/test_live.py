"""A live dive in each browser, against the real loop, gateway and sonar link."""

import csv
import time
from contextlib import closing
from itertools import combinations
from types import SimpleNamespace

from bench.harness.thin_link import ThinLink, free_endpoint
from edge.client import AddContact, Client, DeleteContact
from edge.core.config import RecordingSettings, Settings, SonarSettings, StreamSettings, settings_toml
from edge.sonar.controller import Controller
from tests.edge.console.browser import Keys, eventually


def controls(page, selector="main nav :is(button:not(#arrivals), select, input)"):
    """Where each lies."""
    return page.each(selector, "(({x, y}) => [x, y])(it.getBoundingClientRect())")


def test_a_live_dive_from_no_data_to_a_cut_tether(page, start, recording):
    frames, results, gateway = (free_endpoint() for _ in range(3))
    with closing(ThinLink(gateway)) as link:
        page.open(console := start("console", link.endpoint, "--port=0"))
        page.shows("#alarm", "NO DATA")
        at_first = controls(page)
        page.fill("#most", "4", Keys.ENTER)
        page.shows("#answer", "Not done: nothing has come from the vehicle yet")
        start("gateway", "--frames", frames, "--results", results, "--listen", gateway)
        start("run", "--frames", frames, "--publish", results)
        page.shows("#alarm", "NO SONAR")
        start("replay", recording, "--publish", frames, "--loop", "--rate", 4)
        page.lacks("#alarm")
        page.shows("#figures", "onnxruntime")
        page.draws("#fan")
        page.draws("#map")
        assert controls(page) == at_first
        page.click("[data-view=raw]")
        page.find("[data-view=raw][aria-pressed=true]")
        page.lacks("#fan-note")
        page.click("#coverage")
        eventually(lambda: page.share("#map", "g > r + 10"), lambda seen: seen > 0.02)

        page.fill("#most", "2.5", Keys.ENTER)
        page.shows("#answer", "Not done: the number of proposals must be a whole number from 1 to 100")
        page.find("#threshold").send_keys(Keys.ARROW_RIGHT)
        page.shows("#answer", "Threshold set")
        page.click("li[data-id='1'] [data-verdict=confirmed]")
        page.find("li[data-id='1'].confirmed")

        with Client(gateway, ["contacts"], gateway=True) as other:  # whose contacts come and go meanwhile
            for count in (1, 2):
                aimed_at = controls(page, "[data-verdict]")
                assert other.command(AddContact(segment=0, x=3.0 + count / 4, y=0.0)).refusal is None
                added = eventually(lambda count=count: page.each("li.confirmed b")[count:])
            assert other.command(DeleteContact(contact=int(page.each("li.confirmed b")[1]))).refusal is None
            page.find("li.gone")
        assert controls(page, "[data-verdict]")[: len(aimed_at)] == aimed_at
        page.click("#arrivals")
        page.find("li.chosen")

        page.click("#ruler")
        page.mouse("#map").click_and_hold().move_by_offset(100, 0).release().perform()
        page.find("#map[aria-label^=Ruler]")
        page.click("#follow")
        page.click("#new-mosaic")
        page.driver.switch_to.alert.accept()
        page.find("#segment option:nth-child(2)")
        page.find("#map[aria-label='The mosaic']")

        link.cut = True
        page.shows("#alarm", "STALE")
        page.fill(f"li[data-id='{added[0]}'] input", "buoy")
        page.reload()
        page.shows(f"li[data-id='{added[0]}']", "Not saved yet")
        rows = csv.DictReader(page.export().decode().splitlines())
        assert [row["id"] for row in rows if row["label"] == "buoy"] == added
        link.cut = False
        page.lacks("#alarm")
        eventually(lambda: "".join(page.each(".remark")), "")
        page.run("localStorage.clear()")
        page.reload()
        page.shows(f"li[data-id='{added[0]}'] input", "buoy")
        page.shows("#threshold-value", "0.51")
        console.kill()
        page.shows("#alarm", "not answering")


def test_the_sonar_is_set_and_its_control_asked_for_and_withdrawn_while_run_is_stopped(page, start, tmp_path):
    beacon, command = (int(free_endpoint().rpartition(":")[2]) for _ in range(2))
    sonar = SonarSettings(
        address="127.0.0.1", control=True, beacon_port=beacon, command_port=command, frame_rate=3
    )
    stream = StreamSettings(*(free_endpoint() for _ in range(4)))
    (config := tmp_path / "a.toml").write_text(
        settings_toml(Settings(sonar, RecordingSettings(False), stream=stream))
    )
    commands = "emulate", "sonar", "gateway", "run", "console --port=0"
    *_, run, console = (start(*each.split(), "--config", config) for each in commands)
    page.open(console)
    page.shows("#state", "tracking")
    page.lacks("#alarm")
    page.fill("[name=gain]", "17", Keys.ENTER)
    page.shows("#answer", "Sent to the sonar")
    page.fill("[name=far]", "4")
    page.shows("#sonar-has", "gain 17 dB")
    assert page.each("#sonar-form input", "it.value") == ["", "4", ""]
    page.press(Keys.ENTER)
    assert "gain 17 dB" in page.shows("#sonar-has", " to 3.9 m")  # its sample period is in whole microseconds
    page.fill("[name=gain]", "30", Keys.ENTER)
    page.shows("#answer", "Not done: the gain must be a number from 0 to 24")

    for width in (768, 1024, 1100, 1180, 1440):
        page.resize(width, 810)
        parts = page.each("#sonar :is(input, output, button, select)", "it.getBoundingClientRect().toJSON()")
        for one, other in combinations(parts, 2):
            assert any(
                min(one[high], other[high]) <= max(one[low], other[low])
                for low, high in (("left", "right"), ("top", "bottom"))
            )
        assert max(each["right"] for each in parts) <= page.box("#sonar")["right"]

    undisturbed = controls(page)
    run.terminate()
    page.shows("#alarm", "STOPPED")
    assert "stopped answering" not in page.each("#warning")[0]
    page.click("#hold")
    page.shows("#hold", "Take control")
    with closing(Controller(SimpleNamespace(address="127.0.0.1", model=3000), sonar, 9)) as pilot:

        def holds(text):
            for _ in range(3):
                pilot.keep_alive()
                time.sleep(0.5)
            eventually(lambda: pilot.keep_alive() or page.each("#hold"), [text])

        holds("Take control")
        page.click("#hold")
        holds("Cancel taking control")
        page.shows("#warning", "another program controls it")
        assert controls(page) == undisturbed
        page.click("#hold")
        holds("Take control")
    time.sleep(2.5)  # in which it would have seized the sonar
    page.shows("#figures", "released")
    page.click("#hold")
    page.shows("#hold", "Let go")
