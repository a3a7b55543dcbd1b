"""The summary of a run, for the terminal and the report."""

import math
from collections import Counter
from itertools import pairwise

from edge.core.results import RunInfo
from edge.mapping.survey_file import SurveyFile
from edge.outputs.coverage_file import SegmentCoverage, site_total
from edge.outputs.earth_summary import ground_rows, placed_rows, unplaced_rows


def summary(info: RunInfo, file: SurveyFile, covered: str | None = None) -> dict[str, str]:
    """`covered` is the `covered_area`, where that has been worked out."""
    segments = file.segments()
    registered = sum(segment.frames for segment in segments)
    stretches = (stretch for segment in segments for stretch in file.stretches(segment.number))
    metres = sum(math.dist(a.pose[:2], b.pose[:2]) for stretch in stretches for a, b in pairwise(stretch))
    mapped = f"frames in {len(segments)} segment{'s' * (len(segments) != 1)}, over {metres:.1f} m"
    contacts = file.contacts()
    verdicts = Counter(contact.verdict for contact in contacts)
    rejected = verdicts.pop("rejected", 0)
    judged = f", {verdicts['confirmed']} confirmed" * bool(verdicts["confirmed"])
    judged += f"; {rejected} more rejected" * bool(rejected)
    if (unplaced := info.frames - registered) >= 0:  # a run that was cut short left no count
        mapped = f"of {info.frames} {mapped}; {unplaced} not registered"
    if reckoned := file.reckoned_count():
        mapped += f"; {reckoned} by dead reckoning"
    rows = {
        "Registered": f"{registered} {mapped}",
        "Loops and joins": str(file.loop_count()),
        "Contacts": f"{verdicts.total()}{judged}",
    }
    if covered:
        rows["Area covered"] = covered
    if (dives := len({patch.dive for patch in file.patches()})) > 1:
        rows["Dives"] = str(dives)
    if disputed := [str(contact.id) for contact in contacts if contact.conflict]:
        rows["Conflicting edits"] = f"contact{'s' * (len(disputed) > 1)} {', '.join(disputed)}"
    if assumed := file.assumed_metres_per_px:
        rows["Scale"] = f"assumed {assumed * 1000:g} mm a pixel: give --metres-per-px or --far-range"
    on_earth = placed_rows(file, contacts) | ground_rows(file)
    return unplaced_rows(file, contacts) | info.facts | rows | on_earth | info.engines


def covered_area(file: SurveyFile, coverage: dict[int, SegmentCoverage]) -> str | None:
    """In words, with the gaps. None for a survey that kept no coverage."""
    if not coverage:
        return None
    total, segments = site_total(coverage), len(file.segments())
    seen, gaps = (f"{area:,.{0 if area >= 100 else 1 if area >= 1 else 2}f} m²" for area in total)
    words = f"{seen}, with {f'{gaps} of gaps' if total.gap_area else 'no gaps'}"
    words += f", in {len(coverage)} of {segments} segments" * (len(coverage) < segments)
    may_overlap = len(coverage) > 1 and not all(map(file.placement, coverage))
    return words + "; segments that are not placed may overlap" * may_overlap
