import csv
import http.client
import io
import json
import re
import subprocess
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path

import cv2
import numpy as np

from edge.client import Status
from edge.commands.cli import parsed

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "edge"]


def aris_edge(*arguments, **options):
    options.setdefault("cwd", ROOT)
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def succeeds(*arguments, **options):
    done = aris_edge(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def refusal(*arguments):
    """The one line with which the command fails."""
    done = aris_edge(*arguments)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert line.startswith("aris-edge: error: ")
    return line


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def fan_picture(frame, metres_per_px=0.006, margin=20):
    """A frame drawn as a sonar's own software would, with plain OpenCV. Also returns the apex."""
    geometry = frame.geometry
    far = geometry.range_end / metres_per_px
    column, row = margin + round(far * np.sin(geometry.bearings[-1])), margin + round(far)
    height = row - int(geometry.range_start / metres_per_px * np.cos(geometry.bearings[-1])) + margin
    rows, columns = np.indices((height, 2 * column + 1))
    x, y = (row - rows) * metres_per_px, (column - columns) * metres_per_px
    return polar_at(frame, x, y).round().astype(np.uint8), (column, row)


def polar_at(frame, x, y):
    """Exact bilinear samples at points in the sonar's frame, and 0 outside the fan."""
    geometry, levels = frame.geometry, frame.samples.astype(float)
    sample = (np.hypot(x, y) - geometry.range_start) / geometry.range_step
    beam = np.interp(np.arctan2(y, x), geometry.bearings, np.arange(len(geometry.bearings)), -1, -1)
    i, j = (
        np.clip(at, 0, size - 2).astype(int) for at, size in zip((sample, beam), levels.shape, strict=True)
    )
    u, v = sample - i, beam - j
    near, far = ((1 - v) * levels[k, j] + v * levels[k, j + 1] for k in (i, i + 1))
    return np.where((beam >= 0) & (sample >= 0) & (sample <= len(levels) - 1), (1 - u) * near + u * far, 0)


def save(path, picture):
    path.write_bytes(cv2.imencode(path.suffix.lower(), picture)[1].tobytes())


def in_process(*arguments):
    """Runs a command without a new interpreter. Returns what it printed, or raises its UserError."""
    options = parsed(list(map(str, arguments)))
    with redirect_stdout(io.StringIO()) as printed:
        options.main(options)
    return printed.getvalue()


def settings_file(folder, **models):
    """A TOML file that names a model for each given section."""
    path = folder / "settings.toml"
    path.write_text("".join(f"[{section}]\nmodel = '{model}'\n" for section, model in models.items()))
    return path


def until(client, wanted):
    """The messages up to and including the first wanted one."""
    messages = []
    while not (messages and wanted(messages[-1])):
        messages.append(client.receive(120))
        assert messages[-1] is not None
    return messages


def in_state(state):
    return lambda message: isinstance(message, Status) and message.state == state


def contact_rows(folder):
    return list(csv.DictReader((folder / "contacts.csv").read_text("utf-8-sig").splitlines()))


def edit(folder, *controls):
    """As `console DIR` does, from its start to its end."""
    from edge.console.sources import FinishedSurvey

    with closing(FinishedSurvey(folder)) as survey:
        for control in controls:
            survey.send(control)
            assert survey.receive(0).refusal is None


def post_edit(greeting, **fields):
    """As the page does. `greeting` is the line in which a console gives its address."""
    host = re.search(r"http://([^/]+)", greeting)[1]
    with closing(http.client.HTTPConnection(host)) as connection:
        state = {}
        while not state.get("contacts"):
            connection.request("GET", "/state/0/")
            state = json.load(connection.getresponse())
        order = {"run": state["run"], "control": {"control": "edit_contact", **fields}}
        connection.request("POST", "/order", json.dumps(order), {"Content-Type": "application/json"})
        assert json.load(connection.getresponse()) == {"refusal": None}


def released_results(folder):
    """What release 0.3.0 made of a simulated dive in two segments, with a label and an added contact."""
    folder.mkdir()
    subprocess.run(["tar", "-xf", ROOT / "tests/released/results-0.3.0.tar.xz", "-C", folder], check=True)
    return folder


def as_written_now(released_rows):
    """Release 0.3.0 gave an added contact a size, a confidence and times, which were not measured."""
    unmeasured = dict.fromkeys(["size", "confidence", "first_time", "last_time"], "")
    return [row | unmeasured if row["sightings"] == "0" else row for row in released_rows]
