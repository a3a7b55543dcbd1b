"""Merged, moved and deleted contacts stay so through later sightings and new runs, until restored."""

import shutil
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge.client import AddContact, DeleteContact, EditContact, MergeContacts, MoveContact, RestoreContact
from edge.mapping.contact_store import ContactStore
from edge.mapping.survey import Survey
from edge.mapping.survey_file import NAME, SurveyFile
from edge.messages.messages import Stamp
from edge.messages.replica import Replica
from edge.simulator.files import write_dive
from edge.tether.journal import changes
from tests.edge.outputs.test_review import BUOY, PAST_TIRES, PLACES, said
from tests.helpers import edit, in_process


@pytest.fixture(scope="module")
def tires(tmp_path_factory):
    """Contacts 1 to 3 are the tires, and 4 is the buoy."""
    folder = tmp_path_factory.mktemp("tires")
    write_dive(PAST_TIRES, folder / "dive.aris")
    in_process("process", folder / "dive.aris", "--out", folder / "out")
    edit(folder / "out", AddContact(segment=0, x=BUOY[0], y=BUOY[1]))
    return folder


@pytest.fixture
def file(tires, tmp_path):
    with closing(SurveyFile(shutil.copy(tires / "out" / NAME, tmp_path / NAME), "write")) as survey:
        yield survey


def shown(file):
    return {each.id: (each.verdict, each.label) for each in file.contacts()}


@pytest.mark.parametrize(
    ("kept", "duplicate", "verdict"),
    [("open", "rejected", "open"), ("rejected", "confirmed", "confirmed"), ("rejected", "open", "rejected")],
)
def test_a_merge_keeps_both_labels_and_only_a_confirmation_of_the_duplicate(file, kept, duplicate, verdict):
    store = ContactStore(file)
    store.obey(EditContact(contact=1, verdict=kept, label="a"))
    store.obey(EditContact(contact=2, verdict=duplicate, label="b"))
    assert store.obey(MergeContacts(contact=2, into=1)) is None
    assert (shown(file)[1], 2 in shown(file), file.contact_count()) == ((verdict, "a; b"), False, 3)
    store.obey(RestoreContact(contact=2))
    assert shown(file)[2] == (duplicate, "b")


def test_a_duplicate_that_is_seen_again_stays_away_unless_it_absorbs_a_reviewed_contact(file):
    store, (duplicate, *_) = ContactStore(file), file.contacts()
    store.obey(EditContact(contact=2, label="kept"))
    store.obey(MergeContacts(contact=1, into=2))
    store.put(replace(duplicate, sightings=99, absorbed=(3,)))
    assert shown(file).keys() == {2, 4}
    store.put(replace(duplicate, absorbed=(3, 2)))
    assert shown(file) == {1: ("open", "kept"), 4: ("confirmed", None)}


@pytest.mark.parametrize(
    ("control", "words"),
    [
        (MoveContact(contact=1, x=3, y=0), "the sonar found contact 1, so it can be rejected, but not moved"),
        (DeleteContact(contact=1), "the sonar found contact 1, so it can be rejected, but not deleted"),
        (MoveContact(contact=4, x=1e6, y=0), "that place is not on the map of segment 0"),
        (MergeContacts(contact=1, into=1), "a contact cannot be merged with itself"),
        (MergeContacts(contact=1, into=2), "contact 2 has been merged into 3"),
        (RestoreContact(contact=1), "contact 1 is not among those that were deleted or merged"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(file, control, words):
    (store := ContactStore(file)).obey(MergeContacts(contact=2, into=3))
    before = file.revision
    assert (store.obey(control), file.revision) == (words, before)


def test_a_subscriber_has_what_the_survey_has_after_any_controls(file):
    store, replica, revisions = ContactStore(file), Replica(), {"contacts": 0, "chips": 0}
    ids, stamp = st.integers(1, 5), Stamp(run="a", index=None, time=None, arrival=None)

    @given(
        st.builds(MergeContacts, contact=ids, into=ids)
        | st.builds(RestoreContact, contact=ids)
        | st.builds(DeleteContact, contact=ids)
        | st.builds(MoveContact, contact=ids, x=st.floats(3, 4), y=st.floats(-0.3, 0.3))
    )
    def follows(control):
        store.obey(control)
        for topic, after in revisions.items():
            for revision, message in changes(file, topic, after, -1, stamp):
                revisions[topic] = revision
                replica.update(message)
        assert replica.contacts == {each.id: each for each in file.contacts()}
        assert len(file.stored_contacts()) == 4

    follows()


def test_they_outlive_a_resumed_run_and_are_carried_to_a_new_one(tires, tmp_path):
    out = shutil.copytree(tires / "out", tmp_path / "out")
    edit(
        out,
        EditContact(contact=2, verdict="confirmed", label="one"),
        MergeContacts(contact=2, into=1),
        MoveContact(contact=4, x=4.8, y=0.0),
        AddContact(segment=0, x=BUOY[0], y=BUOY[1]),
        DeleteContact(contact=5),
    )
    review = said(out, *PLACES, (4.8, 0.0))
    assert sorted(review) == [[], [], [("confirmed", "")], [("confirmed", "one")], [("open", "")]]
    resumed = Survey(out / NAME, 0.5)
    assert next(resumed.store.numbers) == 6
    resumed.close()
    assert "carried over for 3 of 3" in in_process(
        "process", tires / "dive.aris", "--out", out, "--overwrite"
    )
    assert said(out, *PLACES, (4.8, 0.0)) == review
