"""A finished survey in each browser, served by a real console."""

import csv
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
from msgspec.structs import replace
from pyproj import Geod

from edge.mapping.contact_store import ContactStore
from edge.mapping.edits import Edit
from edge.mapping.survey_file import NAME, SurveyFile
from tests.edge.console.browser import Keys, eventually
from tests.helpers import COMMAND, contact_rows

SPECKLE = "Math.abs(r - next) > 6"
PINK, BLUE = "r > 240 && g < 130 && b > 200", "b > 150 && b > r + 60"


def card(number, part=""):
    return f"#contacts li[data-id='{number}'] {part}"


def opened(page, start, out, *options, **how):
    page.open(console := start("console", out, "--port=0", *options, **how))
    page.find("#contacts li")
    page.draws("#map")
    return console


def exported(page):
    return {int(row["id"]): row for row in csv.DictReader(page.export().decode("utf-8-sig").splitlines())}


def with_contacts(out, count):
    """So many in all, each a little to port of the one before and with a higher score."""
    with closing(SurveyFile(out / NAME, "write")) as survey:
        first, store = survey.contacts()[0], ContactStore(survey)
        for at in range(count):
            store.put(
                replace(first, id=at + 1, y=first.y + 0.6 * at / count, confidence=0.5 + at / count / 2)
            )
        survey.commit()
    return out


def span(page):
    """The metres that 100 pixels of the map cover."""
    return page.place(0)[-1] - page.place(100)[-1]


def test_with_a_mouse_it_is_measured_edited_and_reported(page, start, out):
    console, first = opened(page, start, out), contact_rows(out)[0]
    page.shows("#title", "<i>out")
    page.shows("#warning", "simulated")
    assert page.share("#map", PINK) and page.share("#map", BLUE), "the rings, and the track behind the mosaic"
    top, bottom = (page.place(0, side * (page.box("#map")["height"] // 2 - 2))[0] for side in (-1, 1))
    assert bottom < 0 < float(first["x"]) < top, "Fit holds the start of the track"
    page.click(card(1, ".facts"))
    assert page.place() == pytest.approx([float(first["x"]), float(first["y"])], abs=0.02)

    page.click("#ruler")
    page.mouse("#map").click_and_hold().move_by_offset(100, 0).release().perform()
    (ruler,) = eventually(lambda: page.each("#map", "it.ariaLabel"), lambda labels: "Ruler" in labels[0])
    assert float(ruler.split()[1]) == pytest.approx(span(page), abs=0.02)
    for cancel in (lambda: page.press(Keys.ESCAPE), page.mouse("#map", 60).context_click().perform):
        page.click("#add")
        page.shows("#hint", "Escape cancels")
        cancel()
        page.lacks("#hint")
        page.mouse("#map", 60).click().perform()
    page.click("#add")
    _, starboard = page.place(60)
    page.mouse("#map", 60).click().perform()
    page.shows("#contacts li.confirmed", "Added by the operator")
    page.click("#fit")
    page.click("#add")
    page.mouse("#map", 260, 250).click().perform()
    page.shows("#answer", "Not done: that place is off the mosaic")

    page.mouse(card(1, "[data-verdict=confirmed]")).double_click().perform()
    page.find("li[data-id='1'].confirmed")
    page.fill(card(1, "input"), label := "<img src=x> pneu\u3000usé")
    table, rows = page.export(), exported(page)
    assert (rows[1]["verdict"], rows[1]["label"]) == ("confirmed", label)
    (added,) = (row for row in rows.values() if row["sightings"] == "0")
    assert (float(added["y"]), added["length"]) == (pytest.approx(starboard, abs=0.02), "")

    page.click(card(1, ".chip"))
    assert page.shows("#enlarged .scale", " m") and page.box("#enlarged img")["width"] > 400
    page.press(Keys.ESCAPE)
    with page.new_tab(lambda: page.click("#report")):
        page.shows("body", label)
    console.send_signal(signal.SIGINT)
    assert console.wait() == 0
    assert (out / "contacts.csv").read_bytes() == table
    page.shows("#alarm", "the console's program is not answering")


def test_with_keys_a_thousand_contacts_are_judged_sorted_merged_and_restored(page, start, out):
    opened(page, start, with_contacts(out, 1000))
    page.shows("#count", "1000 contacts, 1000 open")
    page.press("jcr", "l", "tyre", Keys.ENTER)
    page.shows("#count", "998 open")
    page.choose("#show", "rejected")
    assert page.each("#contacts li b") == ["2"]
    page.choose("#show", "all")
    page.choose("#sort", "score")
    assert page.each("#contacts li b")[:2] == ["1000", "999"]
    page.choose("#sort", "id")
    page.press("/", "TYR")
    eventually(lambda: page.each("#contacts li b"), ["3"])
    page.press(*[Keys.BACKSPACE] * 3, Keys.ENTER, "m", "kk", Keys.ENTER)
    page.shows(card(3, ".facts"), "Merged or deleted")
    page.shows(card(1, "input"), "tyre")
    assert 3 not in exported(page)

    page.reload()
    page.shows("#count", "999 contacts")
    page.press("u")
    page.shows("#answer", "Undone: Contact 3 merged into 1")
    eventually(lambda: page.each("#contacts li input", "it.value")[:3], ["", "", "tyre"])
    page.press("uuu")
    page.shows("#count", "1000 contacts, 1000 open")
    assert {(row["label"], row["verdict"]) for row in exported(page).values()} == {("", "open")}


def test_with_keys_the_map_is_worked_and_an_added_contact_moved_and_deleted(page, start, out):
    opened(page, start, out)
    page.press("j")
    (x, y), metres = page.place(), span(page)
    page.press("a", Keys.ARROW_RIGHT, Keys.ENTER)
    page.shows("#contacts li.chosen", "Added by the operator")
    page.press("g", "+", Keys.ARROW_UP, Keys.ENTER)
    page.shows("#answer", "moved")
    page.settle()
    number, added = max(exported(page).items())
    expected = x + 0.6 * metres / 1.4, y - 0.6 * metres
    assert (float(added["x"]), float(added["y"])) == pytest.approx(expected, abs=0.03)
    page.press(Keys.DELETE)
    page.shows(card(number), "Merged or deleted")
    page.press("uu")
    page.shows("#answer", f"Undone: Contact {number} moved")
    page.settle()
    assert float(exported(page)[number]["x"]) == pytest.approx(x, abs=0.02)
    page.press("u")
    page.shows(card(number), "Merged or deleted")


def test_on_an_upright_tablet_fingers_and_a_trackpad_zoom_and_a_tapped_contact_is_in_sight(page, start, out):
    page.resize(768, 1000)
    opened(page, start, with_contacts(out, 40))
    before = span(page)
    page.touch("#map", [(-30, 0), (-45, 0), (-60, 0)], [(30, 0), (45, 0), (60, 0)])
    assert span(page) == pytest.approx(before / 2, rel=0.06)
    page.wheel("#map", 4, times=25)
    assert 1.1 < span(page) / (before / 2) < 1.4
    x, _ = page.place()
    page.touch("#map", [(0, 0), (0, 50), (0, 100)])
    assert page.place()[0] - x == pytest.approx(span(page), abs=0.03)

    page.run("document.getElementById('contacts').scrollTop = 1e5")
    page.touch(card(40, ".facts"))
    page.find("li[data-id='40'].chosen")
    assert 0 < page.box("#map")["top"] < page.box("#map")["bottom"] < page.box(card(40))["top"] < 1000
    page.touch(card(40, "[data-verdict=rejected]"))
    page.find("li[data-id='40'].rejected")
    assert page.place()[1] == pytest.approx(float(exported(page)[40]["y"]), abs=0.02)


def test_it_plays_back_and_asks_where_recordings_have_gone(page, start, out, recording, tmp_path):
    with closing(sqlite3.connect(out / NAME)) as database, database:
        database.execute("UPDATE recordings SET path = '/gone/dive.aris'")
    opened(page, start, out)
    page.shows("#missing", "/gone/dive.aris")
    page.fill("#locate input", str(tmp_path / "nowhere"), Keys.ENTER)
    page.shows("#answer", "Not found")
    page.fill("#locate input", str(recording.parent), Keys.ENTER)
    page.lacks("#locate")
    page.draws("#fan")
    page.shows("#clock", "2023-11-14 22:13:20 UTC\nDive 1, frame 1 of 40")
    assert not page.share("#fan", PINK)

    page.click(card(1, ".facts"))
    page.shows("#passes [aria-pressed=true]", "Dive 1, 22:13:2")
    eventually(lambda: page.share("#fan", PINK))
    assert page.share("#fan", "g > 150 && r < 120"), "its box"
    denoised = page.share("#fan", SPECKLE)
    page.click("[data-view=raw]")
    eventually(lambda: page.share("#fan", SPECKLE), lambda raw: raw > 1.5 * denoised)
    page.click("#fit")
    page.mouse("#map", 260, 250).click().perform()
    page.shows("#passes", "No frame saw that place")
    page.find("#frame").send_keys(Keys.HOME, "..")
    page.shows("#clock", "frame 3 of")
    before = page.each("#map", "it.toDataURL()")
    page.press("p")
    page.shows("#clock", "frame 40 of 40")
    page.shows("#play", "Play")
    assert page.each("#map", "it.toDataURL()") != before, "the footprint"

    red = page.share("#map", "r > 150 && g < 80")
    page.click("#coverage")
    page.shows("#legend", "in shadow")
    eventually(lambda: page.share("#map", "b > r + 20"), lambda seen: seen > 0.05)
    eventually(lambda: page.share("#map", "r > 150 && g < 80"), lambda shadows: shadows > red + 0.001)


def test_a_position_is_given_after_the_review_and_corrected_by_the_settings(page, start, out, tmp_path):
    def expected(latitude):
        """Heading east, x is east and y is north."""
        longitude, latitude, _ = Geod(ellps="WGS84").fwd(151.25, latitude, 90, float(first["x"]))
        return pytest.approx([latitude + float(first["y"]) / 110_900, longitude], abs=3e-7)

    console, first = opened(page, start, out), contact_rows(out)[0]
    page.press("jc")
    page.click("#position")
    page.fill("[name=latitude_deg]", "33 S", Keys.TAB, "151,25", Keys.TAB, "90", Keys.ENTER)
    page.shows("#position-dialog", "the latitude must be a number from -90 to 90")
    page.fill("[name=latitude_deg]", "-33.5", Keys.ENTER)
    page.shows(card(1, ".facts"), ", 151.2500")
    page.click(card(1, ".facts"))
    assert page.place()[:2] == expected(-33.5)
    console.send_signal(signal.SIGINT)
    assert console.wait() == 0

    (config := tmp_path / "a.toml").write_text("[georeference]\nlatitude_deg = -34\nlongitude_deg = 151.25")
    opened(page, start, out, "--config", config)
    row = exported(page)[1]
    assert ([float(row["latitude"]), float(row["longitude"])], row["verdict"]) == (expected(-34), "confirmed")


def test_a_conflict_is_shown_until_it_is_settled_and_a_failed_write_is_put_in_words(page, start, out):
    with closing(SurveyFile(out / NAME, "write")) as survey:
        ContactStore(survey).adopt(
            survey.contacts()[0], [Edit("<i>tyre", "confirmed"), Edit(None, "rejected")]
        )
        survey.commit()
    (out / ".aris-edge-partial").touch()  # where the report's folder would be made
    opened(page, start, out)
    page.shows(card(1), "Edits differ")
    page.press("j", Keys.ENTER)
    page.shows("#enlarged", 'labelled "<i>tyre"; another was rejected')
    page.press(Keys.ESCAPE)
    page.click(card(1, "[data-verdict=confirmed]"))
    eventually(lambda: page.each(card(1, ".remark")), [""])
    with page.new_tab(lambda: page.click("#report")):
        assert "File exists" in page.shows("article", "The report could not be made")

    with closing(sqlite3.connect(out / NAME)) as other, other:
        other.execute(
            "CREATE TRIGGER full BEFORE INSERT ON contacts BEGIN SELECT raise(ABORT, 'disk full'); END"
        )
        other.commit()
        page.click(card(1, "[data-verdict=rejected]"))
        page.shows("#answer", "Not done: it cannot be saved: disk full")
        page.fill(card(1, "input"), "kept")
        page.shows("#answer", "is not saved yet, and is kept here")
        page.reload()
        page.shows(card(1), "Not saved yet")
        other.execute("DROP TRIGGER full")
    eventually(lambda: page.each(card(1, ".remark")), [""])
    with closing(SurveyFile(out / NAME)) as survey:
        assert survey.edits(survey.contacts(1)[0]) == [("kept", "confirmed")]


@pytest.mark.parametrize("cut_short", [False, True])
def test_a_read_only_archive_opens_for_viewing_and_says_what_it_is(page, start, out, tmp_path, cut_short):
    if cut_short:  # as a kill leaves it: the latest changes are in the log, which has no index
        with closing(SurveyFile(out / NAME, "write")) as survey:
            survey.put_note("assumed_metres_per_px", 0.004)
            survey.put_run(survey.run_info, ended=False)
            out = shutil.copytree(out, tmp_path / "killed", ignore=shutil.ignore_patterns("*-shm"))
    subprocess.run(["chmod", "-R", "a-w", out], check=True)
    files = {path: path.read_bytes() for path in out.rglob("*.*")}
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    console = opened(page, start, out, command=[*as_a_user, *COMMAND])
    notices = page.shows("#warning", "read-only")
    assert ("cut short" in notices, "scale was assumed" in notices) == (cut_short, cut_short)
    page.draws("#fan")
    page.press("jc")
    page.shows("#answer", "is read-only")
    assert all(page.each("#add, #position, li input, [data-verdict]", "it.disabled"))
    assert exported(page)[1]["verdict"] == "open"
    console.send_signal(signal.SIGINT)
    assert console.wait() == 0
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == files
