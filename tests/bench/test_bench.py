"""That the benchmark runs, compares like with like, and hides no stall. No test judges a speed."""

import os
import signal
import threading

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.harness import meter
from bench.harness.clip import Clip, eventful_clip, recorded_clip, simulated_sonar
from bench.harness.figures import FROM_SONAR, OURS, STOCK, Figures, Latencies, Trial, as_json, read_figures
from bench.harness.latency_log import waits
from bench.harness.stack import StackUnderTest
from bench.parts.arithmetic import multiply_adds
from bench.parts.budget import Budget, check_budget
from bench.parts.command import FAILED
from bench.peers.stock import StockStack, maps_for
from edge.core.config import Settings
from edge.engines.roles import DENOISER, PROPOSER
from edge.stages.fan import fan_image
from edge.util.errors import UserError
from edge.validation.choice import ready_stage
from tests.helpers import aris_edge, in_process, succeeds


def trial_of(delays_ms, dropped_at=(), **fields):
    latency = {"proposals": Latencies.of(np.array(delays_ms) / 1e3)} | fields.pop("latency", {})
    counts = {"sent": len(delays_ms), "dropped": len(dropped_at), "dropped_at": list(dropped_at)}
    return Trial(backend="cpu", precisions={}, rate=15, latency=latency, **counts, **fields)


def test_the_stock_stack_does_the_same_job(pings, backend, denoise):
    threads, stock, maps = cv2.getNumThreads(), StockStack(Settings()), maps_for(pings[0].frame.geometry)
    for ping in pings[:12]:
        image, proposals = stock.propose(ping.frame, stock.denoise(ping.frame.samples), maps)
        assert stock.register(image, maps)
        painted = stock.paint(image, maps)
    cv2.setNumThreads(threads)
    fan = fan_image(denoise(ping.frame))
    ours = [each.box for each in ready_stage(backend, PROPOSER, Settings())(ping.frame, denoise.resident)]
    assert np.abs(np.subtract(ours, proposals[0].box)).max(axis=1).min() < 3 * fan.metres_per_px
    assert stock.pose == pytest.approx(ping.pose, abs=0.06)
    assert np.median(painted[painted > 0]) == pytest.approx(np.median(image[image > 0]), rel=0.2)


def test_every_part_reports_and_leaves_the_users_vehicle_alone(tmp_path, cache):
    (config := tmp_path / "vehicle.toml").write_text(
        f"[sonar]\nserial = 77\n[recording]\nfolder = '{tmp_path}/recordings'\n"
        f"[stream]\npublish = 'ipc://{tmp_path}/results'\n[proposals]\nmax_proposals = 3\n"
    )
    out, page = tmp_path / "figures.json", tmp_path / "page.html"
    done = succeeds("bench", "--seconds", 0.4, "--config", config, "--out", out, "--page", page)
    assert {each.name for each in tmp_path.iterdir()} == {config.name, out.name, page.name}
    assert not cache.exists()
    figures = read_figures(out)
    assert "simulated" in figures.setup["Input"]
    assert set(figures.trials) == {OURS, STOCK, FROM_SONAR}
    for trial in figures.trials.values():
        proposals = trial.latency["proposals"]
        assert proposals.count == trial.sent == len(proposals.each_ms) >= 6
        assert 0 < proposals.p50_ms <= proposals.p95_ms <= proposals.p99_ms <= proposals.worst_ms
        assert set(trial.stages_ms) == {"denoise", "propose", "register"}
        assert min(trial.cpu_ms, trial.memory_mib) > 0
    assert all(figures.trials[name].latency["nearby"].p50_ms > 0 for name in (OURS, STOCK))
    assert figures.trials[FROM_SONAR].events["Range changes"] >= 1
    assert set(figures.sustained_hz) == {OURS, STOCK}
    assert [each.precision for each in figures.precisions] == ["int8", "fp32"] * 3
    assert len(figures.networks) == 6
    assert all(each.ours_ms > 0 < each.peer_ms for each in figures.kernels)
    assert (figures.windows.fp32_difference < 1e-4, figures.windows.windows > 1000) == (True, True)
    for words in ("Against the stock stack", "Guided filter", "p95", "Power mode"):
        assert words in done.stdout
        assert words in page.read_text()
    assert page.read_text().count("<polyline") >= 10


def test_a_missed_budget_on_the_users_recording_is_the_exit_status(recording):
    done = aris_edge("bench", recording, "--budget", 0.001, "--seconds", 0.3)
    assert (done.returncode, "FAIL: 4 of 4 frames missed" in done.stdout) == (FAILED, True)


def test_frames_dropped_in_a_stall_count_as_late(pings):
    with StackUnderTest(OURS, Clip("test", [ping.frame for ping in pings], 15), Settings()) as stack:
        stack.boot()
        (run,) = stack.pids
        os.kill(run, signal.SIGSTOP)
        threading.Timer(1.5, os.kill, (run, signal.SIGCONT)).start()
        stack.feed(10, 15)
        stack.rest()
        trial = stack.log.trial(15)
    delays = trial.latency["proposals"].each_ms
    assert (trial.sent, len(delays), trial.dropped >= 5) == (10, 10, True)
    assert all(delay > 1400 - at * 1000 / 15 for at, delay in enumerate(delays))
    assert not check_budget(trial, Budget(1e6, None, 0)).passed


@given(st.lists(st.booleans(), min_size=1, max_size=30))
def test_an_unanswered_frame_waits_for_the_next_answer(answered):
    frames, places = np.arange(len(answered)), np.flatnonzero(answered)
    expected = [next((later + 0.5 - at for later in places if later >= at), np.inf) for at in frames]
    assert waits(frames, frames * 1.0, places, places + 0.5).tolist() == expected


@pytest.mark.parametrize(
    ("trial", "budget", "words"),
    [
        (trial_of([9, 10]), Budget(10, None, 0), "PASS: 0 of 2"),
        (trial_of([9, 11]), Budget(10, None, 0), "FAIL: 1 of 2 frames missed 10 ms (1 late, 0 dropped)"),
        (trial_of([9, 9], [0]), Budget(10, None, 0), "FAIL: 1 of 2 frames missed 10 ms (0 late, 1 dropped)"),
        (trial_of([70] + [9] * 99, [0]), Budget(10, None, 1), "PASS: 1 of 100"),
        (trial_of([9], latency={"nearby": Latencies.of(np.array([0.04]))}), Budget(10, 30, 0), "FAIL"),
        (trial_of([9]), Budget(10, 30, 0), "FAIL"),
        (trial_of([9], shed=3), Budget(10, None, 0), "FAIL"),
        (trial_of([9], fault="the map has stopped"), Budget(10, None, 0), "FAIL"),
        (trial_of([9], events={"Frames not recorded": 1}), Budget(10, None, 0), "FAIL"),
    ],
)
def test_a_trial_is_held_to_its_budget(trial, budget, words):
    judged = check_budget(trial, budget)
    assert (judged.words.startswith(words), judged.passed) == (True, words.startswith("PASS"))


def test_a_boards_power_and_throttling_are_read_and_flagged(tmp_path, monkeypatch):
    files = {
        "hwmon1": {"name": "ina3221", "in1_label": "VDD_IN", "in1_input": 5000, "curr1_input": 1400}
        | {"in2_label": "NC", "in2_input": 0, "curr2_input": 0, "in3_label": "OFF", "in3_input": ""}
        | {"in7_label": "sum of shunt voltages", "in7_input": 840},
        "hwmon2": {"name": "soctherm_oc", "oc3_event_cnt": 40},
        "cooling_device0": {"type": "cpufreq-cpu0", "cur_state": 2},
    }
    for folder, contents in files.items():
        (tmp_path / folder).mkdir()
        for name, content in contents.items():
            (tmp_path / folder / name).write_text(f"{content}\n")
    monkeypatch.setattr(meter, "HWMON", tmp_path)
    monkeypatch.setattr("edge.live.health.THERMAL", tmp_path)
    with (measure := meter.ResourceMeter([os.getpid()])).running():
        (tmp_path / "hwmon2/oc3_event_cnt").write_text("43\n")
    trial = measure.added_to(trial_of([9]))
    assert trial.watts == {"VDD_IN": 7.0}
    assert check_budget(trial, Budget(10, None, 0)).words.endswith(
        "THROTTLED: heat held the clocks down 100% of the time, 3 over-current events"
    )


def test_two_files_are_compared_and_their_text_stays_text(tmp_path):
    after = Figures(setup={"Input": "<script>[bold]"}, trials={OURS: trial_of([11.39] * 3)})
    (tmp_path / "after.json").write_text(as_json(after).decode(), "utf-16")  # as PowerShell would save it
    before, page = tmp_path / "before.json", tmp_path / "page.html"
    before.write_bytes(as_json(Figures(setup={}, trials={OURS: trial_of([22.78] * 3)})))
    printed = " ".join(
        in_process("bench", "--compare", before, tmp_path / "after.json", "--page", page).split()
    )
    assert "aris-edge: proposals, p50 22.8 11.4 -50%" in printed
    assert "<script>[bold]" in printed
    assert ("<script>" in page.read_text(), "&lt;script&gt;" in page.read_text()) == (False, True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is not from"),
        ("[]", "is not from"),
        ('{"format": 2}', "setup"),
        ('{"format": 1, "setup": {}, "loop": {}}', "format 1, from before aris-edge 0.3.0"),
        ('{"format": 2, "setup": {}, "trials": {"a": {}}}', "trials"),
        ('{"format": 2, "setup": {}, "sustained_hz": {"a": NaN}}', "NaN"),
        ('{"format": 2, "recall": {}}', "holds recall"),
        ('{"format": 3}', "newer aris-edge"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, content, cause):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(UserError, match=f"a.json.*{cause}"):
        read_figures(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--allow-misses 1", "only with --budget"),
        ("--budget 9 --only kernels", "must name one"),
        ("a.aris --beams 48", "cannot go with an input"),
        ("--compare a b --out c", "cannot go with --compare"),
        ("--out a --page a", "a file of its own"),
        ("--budget 9 --allow-misses nan", "a percentage"),
        ("--samples 5", "128 to 4096"),
        ("--proposer nothing", "is no file"),
    ],
)
def test_options_that_make_no_sense_are_refused(arguments, cause):
    with pytest.raises(UserError, match=cause):
        in_process("bench", *arguments.split())


def test_a_recording_keeps_its_pace_and_only_what_is_needed_is_read(recording):
    clip = recorded_clip(recording, Settings().pictures, 1, None)
    assert (len(clip.frames), clip.rate) == (15, pytest.approx(15, abs=0.01))
    frames = clip.back_and_forth()
    assert [next(frames).index for _ in range(32)][13:] == [13, 14, *range(14, -1, -1), 0, 1]


@pytest.mark.parametrize(("beams", "samples"), [(48, 2000), (64, 128), (128, 4096)])
def test_any_shape_is_simulated_with_a_change_of_range(beams, samples):
    frames = eventful_clip(simulated_sonar(beams, samples, 7), 0.1, 7).frames
    assert [frame.samples.shape for frame in frames] == [(samples, beams)] * 3
    assert frames[1].geometry.range_end > 1.2 * frames[0].geometry.range_end


def test_multiply_adds_are_counted():
    cells, layers = 32 * 24, 16 * 32 + 4 * 9 * 32 * 32 + 32 * 4
    assert multiply_adds(DENOISER.reference(Settings()).for_pixels((64, 48))) == cells * layers
