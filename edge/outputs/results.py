"""The files that are made from a survey file. They can be made again whenever it has been edited."""

import re
from contextlib import closing
from pathlib import Path

from edge.config import GeoreferenceSettings
from edge.mapping.database import NAME
from edge.mapping.roll import Roll
from edge.mapping.survey_file import SurveyFile
from edge.outputs.account import Account
from edge.outputs.contacts_file import CHIPS, write_contacts, write_geojson
from edge.outputs.earth import on_earth
from edge.outputs.mosaic_files import preview, write_tiff
from edge.outputs.report import MAX_MAPS, Map, report
from edge.outputs.summary import summary
from edge.outputs.tum import write_tum
from edge.tiles import png

_NUMBERED = re.compile(rf"trajectory_\d+\.tum|mosaic_\d+\.(png|tif)|{CHIPS}/\d+\.png")


def write_results(folder: Path) -> dict[str, str]:
    """Returns the summary."""
    maps, places = [], {}
    with closing(SurveyFile(folder / NAME)) as file:
        account: Account = file.note("account", Account)
        segments, contacts = file.segments(), Roll(file).listed()
        assumed, facts = bool(file.note("assumed_metres_per_px", float)), summary(account, file)
        for stale in [*folder.glob("*_*.*"), *(folder / CHIPS).glob("*")]:
            if _NUMBERED.fullmatch(stale.relative_to(folder).as_posix()):
                stale.unlink()  # segments can have been joined since, and contacts merged
        for rank, segment in enumerate(segments):
            number, small = f"_{segment.number}" if rank else "", preview(file, segment)
            track = list(file.track(segment.number))
            if place := None if assumed else on_earth(track, segment.number == 0, account.settings):
                places[segment.number] = place
            write_tum((each[:2] for each in track), folder / f"trajectory{number}.tum")
            (folder / f"mosaic{number}.png").write_bytes(png(small.image))
            write_tiff(file, segment, folder / f"mosaic{number}.tif", assumed, place)
            if rank < MAX_MAPS:
                maps.append(Map(segment.number, track, small))
    write_contacts(contacts, folder)
    if places:
        write_geojson(contacts, places, folder)
        first = next(iter(places.values()))
        facts["On Earth"] = f"{len(places)} of {len(segments)} segments; EPSG:{first.epsg}, {first.basis}"
    elif account.settings.georeference != GeoreferenceSettings():
        facts["On Earth"] = "NOT PLACED: that needs a position, a heading and a known scale"
    (folder / "report.html").write_text(
        report(account, facts, maps, len(segments), contacts), encoding="utf-8"
    )
    return facts | account.timings


def conclude(folder: Path, account: Account) -> dict[str, str]:
    """Put the run's last word into its survey file, and write the results."""
    with closing(SurveyFile(folder / NAME)) as file:
        file.end_run(account)
    return write_results(folder)
