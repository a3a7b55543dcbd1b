"""Users' matchers, judged against the simulator's true motion."""

import numpy as np
import pytest

from edge.engines.model import load_model
from edge.errors import UserError
from edge.pose import Pose
from edge.stages.fan import fan_image
from edge.stages.match import Matcher
from edge.stages.register import Match
from edge.stages.track import Tracker
from edge.vetting.matching import pose_error_px
from export.framing import difference
from tests.export.networks import Loftr, saved
from tests.helpers import in_process, settings_file


@pytest.fixture(scope="module", params=["matrix", "points", "table"])
def matcher_file(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("matcher")
    source = saved(Loftr(request.param), folder / "a.onnx", (1, 1, 400, 400), inputs=2)
    with pytest.raises(UserError, match="--kind matcher"):
        in_process("export", source, "--out", folder / "matcher.onnx")
    assert "px from the truth" in in_process(
        "export", source, "--kind=matcher", "--out", folder / "matcher.onnx"
    )
    return folder / "matcher.onnx"


def test_it_finds_the_true_motion(matcher_file, backend, denoise, pings):
    match = Matcher(backend, load_model(matcher_file, "matcher"))
    for first, second in ((pings[0], pings[12]), (pings[30], pings[22])):
        truth, fan = first.pose.inverse() @ second.pose, fan_image(first.frame)
        assert pose_error_px(Pose(), truth, fan) > 25
        assert pose_error_px(match(denoise(first.frame), denoise(second.frame)), truth, fan) < 7


def test_the_tracker_recovers_through_it(matcher_file, backend, denoise, pings, monkeypatch):
    monkeypatch.setattr("edge.stages.pairing.search", lambda *textures: Match(Pose(), 0.0, 0.0))
    frames = [denoise(ping.frame) for ping in (pings[0], pings[14])]
    with_it, without = (
        Tracker(Matcher(backend, load_model(matcher_file, "matcher"))),
        Tracker(lambda *frames: None),
    )
    assert [without(frame) for frame in frames][1] == []
    ((_, fix),) = [with_it(frame) for frame in frames][1]
    assert fix.pose == pytest.approx(pings[14].pose, abs=0.01)


def test_it_is_calibrated_by_pose_and_named_in_the_results(matcher_file, recording, tmp_path):
    printed = in_process("calibrate", matcher_file, recording, "--frames", 8, "--out", tmp_path / "b.onnx")
    assert "100% of 2 poses agree with FP32's" in printed
    config = settings_file(tmp_path, register="b.onnx")
    assert "b.onnx, INT8" in in_process("process", recording, "--out", tmp_path / "out", "--config", config)


def test_a_tied_match_may_differ_but_not_many_nor_by_nan():
    theirs = np.ones((500, 5))
    one, many, unsound = theirs.copy(), theirs.copy(), theirs.copy()
    one[0], many[:6], unsound[0, 0] = 9, 9, np.nan
    assert difference([one], [theirs], 0.01) == 0
    for ours, ties in ((one, 0), (many, 0.01), (unsound, 0.01)):
        with pytest.raises(UserError, match="differs"):
            difference([ours], [theirs], ties)
