import shutil
from contextlib import closing

import pytest

from edge.aris.header import with_fields
from edge.aris.writer import RecordingWriter
from edge.core.pose import Pose
from edge.outputs.results import write_results
from edge.simulator.dive import Dive
from edge.simulator.seabed import Target
from tests.edge.outputs.made_up import made_up
from tests.helpers import in_process


@pytest.fixture(scope="session")
def tire():
    return Target("tire", Pose(3.3, -0.4), 0.5, 0.5, 0.13)


@pytest.fixture(scope="session")
def past_a_tire(tire):
    return list(Dive(poses=tuple(Pose(0.03 * index) for index in range(12)), targets=(tire,), seed=5))


@pytest.fixture(scope="session")
def process_tire(past_a_tire):
    def process(folder, settings, fields=lambda pose: {}, beams=1):
        with closing(RecordingWriter(folder / "a.aris")) as writer:
            for frame, pose, _ in past_a_tire:
                writer.write(with_fields(frame.header, **fields(pose)), frame.samples[:, ::beams])
        (folder / "a.toml").write_text(settings)
        return in_process(
            "process", folder / "a.aris", "--out", folder, "--config", folder / "a.toml", "--denoised"
        )

    return process


@pytest.fixture(scope="session")
def first_unplaced(process_tire, tmp_path_factory):
    process_tire(folder := tmp_path_factory.mktemp("unplaced"), "[mounting]\nforward = 2\nyaw_deg = 90")
    return folder


@pytest.fixture
def unplaced(first_unplaced, tmp_path):
    """The results of a pass by a tire, with no navigation. The sonar looks to port, from 2 m ahead."""
    return shutil.copytree(first_unplaced, tmp_path / "unplaced")


@pytest.fixture
def survey_of(past_a_tire, tmp_path):
    """Makes up a survey of some strips, and its files."""

    def make(*strips, name="site", **details):
        write_results(folder := made_up(tmp_path / name, past_a_tire[0].frame, strips, **details))
        return folder

    return make
