"""The summary's rows on navigation: what is on the Earth and by what, and what is not and why."""

import math
from collections import Counter, defaultdict

from edge.core.navigation import Origin
from edge.core.results import Contact
from edge.mapping.patch import EarthFit
from edge.mapping.survey_file import SurveyFile
from edge.mapping.survey_file.track import GroundUse
from edge.outputs.site_mosaic import placed_sites, site_projection

_OBSTACLES = {
    "no fix": "no position is known for it, from --navigation, the headers or [georeference]",
    "no heading": "it has no heading, and its fixes are too few or too close together to give one",
    "fixes disagree": "its fixes do not follow the sonar's track: check their clock and their source",
    "wall": "the sonar looked at a wall, so its mosaic is of that, and not of the seabed",
    "hull": "the sonar looked up, as at a hull, so its mosaic is of that, and not of the seabed",
    "no scale": "the pictures' scale is unknown: give --metres-per-px or --far-range",
}
_DOUBTS = {
    "one fix": "rests on a single fix, which may have been frozen since before the dive",
    "two sides": "contradicts many of its fixes. If those are the true ones, it is misplaced",
}
_ORIGINS: dict[Origin, str] = {
    "settings": "the settings",
    "navigation": "the navigation",
    "headers": "the headers",
    "compass": "the sonar's magnetic compass",
}
_MOST_NAMED = 6  # segments


def unplaced_rows(file: SurveyFile, contacts: list[Contact]) -> dict[str, str]:
    fits, surfaces = file.earth_fits(), {patch.segment: patch.surface for patch in file.patches()}
    segments: dict[str, list[int]] = defaultdict(list)  # by obstacle
    for number in sorted(surfaces):
        obstacle: str | None = fits.get(number, EarthFit()).obstacle
        if obstacle and (file.assumed_metres_per_px or surfaces[number] != "seabed"):
            obstacle = "no scale" if file.assumed_metres_per_px else surfaces[number]
        if obstacle:
            segments[obstacle].append(number)
    reasons, counts = [], Counter(contact.segment for contact in contacts)
    for obstacle, numbers in segments.items():
        named = ", ".join(map(str, numbers)) if len(numbers) <= _MOST_NAMED else ""
        which = f"Segment{'s' * (len(numbers) > 1)} {named}" if named else f"{len(numbers)} segments"
        count = sum(counts[number] for number in numbers)
        which = "The whole survey" if len(numbers) == len(surfaces) else which
        reasons.append(f"{which}, with {count} contact{'s' * (count != 1)}: {_OBSTACLES[obstacle]}")
    doubts = [f"Segment {number} {_DOUBTS[fit.doubt]}" for number, fit in sorted(fits.items()) if fit.doubt]
    rows = {"NOT PLACED": reasons, "DOUBTFUL": doubts[:_MOST_NAMED]}
    return {name: ". ".join(words) for name, words in rows.items() if words}


def placed_rows(file: SurveyFile, contacts: list[Contact]) -> dict[str, str]:
    fits, segments = file.earth_fits(), [segment.number for segment in file.segments()]
    placed = [fits[number] for number in segments if number in fits and fits[number].placement]
    rows = {}
    if placed:
        largest = placed[0]
        projection, refusal = site_projection(placed_sites(file)[0], file.run_info.settings.report.crs)
        position = " and ".join(_ORIGINS[each] for each in largest.fixes_from)
        heading = (
            " and ".join(_ORIGINS[each] for each in largest.headings_from)
            or "the track through those positions"
        )
        grid = f"{len(placed)} of {len(segments)} segments; EPSG:{projection.epsg}"
        rows["On Earth"] = f"{grid}, position from {position}, heading from {heading}"
        if refusal:
            rows["CRS NOT USED"] = refusal
        if radii := [contact.uncertainty for contact in contacts if contact.uncertainty]:
            rows["Uncertainty"] = (
                f"contacts are within {_between(min(radii), max(radii), '.2f')} m, 95 times in 100"
            )
        if largest.bias_deg is not None:
            rows["Heading bias"] = f"{largest.bias_deg:+.1f}°, estimated from the fixes and corrected"
    return rows | _rejected_rows(list(fits.values()))


def ground_rows(file: SurveyFile) -> dict[str, str]:
    """How the altitude and the tilt were known."""
    altitudes, tilts = file.ground_use("altitude"), file.ground_use("tilt")

    def share(use: GroundUse, uses: list[GroundUse]) -> str:
        return f" for {use.frames} frames" * (len(uses) > 1)

    altitude = (
        f"{use.basis}{share(use, altitudes)}, {_between(use.least, use.most, '.2f')} m"
        if use.most
        else f"unknown{share(use, altitudes)}, so slant range is assumed to be distance"
        for use in altitudes
    )
    degrees = ((use, _between(math.degrees(use.least), math.degrees(use.most), ".0f")) for use in tilts)
    tilt = (f"{use.basis}{share(use, tilts)}, {angles}° down" for use, angles in degrees if use.most)
    return {
        name: words for name, parts in (("Altitude", altitude), ("Tilt", tilt)) if (words := "; ".join(parts))
    }


def _rejected_rows(fits: list[EarthFit]) -> dict[str, str]:
    words = []
    for name, readings in ("position", "fixes"), ("heading", "headings"):
        own = [fit.rejections[name] for fit in fits if name in fit.rejections]
        if rejected := sum(each.rejected for each in own):
            words.append(
                f"{name} jumped or strayed: {rejected} of {sum(each.readings for each in own)} {readings}"
            )
    return {"Left out": "; ".join(words)} if words else {}


def _between(least: float, most: float, style: str) -> str:
    return " to ".join(dict.fromkeys([format(least, style), format(most, style)]))
