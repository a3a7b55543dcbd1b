"""The acoustic settings that we send, and that the emulator takes, against the vendor's limits."""

import socket
import threading
from collections import Counter
from contextlib import closing, contextmanager
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from edge.aris.header import read_fields
from edge.core.config import SonarSettings
from edge.sonar.acoustics import acoustics_for, sound_speed
from edge.sonar.emulator import EmulatedSonar, Emulator
from edge.sonar.protocol import FramePart, command

# Sound Metrics' figures. Times are in µs, and pairs are for the high frequency, then the low.
LIMITS = {
    3000: SimpleNamespace(
        longest=(18_000, 26, 40_000),  # delay, period, cycle
        pulse=((6, 16), (6, 24)),
        a_metre=(2.0, 1.5),
        a_second=240,
        factor={True: 1.08, False: 1.03},  # by whether the period is 4 µs
        modes={128: 9, 64: 6},
        crossover=5,
    ),
    1800: SimpleNamespace(
        longest=(36_000, 32, 80_000),
        pulse=((6, 24), (6, 40)),
        a_metre=(1.5, 1.0),
        a_second=300,
        factor={True: 1.08, False: 1.03},
        modes={96: 3, 48: 1},
        crossover=15,
    ),
    1200: SimpleNamespace(
        longest=(60_000, 40, 150_000),
        pulse=((8, 60), (8, 80)),
        a_metre=(1.0, 1.0),
        a_second=400,
        factor={True: 1.02, False: 1.02},
        modes={48: 1},
        crossover=25,
    ),
}
PINGS = {1: 3, 3: 6, 6: 4, 9: 8}
VERDICTS = ("AppliedSettings", "ConstrainedSettings", "InvalidSettings")


def random_settings(rng, model):
    near, length = np.exp(rng.uniform(np.log([0.7, 0.01]), np.log([60, 110]))).tolist()
    return SonarSettings(
        window=(near, near + length),
        frequency=str(rng.choice(["auto", "high", "low"])),
        beams=[None, *LIMITS[model].modes][rng.integers(len(LIMITS[model].modes) + 1)],
        samples=int(rng.choice([128, 1000, 4096, rng.integers(128, 4097)])),
        frame_rate=float(rng.choice([1, 15, rng.uniform(1, 15), rng.integers(10, 151) / 10])),
        salinity=str(rng.choice(["fresh", "brackish", "salt"])),
        water_celsius=rng.uniform(-2, 45),
    )


@pytest.mark.parametrize("model", LIMITS)
def test_any_request_gives_settings_within_the_limits_or_names_the_limit(model):
    rng, limits, outcomes = np.random.default_rng(model), LIMITS[model], Counter()
    longest_delay, longest_period, longest_cycle = limits.longest
    for _ in range(20_000):
        asked = random_settings(rng, model)
        (near, far), us_a_metre = asked.window, 2e6 / sound_speed(asked)
        try:
            own = acoustics_for(asked, model)
        except ValueError as reason:
            starts_late = near * us_a_metre > longest_delay
            assert starts_late or far * us_a_metre + 360 + 2 * longest_period > longest_cycle
            limit = f"delay is {longest_delay} µs" if starts_late else f"cycle is {longest_cycle} µs"
            assert "m at most" in str(reason)
            assert limit in str(reason)
            outcomes[limit] += 1
            continue
        outcomes["sent"] += 1
        listening, low = own.delay_us + own.period_us * own.samples, not own.high_frequency
        assert 930 <= own.delay_us <= longest_delay
        assert 4 <= own.period_us <= longest_period
        assert 128 <= own.samples <= 4096
        assert max(listening + 360, 1802) <= own.cycle_us <= longest_cycle
        assert own.ping_mode == limits.modes[asked.beams or max(limits.modes)]
        assert low == {"auto": far > limits.crossover, "high": False, "low": True}[asked.frequency]
        fastest = 1e6 / (PINGS[own.ping_mode] * (listening + 420) * limits.factor[own.period_us == 4])
        assert (
            max(1, min(asked.frame_rate, fastest - 0.1)) <= own.frame_rate <= min(asked.frame_rate, fastest)
        )
        shortest, longest = limits.pulse[low]
        assert shortest <= own.pulse_us <= longest
        assert own.pulse_us * float(np.float32(own.frame_rate)) <= limits.a_second
        ideal = max(shortest, min(far * limits.a_metre[low], longest, limits.a_second / own.frame_rate))
        assert ideal - 1 <= own.pulse_us <= ideal + 0.5
        assert own.delay_us / us_a_metre == pytest.approx(near, abs=0.04)
        assert listening / us_a_metre == pytest.approx(far, abs=0.45 if far - near < 0.4 else 0.1)
    assert len(outcomes) == 3
    assert outcomes["sent"] > 10_000


def test_a_long_window_on_an_aris_3000():
    own = acoustics_for(SonarSettings(window=(2, 15)), 3000)
    assert (own.high_frequency, own.pulse_us) == (False, 22)
    assert acoustics_for(SonarSettings(window=(2, 15), frequency="high"), 3000).pulse_us == 16


def test_beams_that_the_model_lacks_are_refused():
    with pytest.raises(ValueError, match="has 128 or 64 beams, not 96"):
        acoustics_for(SonarSettings(beams=96), 3000)


@contextmanager
def emulated(model, frame):
    """Gives a function from acoustic settings to the emulator's verdict and the header that bears it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    stop, cookies = SimpleNamespace(requested=False), count(1)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(30)
        sonar = EmulatedSonar(model, 1, "127.0.0.1", port, receiver.getsockname(), haste=30)
        with (
            closing(Emulator(sonar, lambda settings: frame)) as emulator,
            socket.create_connection(("127.0.0.1", port)) as line,
        ):

            def answer(acoustics):
                fields = acoustics._asdict() | {"high_frequency": int(acoustics.high_frequency)}
                line.sendall(
                    command("ping") + command("acoustics", cookie=(cookie := next(cookies)), **fields)
                )
                while True:
                    if len(packet := receiver.recv(2000)) > 700 and (
                        header := FramePart.FromString(packet).header
                    ):
                        said = read_fields(header.ljust(1024, b"\0"))
                        if verdicts := [name for name in VERDICTS if said[name] == cookie]:
                            return verdicts[0], said

            (thread := threading.Thread(target=emulator.serve, args=(stop,))).start()
            try:
                line.sendall(command("receiver", port=receiver.getsockname()[1], address=None))
                yield answer
            finally:
                stop.requested = True
                thread.join()


@pytest.fixture
def small_frame(pings):
    return SimpleNamespace(header=pings[0].frame.header, samples=np.zeros((8, 48), np.uint8))


@pytest.mark.parametrize("model", LIMITS)
def test_the_emulator_applies_all_that_we_send(model, small_frame):
    rng, applied = np.random.default_rng(0), 0
    with emulated(model, small_frame) as answer:
        while applied < 40:
            try:
                own = acoustics_for(random_settings(rng, model), model)
            except ValueError:
                continue
            assert answer(own)[0] == "AppliedSettings"
            applied += 1


@pytest.mark.parametrize("model", LIMITS)
def test_the_emulator_enforces_each_limit(model, small_frame):
    limits, usual = LIMITS[model], acoustics_for(SonarSettings(), model)
    slow = usual._replace(frame_rate=1, delay_us=1000, period_us=4, samples=200, cycle_us=limits.longest[2])
    with emulated(model, small_frame) as answer:
        for name, longest in zip(("delay_us", "period_us", "cycle_us"), limits.longest, strict=True):
            assert answer(slow._replace(**{name: longest}))[0] == "AppliedSettings"
            assert answer(slow._replace(**{name: longest + 1}))[0] == "InvalidSettings"
        for high, (shortest, longest) in zip((True, False), limits.pulse, strict=True):
            for pulse in (shortest - 1, shortest, longest, min(longest + 1, 80)):
                verdict, header = answer(slow._replace(high_frequency=high, pulse_us=pulse))
                assert header["PulseWidth"] == min(max(pulse, shortest), longest)
                assert (verdict == "AppliedSettings") == (shortest <= pulse <= longest)
        quick = slow._replace(frame_rate=15, cycle_us=2160, high_frequency=False, pulse_us=limits.pulse[1][1])
        verdict, header = answer(quick)
        assert (verdict, header["PulseWidth"]) == ("ConstrainedSettings", limits.a_second // 15)
        for period, samples in ((4, 4000), (8, 2000)):
            far = usual._replace(
                delay_us=15_000, period_us=period, samples=samples, cycle_us=31_360, pulse_us=10
            )
            fastest = 1e6 / (PINGS[far.ping_mode] * 31_420 * limits.factor[period == 4])
            assert answer(far._replace(frame_rate=fastest * 0.999))[0] == "AppliedSettings"
            verdict, header = answer(far._replace(frame_rate=fastest * 1.01))
            assert (verdict, header["FrameRate"]) == ("ConstrainedSettings", pytest.approx(fastest))
