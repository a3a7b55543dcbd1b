"""What the report's first page tells a client: the survey in a few rows, and what to beware of."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone

import numpy as np

from edge.core.results import Contact, Verdict
from edge.mapping.survey_file import SurveyFile
from edge.outputs.coverage_file import SegmentCoverage
from edge.outputs.map_areas import TO_PAGE, MapArea
from edge.outputs.summary import covered_area
from edge.outputs.track_file import TrackLine
from edge.util.utc import utc

_KINDS: dict[Verdict, str] = {"confirmed": "confirmed", "open": "not reviewed"}
_OWN_FRAME = "Places there are in metres from where the sonar started, and north is unknown."


def dated_times(lines: list[TrackLine]) -> list[float]:
    """When each stretch began and ended, where a real clock told."""
    return [time for line in lines for time in line.times[[0, -1]].tolist() if utc(time)]


def headline_rows(
    file: SurveyFile,
    finds: list[Contact],
    lines: list[TrackLine],
    coverage: dict[int, SegmentCoverage],
    areas: list[MapArea],
) -> dict[str, str]:
    names, verdicts = file.run_info.settings.report, Counter(find.verdict for find in finds)
    kinds = (f"{verdicts[each]:,} {words}" for each, words in _KINDS.items() if verdicts[each])
    dives = len({line.dive for line in lines})
    rows = {
        "Client": names.client,
        "Surveyed by": names.contractor,
        "Date": _dates(dated_times(lines)),
        "Position": _position(areas[0]) if areas else None,
        "Area covered": covered_area(file, coverage) or "Not recorded",
        "Track": f"{sum(line.length for line in lines):,.1f} m in {dives} dive{'s' * (dives != 1)}",
        "Finds": ", ".join(kinds) or "None",
    }
    return {name: words for name, words in rows.items() if words}


def notices(file: SurveyFile, finds: list[Contact]) -> Iterator[tuple[str, str]]:
    """Each has a heading, and what follows from it."""
    if file.run_info.is_simulated:
        yield "Simulated", "These are simulated data, and show no real site."
    if file.is_incomplete:
        yield "Cut short", "The survey was cut short. This report holds what had been mapped by then."
    if file.assumed_metres_per_px:
        yield (
            "Scale assumed",
            "The pictures' scale was not known, so no length or area here is a measurement.",
        )
    segments = {segment.number for segment in file.segments()}
    unplaced = {number for number in segments if not file.placement(number)}
    count = sum(find.segment in unplaced for find in finds)
    if unplaced and unplaced == segments:
        yield "Not placed on the Earth", f"This survey has no latitudes or longitudes. {_OWN_FRAME}"
    elif unplaced:
        which = f"{len(unplaced)} of its {len(segments)} segments, with {count} find{'s' * (count != 1)}"
        yield "Partly placed on the Earth", f"No position is known for {which}. {_OWN_FRAME}"
    if any(fit.doubt for fit in file.earth_fits().values()):
        yield "Doubtful position", "It may be further off than the stated uncertainty. The appendix says why."


def _dates(times: list[float]) -> str:
    if not times:
        return "Not recorded"
    first, last = (datetime.fromtimestamp(each, timezone.utc) for each in (min(times), max(times)))
    start, end = (f"{each.day} {each:%b %Y, %H:%M}" for each in (first, last))
    until = f" to {last:%H:%M}" if first.date() == last.date() else f" to {end}"
    return f"{start}{until * (start != end)} UTC"


def _position(area: MapArea) -> str | None:
    if not area.placement:
        return None
    middle = (area.outline.min(axis=0) + area.outline.max(axis=0)) / 2
    latitude, longitude = np.ravel(area.placement.positions(middle[None] @ TO_PAGE))
    return f"{latitude:.5f}, {longitude:.5f} (WGS 84)"
