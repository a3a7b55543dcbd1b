"""The operator's verdicts, labels and added contacts outlive merges, new models and closed terminals."""

import math
import os
import pty
import shutil
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.client import AddContact, EditContact
from edge.console.sources import FinishedSurvey
from edge.core.config import Settings
from edge.core.pose import Pose
from edge.mapping.edits import Edit, combined
from edge.mapping.survey import Survey
from edge.mapping.survey_file import NAME
from edge.outputs.results import write_results
from edge.outputs.run_info import run_info
from edge.pipeline import Pipeline
from edge.simulator.dive import Dive
from edge.simulator.files import write_dive
from edge.simulator.seabed import Target
from tests.helpers import COMMAND, ROOT, contact_rows, edit, fan_picture, in_process, post_edit, save

TIRES = tuple(Target("tire", Pose(*at), 0.5, 0.5, 0.13) for at in ((3.2, -0.4), (4.3, 0.4), (5.3, -0.3)))
PAST_TIRES = Dive(poses=tuple(Pose(0.08 * index) for index in range(24)), targets=TIRES, seed=5)
BUOY = (3.8, -0.1)


def at(folder, place, within=0.25):
    """The rows of contacts.csv about a place."""
    rows = contact_rows(folder)
    return [row for row in rows if math.dist((float(row["x"]), float(row["y"])), place[:2]) < within]


def said(folder, *places):
    return [[(row["verdict"], row["label"]) for row in at(folder, place)] for place in places]


def review(folder):
    first, second = (int(at(folder, tire.pose)[0]["id"]) for tire in TIRES[:2])
    edit(
        folder,
        EditContact(contact=first, verdict="confirmed", label="pneu usé"),
        EditContact(contact=second, verdict="rejected"),
        AddContact(segment=0, x=BUOY[0], y=BUOY[1], label="buoy"),
    )


PLACES = *(tire.pose for tire in TIRES), BUOY
REVIEW = [[("confirmed", "pneu usé")], [("rejected", "")], [("open", "")], [("confirmed", "buoy")]]


@pytest.fixture(scope="module")
def tires(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tires")
    write_dive(PAST_TIRES, folder / "dive.aris")
    in_process("process", folder / "dive.aris", "--out", folder / "out")
    review(folder / "out")
    assert said(folder / "out", *PLACES) == REVIEW
    return folder


@pytest.fixture
def out(tires, tmp_path):
    return shutil.copytree(tires / "out", tmp_path / "out")


def test_when_segments_join_confirmed_outranks_rejected_and_every_label_is_kept(backend, out):
    pipeline, frames = Pipeline(backend, Settings()), [ping.frame for ping in PAST_TIRES][:10]
    (out / NAME).unlink()
    survey = Survey(out / NAME, 0.5)
    survey.file.put_run(run_info(pipeline, "test", {}, []), ended=False)
    for stretch in (0, 1):
        pipeline.break_track(stretch)
        for frame in frames:
            perception = pipeline.perceive(frame)
            survey.add(perception.tracked, perception.result.proposals)
    survey.associator.end_track()  # ten frames are less than a new contact is watched for
    survey.store_changes()
    twins = [each for each in survey.file.contacts() if abs(each.x - 3.2) < 0.25]
    older, newer = sorted({each.id: each.segment for each in twins}.items())
    assert (older[1], newer[1]) == (0, 1)
    survey.obey(EditContact(contact=newer[0], verdict="confirmed", label="<b>tyre"))
    survey.obey(EditContact(contact=older[0], verdict="rejected", label="duplicate"))
    survey.close()
    assert f"contact {older[0]}" == write_results(out)["Conflicting edits"]
    (row,) = at(out, TIRES[0].pose)
    assert (row["id"], row["verdict"], row["label"]) == (str(older[0]), "confirmed", "duplicate; <b>tyre")
    assert 'rejected, labelled "duplicate"; another was confirmed, labelled "<b>tyre"' in row["conflict"]
    assert "another was confirmed, labelled &#34;&lt;b&gt;tyre" in (out / "report.html").read_text()

    edit(out, EditContact(contact=older[0], verdict="rejected"))
    (row,) = at(out, TIRES[0].pose)
    assert (row["verdict"], row["label"], row["conflict"]) == ("rejected", "duplicate; <b>tyre", "")


verdicts = st.sampled_from([None, "open", "rejected", "confirmed"])


@given(st.lists(st.builds(Edit, st.sampled_from([None, "", "a", "b", "c"]), verdicts), max_size=5))
def test_no_label_or_verdict_is_lost_in_any_merge(edits):
    label, verdict = combined(edits)
    assert set((label or "").split("; ")) - {""} == {each.label for each in edits if each.label}
    given = {each.verdict for each in edits}
    assert verdict == next((each for each in ("confirmed", "rejected", "open") if each in given), None)


@pytest.mark.parametrize("change", [[], ["--scales", 1], ["--proposer", "objectness"]], ids=str)
def test_a_review_carries_over_to_a_new_model(tires, out, tmp_path, change):
    renamed = shutil.copy(tires / "dive.aris", tmp_path / "renamed.aris")
    printed = in_process("process", renamed, "--out", out, "--overwrite", *change)
    assert "carried over for 3 of 3" in printed
    assert [each[:1] for each in said(out, *PLACES[:2])] == REVIEW[:2]
    assert ("confirmed", "buoy") in said(out, BUOY)[0]
    assert not list(out.glob("*/survey.sqlite"))


def test_what_the_new_model_misses_is_kept_and_found_again_by_the_next(tires, out):
    printed = in_process("process", tires / "dive.aris", "--out", out, "--overwrite", "--threshold", 1)
    assert "2 that this run did not find" in printed
    assert said(out, *PLACES) == [*REVIEW[:2], [], REVIEW[3]]
    in_process("process", tires / "dive.aris", "--out", out, "--overwrite")
    assert said(out, *PLACES) == REVIEW


def test_a_review_follows_a_corrected_mounting(tires, out, tmp_path):
    (tmp_path / "a.toml").write_text("[mounting]\nupside_down = true")
    in_process("process", tires / "dive.aris", "--out", out, "--overwrite", "--config", tmp_path / "a.toml")
    assert said(out, *((x, -y) for x, y, *_ in PLACES)) == REVIEW


def test_a_review_of_pictures_follows_a_corrected_scale_and_rate(tmp_path):
    (fans := tmp_path / "fans").mkdir()
    for ping in PAST_TIRES:
        save(fans / f"{ping.frame.index}.png", fan_picture(ping.frame)[0])
    in_process("process", fans, "--out", out := tmp_path / "out")
    first = min(contact_rows(out), key=lambda row: float(row["x"]))
    edit(out, EditContact(contact=int(first["id"]), label="mine"))
    in_process("process", fans, "--out", out, "--overwrite", "--metres-per-px", 0.0075, "--frame-rate", 5)
    (row,) = (row for row in contact_rows(out) if row["label"] == "mine")
    # They were drawn at 6 mm a pixel. Now that the scale is known, so is the altitude.
    assert [float(row[axis]) for axis in "xy"] == pytest.approx(
        [0.0075 / 0.006 * metres for metres in TIRES[0].pose[:2]], abs=0.05
    )
    assert len(at(out, (float(row["x"]), float(row["y"])))) == 1


def test_another_recording_with_the_same_name_times_and_track_sets_the_review_aside(tires, out, tmp_path):
    write_dive(replace(PAST_TIRES, seed=6, targets=TIRES[::2]), tmp_path / "dive.aris")
    before = {path.relative_to(out): path.read_bytes() for path in out.rglob("*.*")}
    printed = in_process("process", tmp_path / "dive.aris", "--out", out, "--overwrite")
    assert "not carried over" in printed
    assert str(aside := out / "reviewed-1") in printed
    assert {path.relative_to(aside): path.read_bytes() for path in aside.rglob("*.*")} == before
    assert {(row["verdict"], row["label"]) for row in contact_rows(out)} == {("open", "")}

    in_process("process", tires / "dive.aris", "--out", out, "--overwrite")
    assert said(out, *PLACES) == said(aside, *PLACES) == REVIEW


def test_a_survey_that_cannot_be_read_is_set_aside_too(tires, out):
    (out / NAME).write_bytes(damaged := b"rubbish" * 999)
    assert "cannot open" in in_process("process", tires / "dive.aris", "--out", out, "--overwrite")
    assert (out / "reviewed-1" / NAME).read_bytes() == damaged


def test_run_sets_a_review_aside(start, out, tmp_path):
    endpoints = f"--frames=ipc://{tmp_path}/frames", f"--publish=ipc://{tmp_path}/results"
    assert "reviewed-1" in start("run", *endpoints, "--out", out, "--overwrite").stderr.readline()
    assert said(out / "reviewed-1", *PLACES) == REVIEW


def test_closing_the_consoles_terminal_writes_the_edits(out):
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", "--wait", *COMMAND, "console", out, "--port=0", "--no-browser"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=ROOT) as console:
        os.close(theirs)
        with os.fdopen(ours) as terminal:
            post_edit(terminal.readline(), contact=int(at(out, TIRES[2].pose)[0]["id"]), label="late")
    assert console.returncode == 0
    assert said(out, TIRES[2].pose) == [[("open", "late")]]


def test_a_fresh_report_has_the_edits_of_a_console_that_was_killed(start, out):
    console = start("console", out, "--port=0")
    post_edit(console.stdout.readline(), contact=int(at(out, TIRES[2].pose)[0]["id"]), label="late")
    console.kill()
    console.wait()
    with closing(FinishedSurvey(out)) as reopened:
        assert b">late<" in reopened.report()
        assert said(out, TIRES[2].pose) == [[("open", "late")]]
