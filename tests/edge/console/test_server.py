"""The console's server: its guards, and the words of its refusals."""

import http.client
import json
import re
from contextlib import closing

import msgspec
import pytest

from edge.console.refusals import in_plain_words
from edge.messages.controls import Request
from tests.helpers import refusal


def test_other_sites_can_neither_read_nor_drive_it(start, out):
    host = re.search(r"http://([^/]+)", start("console", out, "--port=0").stdout.readline())[1]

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
    assert "in use" in refusal("console", out, "--port=0")
    for path in ("/frame/-1/raw", "/frame/999999/raw", "/contacts.csv?%7B"):
        status, body = ask(path)
        assert status == 409 and json.loads(body)["refusal"]


@pytest.mark.parametrize(
    ("control", "fields", "words"),
    [
        (
            "set_proposals",
            {"max_proposals": 2.5},
            "the number of proposals must be a whole number from 1 to 100",
        ),
        ("set_proposals", {"threshold": 2}, "the threshold must be a number from 0 to 1"),
        ("set_sonar", {"window": [1, None]}, "each range must be a number from 0.7 to 110"),
        ("set_sonar", {"gain_db": 25}, "the gain must be a number from 0 to 24"),
        ("set_sonar", {"frequency": "x"}, "the frequency must be one of auto, high, low"),
        (
            "edit_contact",
            {"contact": 1, "label": "x" * 101},
            "the label must be text of at most 100 characters",
        ),
    ],
)
def test_a_value_is_refused_by_what_it_must_be(control, fields, words):
    with pytest.raises(msgspec.ValidationError) as refused:
        msgspec.convert({"number": 1, "run": "", "control": {"control": control, **fields}}, Request)
    assert in_plain_words(refused.value, Request) == words


def test_what_is_no_survey_is_named(tmp_path):
    assert "no folder with a survey.sqlite" in refusal("console", tmp_path)
