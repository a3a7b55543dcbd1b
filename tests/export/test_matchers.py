"""Users' matchers, judged against the simulator's true motion."""

from dataclasses import replace

import numpy as np
import pytest

from edge.core.pose import Pose
from edge.engines.graph import OnnxGraph
from edge.engines.model import load_model
from edge.stages.fan import fan_image
from edge.stages.match import Matcher
from edge.stages.register import Match
from edge.stages.track import Tracker
from edge.util.errors import UserError
from edge.validation.matching import pose_error_px
from export.portable import simplified
from tests.export.networks import Loftr, nn, saved, torch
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
    frames = [denoise(replace(pings[at].frame, time=at / 40)) for at in (0, 14)]
    with_it, without = (
        Tracker(Matcher(backend, load_model(matcher_file, "matcher"))),
        Tracker(lambda *frames: None),
    )
    assert [without(frame) for frame in frames][1] == []
    ((_, tracked),) = [with_it(frame) for frame in frames][1]
    assert tracked.pose == pytest.approx(pings[14].pose, abs=0.01)


def test_it_is_calibrated_by_pose_and_named_in_the_results(
    matcher_file, recording, short_recording, tmp_path
):
    printed = in_process("calibrate", matcher_file, recording, "--frames", 8, "--out", tmp_path / "b.onnx")
    assert "100% of 2 poses agree with FP32's" in printed
    config = settings_file(tmp_path, register="b.onnx")
    assert "b.onnx, INT8" in in_process(
        "process", short_recording, "--out", tmp_path / "out", "--config", config
    )


class Edited(nn.Module):
    """The usual table of matches, put through a function."""

    def __init__(self, edit):
        super().__init__()
        self.edit, self.match = edit, Loftr("table")

    def forward(self, first, second):
        return self.edit(self.match(first, second))


def export(network, folder, *options, side=400):
    source = saved(network, folder / "a.onnx", (1, 1, side, side), inputs=2)
    return in_process("export", source, "--kind=matcher", "--out", folder / "b.onnx", *options)


def as_keypoints(table, count=200):
    order = torch.tensor(np.random.default_rng(0).permutation(200))
    pairs = (
        torch.stack([torch.arange(200), torch.tensor(np.argsort(order.tolist()))], 1)
        + table[:, 4:].long() * 0
    )
    return table[None, :, :2], table[None, order[:count], 2:4], pairs, table[:, 4]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (as_keypoints, "finds no pose.* seem to be keypoints"),
        (lambda table: as_keypoints(table, 150), "outputs are 1 × 200 × 2, 1 × 150 × 2.* row by row"),
        (lambda table: table[:, [2, 3, 0, 1, 4]], r"a pose \d+ px from the truth.* first image's first"),
        (lambda table: table[:, [0, 1, 0, 1, 4]], r"a pose 33 px from the truth"),
        (lambda table: table / 400, "finds no pose.* in its input's pixels"),
        (lambda table: table / (table[:, 4:] * 0), "NaN or infinity"),
    ],
)
def test_one_that_does_not_find_the_true_pose_is_never_saved(tmp_path, edit, cause):
    with pytest.raises(UserError, match=cause) as refused:
        export(Edited(edit), tmp_path, "--accept-error")
    assert "--accept-error" not in str(refused.value)
    assert not (tmp_path / "b.onnx").exists()


@pytest.mark.parametrize("output", ["matrix", "points", "table"])
@pytest.mark.parametrize(("row", "change"), [(3, 40.0), (0, 0.01), (0, -1.0), (1, 0.2)])
def test_one_wrong_match_stops_the_export(tmp_path, monkeypatch, output, row, change):
    def damaged(model):
        graph = OnnxGraph(simplified(model))
        (matches,) = graph.outputs
        error = np.zeros([each.dim_value for each in matches.type.tensor_type.shape.dim])
        column = 528 if output == "matrix" else 20  # the matrix's is in the middle of the fan
        error[0, row, column] = change
        matches.name = graph.add("Add", matches.name, error)
        return graph.to_onnx()

    monkeypatch.setattr("export.wrapping.simplified", damaged)
    with pytest.raises(UserError, match=r"differs from it in 1 of \d+ matches, which no tie explains"):
        export(Loftr(output), tmp_path, side=256)  # a refusal takes 33 runs of the network
    assert not (tmp_path / "b.onnx").exists()


def test_a_tie_is_excused_only_where_the_source_shows_one():
    from export.matches import agreement

    rng = np.random.default_rng(0)
    places, scores = rng.uniform(0, 400, (50, 3, 4)), rng.uniform(0.1, 0.9, (50, 3))
    scores[7] = 0.5, 0.5 - 1e-8, 0.1
    scores[8] = 0.5, 0.49, 0.1

    def source(images):
        """The best of three candidates for each of 50 points."""
        return np.column_stack([images[0].max(axis=1), places[np.arange(50), images[0].argmax(axis=1)]])

    def choosing(point, candidate, confidence):
        ours = source([scores])
        ours[point] = confidence, *places[point, candidate]
        return rng.permutation(ours)

    assert agreement(choosing(7, 0, 0.5), source, [scores]) == (50, 0)
    tied = agreement(choosing(7, 1, 0.5), source, [scores])
    assert (tied, "1 are ties" in str(tied)) == ((50, 1), True)
    # A near miss, a near miss that claims the winner's confidence, and a third in the place of a tie.
    for wrong in (choosing(8, 1, 0.49), choosing(8, 1, 0.5), choosing(7, 2, 0.1)):
        with pytest.raises(UserError, match="in 1 of 50 matches"):
            agreement(wrong, source, [scores])
    with pytest.raises(UserError, match="NaN"):
        agreement(choosing(7, 0, np.nan), source, [scores])
