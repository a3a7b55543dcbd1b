"""Only what aris-edge wrote is ever replaced or deleted in a results folder."""

import shutil
import sqlite3
from contextlib import closing
from unittest.mock import ANY

import pytest

from edge.client import EditContact
from edge.mapping.survey_file import NAME
from edge.outputs.results import write_results
from tests.helpers import as_written_now, contact_rows, edit, in_process, released_results

USERS = (
    *("mosaic_2.png", "mosaic_2.tif", "trajectory_2.tum", "mosaic_20270104.tif", "contacts/20270104.png"),
    *("contacts/99.png", "heat/20270104.png", "contacts/notes.txt"),
)


@pytest.fixture(scope="module")
def processed(recording, tmp_path_factory):
    in_process("process", recording, "--out", out := tmp_path_factory.mktemp("processed"), "--heat-maps")
    return out


@pytest.fixture(params=["this release", "0.3.0"])
def out(request, processed, tmp_path):
    if request.param == "0.3.0":
        return released_results(tmp_path / "out")
    return shutil.copytree(processed, tmp_path / "out")


def keep_in(out, names):
    """Copies of our own files, which is how a user would most likely come by such names."""
    for name in names:
        (out / name).parent.mkdir(exist_ok=True)
        models = {
            ".png": "contacts/1.png",
            ".tif": "mosaic.tif",
            ".tum": "trajectory.tum",
            ".txt": "run.json",
        }
        shutil.copy(out / models[(out / name).suffix], out / name)
    return contents(out, names)


def contents(out, names):
    return {name: (out / name).read_bytes() for name in names}


def test_the_users_files_outlive_an_edit_and_an_overwrite(out, recording):
    theirs, before = keep_in(out, USERS), set(out.rglob("*"))
    edit(out, EditContact(contact=1, label="mine"))
    assert (contact_rows(out)[0]["label"], set(out.rglob("*"))) == ("mine", before)
    assert contents(out, USERS) == theirs
    in_process("process", recording, "--out", out, "--overwrite")
    assert contents(out, USERS) == theirs
    assert not list(out.glob("*_1.*")) + list(out.glob("heat/0*")) + list(out.rglob("*.yours*"))


def test_our_own_files_go_when_their_segment_or_contact_has(tmp_path):
    out = released_results(tmp_path / "out")
    with closing(sqlite3.connect(out / NAME)) as survey:
        survey.execute("DELETE FROM poses WHERE patch IN (SELECT number FROM patches WHERE segment = 1)")
        for table in ("contacts", "chips"):
            survey.execute(f"DELETE FROM {table} WHERE id = 2")
        survey.commit()
    write_results(out)
    assert not list(out.glob("*_1.*"))
    assert sorted(path.name for path in (out / "contacts").iterdir()) == ["1.png", "3.png"]


def test_a_file_that_the_user_has_changed_is_kept_under_another_name(out, caplog):
    for label in ("first", "second"):
        (out / "contacts.csv").write_text(f"my {label} notes")
        edit(out, EditContact(contact=1, label=label))
        assert contact_rows(out)[0]["label"] == label
    assert (out / "contacts.yours.csv").read_text() == "my first notes"
    assert (out / "contacts.yours-2.csv").read_text() == "my second notes"
    assert "kept as contacts.yours.csv" in caplog.text


def test_overwriting_a_folder_that_was_never_ours_loses_nothing(recording, tmp_path):
    names = "report.html", "run.json", "frames.jsonl", "denoised.aris", "contacts/1.png", "heat/000000.png"
    for name in (*names, "contacts.geojson"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    for _ in range(2):
        in_process("process", recording, "--out", tmp_path, "--overwrite", "--denoised", "--heat-maps")
    assert sorted(path.read_text() for path in tmp_path.rglob("*.yours*")) == sorted(names)
    assert (tmp_path / "contacts.geojson").read_text() == "contacts.geojson"


def test_a_folder_of_the_last_release_opens_whole(tmp_path):
    out = released_results(tmp_path / "out")
    rows, names = contact_rows(out), ["mosaic.png", "mosaic_1.png", "trajectory.tum", "trajectory_1.tum"]
    before = contents(out, names)
    assert "17 of 17 frames in 2 segments" in write_results(out)["Registered"]
    unknown = dict.fromkeys(["conflict", "latitude", "longitude", "uncertainty", "depth"], "")
    unknown |= dict.fromkeys(["length", "width", "height"], "")
    for old, new in zip(as_written_now(rows), contact_rows(out), strict=True):
        times = dict.fromkeys(("first_utc", "last_utc"), ANY if old["first_time"] else "")
        assert new == old | unknown | {"dive": "1"} | times
    assert contents(out, names[2:]) == {name: before[name] for name in names[2:]}
    assert [row["label"] for row in rows] == ["tyre", "", "buoy"]
