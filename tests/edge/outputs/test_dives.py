"""Whether a vehicle that starts by itself carries on with its latest dive, or starts a new one."""

import os
import time
from contextlib import closing

import pytest

from edge.mapping.survey_file import NAME, SurveyFile
from edge.outputs.dives import dive_folders
from edge.util import boot

YEARS = 10**8


@pytest.mark.parametrize(
    ("written_ago", "booted_ago", "hardware_clock_behind", "carried_on"),
    [
        pytest.param(5, None, None, True, id="a crash"),
        pytest.param(5000, None, None, False, id="a crash long ago"),
        pytest.param(-YEARS, None, None, False, id="a clock that has stepped back"),
        pytest.param(90, 30, 0, True, id="a short power cut, with a battery"),
        pytest.param(5000, 30, 0, False, id="the next dive, with a battery"),
        pytest.param(-YEARS, 30, 0, False, id="no battery, so the clock starts from its epoch"),
        pytest.param(10, 30, 0, False, id="no battery, and a short dive from the same epoch"),
        pytest.param(90, 30, YEARS, False, id="no battery, and the clock starts from its last saved time"),
        pytest.param(90, 30, None, False, id="no hardware clock"),
    ],
)
def test_a_dive_is_carried_on_only_if_it_is_known_to_have_just_been_cut_short(
    tmp_path, monkeypatch, written_ago, booted_ago, hardware_clock_behind, carried_on
):
    (folder := tmp_path / "dives/000041_x").mkdir(parents=True)
    with closing(SurveyFile(folder / NAME, "create")) as survey:
        survey.put_run({}, ended=False)
    os.utime(folder / NAME, (0, time.time() - written_ago))
    monkeypatch.setattr(boot, "HARDWARE_CLOCKS", tmp_path)
    if hardware_clock_behind is not None:
        (tmp_path / "rtc0").mkdir()
        (tmp_path / "rtc0/since_epoch").write_text(f"{int(time.time()) - hardware_clock_behind}\n")
    if booted_ago:
        (tmp_path / "boot_id").write_text("another\n")
        monkeypatch.setattr(boot, "BOOT_ID", tmp_path / "boot_id")
        monkeypatch.setattr("psutil.boot_time", lambda: time.time() - booted_ago)
    assert (dive_folders(folder.parent)[0] == folder) == carried_on


def test_a_damaged_survey_does_not_stop_the_next_dive(tmp_path):
    (tmp_path / "000041_x").mkdir()
    (tmp_path / "000041_x" / NAME).write_bytes(b"rubbish" * 999)
    assert dive_folders(tmp_path)[0].name.startswith("000042_")
