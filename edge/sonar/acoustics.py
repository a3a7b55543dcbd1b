"""From a range window and a salinity to acoustic settings that an ARIS accepts."""

import math
from typing import NamedTuple

import numpy as np

from edge.aris.beams import BEAMS_BY_PING_MODE
from edge.core.config import SonarSettings
from edge.sonar.protocol import SALINITIES

# The protocol's limits. Each model has tighter ones.
DELAY_US, PERIOD_US, SAMPLES, PULSE_US = (930, 60_000), (4, 100), (128, 4096), (5, 80)
SHORTEST_CYCLE_US, CYCLE_MARGIN_US = 1802, 360
_RATE_MARGIN_US = 420  # the vendor's rule for the frame rate allows a ping more than its cycle must have


class Band(NamedTuple):
    """The pulses of one of a model's two frequencies."""

    pulse_us: tuple[int, int]
    pulse_us_a_metre: float  # of far range


class SonarModel(NamedTuple):
    """The vendor's limits for one model of sonar."""

    ping_modes: dict[int, int]  # by beam count
    window: tuple[float, float]  # this and the gain are the vendor's example
    gain_db: float
    high_frequency_range: float
    longest_delay_us: int
    longest_period_us: int
    longest_cycle_us: int
    high: Band
    low: Band
    pulse_us_a_second: int
    frame_period_factors: tuple[float, float]  # at the shortest sample period, and at any other

    def band(self, high_frequency: bool) -> Band:
        return self.high if high_frequency else self.low


MODELS = {
    3000: SonarModel(
        ping_modes={128: 9, 64: 6},
        window=(1.5, 5.0),
        gain_db=12,
        high_frequency_range=5,
        longest_delay_us=18_000,
        longest_period_us=26,
        longest_cycle_us=40_000,
        high=Band((6, 16), 2.0),
        low=Band((6, 24), 1.5),
        pulse_us_a_second=240,
        frame_period_factors=(1.08, 1.03),
    ),
    1800: SonarModel(
        ping_modes={96: 3, 48: 1},
        window=(1.5, 7.5),
        gain_db=18,
        high_frequency_range=15,
        longest_delay_us=36_000,
        longest_period_us=32,
        longest_cycle_us=80_000,
        high=Band((6, 24), 1.5),
        low=Band((6, 40), 1.0),
        pulse_us_a_second=300,
        frame_period_factors=(1.08, 1.03),
    ),
    1200: SonarModel(
        ping_modes={48: 1},
        window=(4.0, 24.0),
        gain_db=20,
        high_frequency_range=25,
        longest_delay_us=60_000,
        longest_period_us=40,
        longest_cycle_us=150_000,
        high=Band((8, 60), 1.0),
        low=Band((8, 80), 1.0),
        pulse_us_a_second=400,
        frame_period_factors=(1.02, 1.02),
    ),
}


class Acoustics(NamedTuple):
    """The acoustic settings that are sent to a sonar."""

    frame_rate: float
    samples: int
    delay_us: int
    cycle_us: int
    period_us: int
    pulse_us: int
    ping_mode: int
    high_frequency: bool
    gain_db: float


def sound_speed(settings: SonarSettings) -> float:
    """Leroy, Robinson and Goldsmith's equation of 2008, near the surface."""
    celsius, parts = settings.water_celsius, SALINITIES[settings.salinity]
    fresh = 1402.5 + celsius * (5 + celsius * (-5.44e-2 + celsius * 2.1e-4))
    return fresh + parts * (1.33 + celsius * (-1.23e-2 + celsius * 8.7e-5))


def window_of(settings: SonarSettings, number: int) -> tuple[float, float]:
    return settings.window or MODELS[number].window


def acoustics_for(settings: SonarSettings, number: int) -> Acoustics:
    """The acoustic settings that give these `[sonar]` settings on the model `number`, such as 3000.

    Raises ValueError, saying why, for what that model cannot do.
    """
    model, (near, far), us_a_metre = MODELS[number], window_of(settings, number), 2e6 / sound_speed(settings)
    if (beams := settings.beams or max(model.ping_modes)) not in model.ping_modes:
        raise ValueError(f"an ARIS {number} has {' or '.join(map(str, model.ping_modes))} beams, not {beams}")
    if near * us_a_metre > model.longest_delay_us:
        raise ValueError(
            f"an ARIS {number}'s window starts at {math.floor(model.longest_delay_us / us_a_metre)} m at "
            f"most, not at {near:g} m: its longest start delay is {model.longest_delay_us} µs"
        )
    delay, span = max(round(near * us_a_metre), DELAY_US[0]), (far - near) * us_a_metre
    wanted_period = max(round(span / settings.samples), math.ceil(span / SAMPLES[1]))
    period = _within(wanted_period, (PERIOD_US[0], model.longest_period_us))
    samples = _within(round(span / period), SAMPLES)
    cycle = shortest_cycle_us(delay, period, samples)
    if cycle > model.longest_cycle_us:
        furthest = (model.longest_cycle_us - CYCLE_MARGIN_US - model.longest_period_us) / us_a_metre
        raise ValueError(
            f"an ARIS {number} sees to {math.floor(furthest)} m at most, not to {far:g} m: "
            f"its longest cycle is {model.longest_cycle_us} µs"
        )
    fastest = highest_rate(model, delay, period, samples, model.ping_modes[beams])
    rate = min(settings.frame_rate, math.floor(fastest * 10) / 10)
    high = far <= model.high_frequency_range if settings.frequency == "auto" else settings.frequency == "high"
    pulse = allowed_pulse_us(model, high, rate, round(far * model.band(high).pulse_us_a_metre))
    gain = model.gain_db if settings.gain_db is None else settings.gain_db
    return Acoustics(rate, samples, delay, cycle, period, pulse, model.ping_modes[beams], high, gain)


def shortest_cycle_us(delay_us: int, period_us: int, samples: int) -> int:
    return max(delay_us + period_us * samples + CYCLE_MARGIN_US, SHORTEST_CYCLE_US)


def highest_rate(model: SonarModel, delay_us: int, period_us: int, samples: int, ping_mode: int) -> float:
    """The most frames a second, given the rest that the sonar needs after each ping."""
    factor = model.frame_period_factors[period_us > PERIOD_US[0]]
    return 1e6 / (pings_a_frame(ping_mode) * (delay_us + period_us * samples + _RATE_MARGIN_US) * factor)


def pings_a_frame(ping_mode: int) -> int:
    return BEAMS_BY_PING_MODE[ping_mode] // 16


def allowed_pulse_us(model: SonarModel, high_frequency: bool, frame_rate: float, wanted_us: int) -> int:
    """The pulse nearest to the wanted one that keeps to the frequency's limits, and to the energy's."""
    sent_rate = float(np.float32(frame_rate))  # as the sonar gets it, which can be a shade higher
    longest = int(model.pulse_us_a_second / sent_rate)
    return _within(min(wanted_us, longest), model.band(high_frequency).pulse_us)


def _within(value: int, limits: tuple[int, int]) -> int:
    return min(max(value, limits[0]), limits[1])
