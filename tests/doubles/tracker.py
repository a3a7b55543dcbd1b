"""A tracker that needs no images, so that navigation can be tried on long dives and many seeds."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge.core.config import MountingSettings, NavigationSettings, Settings
from edge.core.frame import Frame
from edge.core.mounting import mounted
from edge.core.placement import Placement
from edge.core.pose import Pose
from edge.core.results import TrackedPose
from edge.mapping.survey import Survey
from edge.navigation.navigator import Navigator
from edge.navigation.odometry import Odometry
from edge.simulator.site import DiveSite

SITE, VIEW = DiveSite(), Pose(3.5)


class DriftingTracker:
    """Gives the true track with a slow drift, and nothing between the `blind` pairs of seconds."""

    def __init__(self, dive, blind, seed, astray):
        """Between the `astray` pairs of seconds, its matches are weak and turn by 8° a second too much."""
        self._astray = astray
        self._track, self._times, self._blind = dive.track(), dive.times(), blind
        self._rng = np.random.default_rng([seed, 9])
        self._scale, self._stretch, self._pose = self._rng.normal(1, 0.004), -1, None

    def __call__(self, frame, guess, denoised):
        if any(start <= self._times[frame.index] < end for start, end in self._blind):
            self._pose = None
            return []
        confidence = 0.7
        if self._pose is None:
            self._stretch, self._pose = self._stretch + 1, Pose()
        else:
            x, y, yaw = self._track[frame.index - 1].inverse() @ self._track[frame.index]
            is_astray = any(start <= self._times[frame.index] < end for start, end in self._astray)
            yaw, confidence = (
                (yaw + math.radians(8) * self._times[1], 0.4) if is_astray else (yaw, confidence)
            )
            errors = self._rng.normal(0, math.sqrt(math.hypot(x, y)) * np.array([0.005, 0.005, 0.002]))
            self._pose = self._pose @ Pose(self._scale * x, self._scale * y, yaw) @ Pose(*errors.tolist())
        return [(frame, TrackedPose(*self._pose, self._stretch, confidence))]

    def break_off(self, first_stretch):
        self._pose = None


class Flown(NamedTuple):
    """For each frame with a pose: the error of the middle of its view, and its stated radius, or NaN."""

    times: np.ndarray
    errors: np.ndarray
    radii: np.ndarray
    live_errors: np.ndarray
    live_radii: np.ndarray
    tracked: np.ndarray
    segments: int
    moves: int  # of a patch, before the final fit
    survey: Survey
    navigator: Navigator


def flown(dive, readings, sensors, path, blind=(), seed=0, astray=()):
    """Take a dive through the real odometry and survey, with frames that hold no samples."""
    mount, dvl = sensors.sonar_mount, sensors.velocity
    settings = Settings(
        mounting=MountingSettings(forward=mount.x, port=mount.y, yaw_deg=math.degrees(mount.yaw)),
        navigation=NavigationSettings(dvl.forward, dvl.port) if dvl else NavigationSettings(),
    )
    odometry, survey = (
        Odometry(DriftingTracker(dive, blind, seed, astray), Navigator(settings)),
        Survey(path, 0.5),
    )
    blank = mounted(Frame(0, 0.0, np.empty(0, np.uint8), dive.geometry(), 0.9, tilt=0.33), settings.mounting)
    times = dive.start_time + dive.times()
    due = np.searchsorted([reading.time for reading in readings], [-math.inf, *times], "right")
    live, moved, move = {}, [], survey.painter.move
    survey.painter.move = lambda patch: moved.append(patch) or move(patch)
    for index, time in enumerate(times.tolist()):
        own = tuple(readings[due[index] : due[index + 1]])
        posed = odometry(replace(blank, index=index, time=time, readings=own))
        for _, pose in posed:
            live[time] = index, survey.correction.on_map(pose)
        survey.add(posed, [])
    moves = len(moved)
    survey.end_track()
    rows, track, segments, patches = [], dive.track(), survey.file.segments(), survey.file.patches()
    for segment in segments:
        placement = survey.file.placement(segment.number)
        for waypoint in survey.file.track(segment.number):
            index, pose = live[waypoint.time]
            final = placement @ waypoint.pose @ VIEW if placement else (math.nan,) * 2
            at_once = (math.nan,) * 2
            if pose.latitude is not None:
                at_once = Placement(pose.latitude, pose.longitude, pose.heading_deg) @ VIEW
            radii = patches[waypoint.patch].uncertainty or math.nan, pose.uncertainty or math.nan
            rows.append(
                (index, *final[:2], *at_once[:2], *(track[index] @ VIEW)[:2], *radii, not pose.reckoned)
            )
    rows = np.array(sorted(rows))
    errors, live_errors = (
        np.linalg.norm(SITE.places(rows[:, at : at + 2]) - rows[:, 5:7], axis=1) for at in (1, 3)
    )
    seconds = dive.times()[rows[:, 0].astype(int)]
    return Flown(
        seconds,
        errors,
        rows[:, 7],
        live_errors,
        rows[:, 8],
        rows[:, 9] > 0,
        len(segments),
        moves,
        survey,
        odometry.navigator,
    )
