"""`report.html`: the survey as a client gets it, in one page that needs no other file and no script."""

from typing import NamedTuple

from edge import __version__
from edge.core.results import Contact
from edge.core.tiles import decoded
from edge.mapping.survey_file import SurveyFile
from edge.outputs.applied_settings import applied_settings
from edge.outputs.coverage_file import SegmentCoverage
from edge.outputs.map_areas import MapArea, map_areas
from edge.outputs.map_figure import MapFigure, map_figures
from edge.outputs.map_sheets import DETAIL, OVERVIEW, SMALL, map_sheets
from edge.outputs.report_facts import dated_times, headline_rows, notices
from edge.outputs.report_pictures import picture_address, round_length
from edge.outputs.track_file import TrackLine
from edge.util.templates import render
from edge.util.utc import utc

_CHIP_QUALITY = 88
_FINDS_ON_A_SMALL_MAP = 5


class FindCard(NamedTuple):
    """A find as the report lists it."""

    find: Contact
    picture: str
    bar: float | None  # the metres of its picture's scale bar
    seen: str | None  # when it was first
    map: int | None


def report(
    file: SurveyFile,
    facts: dict[str, str],
    contacts: list[Contact],
    lines: list[TrackLine],
    coverage: dict[int, SegmentCoverage],
) -> str:
    """`facts` are the summary's rows, which go in the appendix."""
    info, finds = file.run_info, [each for each in contacts if each.verdict != "rejected"]
    maps = _maps(areas := map_areas(file, finds, lines, coverage))
    map_of = {marker.find.id: each.number for each in maps for marker in each.markers if marker.is_own}
    start = min((line.times[0] for line in lines), default=0.0)
    return render(
        "edge.outputs",
        "report.html",
        version=__version__,
        info=info,
        site=info.settings.report.site or info.title,
        rows=headline_rows(file, finds, lines, coverage, areas),
        notices=list(notices(file, finds)),
        maps=maps,
        unmapped=len(file.segments()) - sum(len(area.parts) for area in areas),
        scale_assumed=bool(file.assumed_metres_per_px),
        cards=[_card(find, start, map_of.get(find.id)) for find in finds],
        rejected=[each for each in contacts if each.verdict == "rejected"],
        facts={"Input": info.title} | facts,
        settings=applied_settings(file, bool(dated_times(lines))),
    )


def _maps(areas: list[MapArea]) -> list[MapFigure]:
    """Tracking that often broke off leaves many little segments, whose maps go two abreast."""
    maps: list[MapFigure] = []
    for area in areas:
        size = SMALL if len(area.finds) <= _FINDS_ON_A_SMALL_MAP and not area.placement else DETAIL
        maps += map_figures(map_sheets(area, size if maps else OVERVIEW), len(maps) + 1)
    return maps


def _card(find: Contact, start: float, map_number: int | None) -> FindCard:
    chip, seen = decoded(find.chip), f"{find.first_time - start:.1f} s from the start"
    if time := utc(find.first_time):
        seen = time.replace("T", " ").replace("Z", " UTC")
    return FindCard(
        find,
        picture_address(chip, chip[chip > 0], 0, _CHIP_QUALITY),
        find.chip_span and round_length(find.chip_span * 0.55),
        seen if find.sightings else None,
        map_number,
    )
