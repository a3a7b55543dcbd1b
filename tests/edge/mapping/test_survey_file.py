import sqlite3
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from edge.core.config import PictureSettings
from edge.mapping.survey_file import NAME, SurveyFile
from edge.mapping.survey_file.schema import MIGRATIONS
from edge.sources import open_source
from edge.util.errors import UserError
from tests.helpers import in_process, released_results


@pytest.fixture(params=[1, 2])
def released(request, tmp_path):
    """In each earlier format."""
    path = released_results(tmp_path / "results") / NAME
    if request.param == 2:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"{MIGRATIONS[2]} PRAGMA user_version = 2;")
    return path


def contents(path):
    """The format, and every table's columns and rows."""
    with closing(sqlite3.connect(path)) as database:
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        tables = {name: database.execute(f"SELECT * FROM {name}").fetchall() for name in names}
        return database.execute("PRAGMA user_version").fetchone()[0], tables


def schema(path):
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT a.name, b.name FROM sqlite_master AS a LEFT JOIN pragma_table_info(a.name) AS b"
        return database.execute(f"{query} ORDER BY a.name, cid").fetchall()


def test_reading_an_earlier_format_changes_no_byte(released):
    before = {path: path.read_bytes() for path in released.parent.glob("*.*")}
    with closing(SurveyFile(released)) as survey:
        assert {each.place for each in survey.track(0)} == {None}
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            survey.put_note("any", 1)
    assert {path: path.read_bytes() for path in released.parent.glob("*.*")} == before


def test_a_reader_of_an_earlier_format_sees_what_is_added_and_what_a_migration_gives(released):
    with closing(SurveyFile(released)) as reader:
        with closing(sqlite3.connect(released)) as older_release, older_release:
            older_release.execute("INSERT INTO edits VALUES (999, 'later', NULL)")
        assert reader.edits(replace(reader.contacts()[0], id=999)) == [("later", None)]
        read = reader.poses, reader.poses_in_patches(), reader.stretches(0), reader.segments()
    with closing(SurveyFile(released, "write")) as file:
        assert (file.poses, file.poses_in_patches(), file.stretches(0), file.segments()) == read


def test_a_migration_keeps_every_row_and_gives_the_tables_of_a_new_file(released, tmp_path):
    version, before = contents(released)
    SurveyFile(released, "write").close()
    latest, after = contents(released)
    assert version < latest == 4
    assert after["notes"].pop()[0] == "awaits_placing"
    for name, rows in before.items():  # with more columns at the end
        assert [new[: len(old)] for old, new in zip(rows, after.pop(name), strict=True)] == rows
    assert not any(after.values())
    SurveyFile(tmp_path / "new", "create").close()
    assert schema(released) == schema(tmp_path / "new")


def test_a_migration_that_fails_leaves_the_file_as_it_was(released, monkeypatch):
    before = contents(released)
    monkeypatch.setitem(MIGRATIONS, max(MIGRATIONS) + 1, "DELETE FROM edits; DROP TABLE missing;")
    with pytest.raises(UserError, match="no such table: missing"):
        SurveyFile(released, "write")
    assert contents(released) == before


def test_each_pose_leads_back_to_its_frame(recording, pings, tmp_path):
    in_process("process", recording, "--out", tmp_path)
    with closing(SurveyFile(tmp_path / NAME)) as survey:
        track = survey.track(0)
    assert [each.place for each in track] == [(str(recording), index) for index in range(len(pings))]
    frame = open_source(recording, PictureSettings()).frame_at(track[17].place)
    assert frame.time == track[17].time
    np.testing.assert_array_equal(frame.samples, pings[17].frame.samples)
