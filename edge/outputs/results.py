"""The files that are made from a survey file. They can be made again whenever it has been edited."""

import shutil
from contextlib import closing
from itertools import chain
from pathlib import Path

from edge.core.results import RunInfo
from edge.core.tiles import png
from edge.core.tum import write_tum
from edge.mapping.earlier_navigation import place_earlier_survey
from edge.mapping.survey_file import NAME, SurveyFile
from edge.outputs.contacts_file import write_contacts, write_geojson
from edge.outputs.mosaic_files import overview, write_tiff
from edge.outputs.ownership import replace_made_files
from edge.outputs.report import MAX_MAPS, map_figure, report
from edge.outputs.site_mosaic import placed_sites, site_projection, write_site_mosaic
from edge.outputs.summary import summary
from edge.outputs.track_file import track_lines, write_track

_STAGING = ".aris-edge-partial"


def write_results(folder: Path, ended: RunInfo | None = None) -> dict[str, str]:
    """Make the folder's files from its survey, and return the summary. The caller holds the folder's lock.

    `ended` is what a run that has just ended says of itself.
    """
    with closing(SurveyFile(folder / NAME, "write")) as file:
        place_earlier_survey(file)
        if ended:
            file.put_run(ended, ended=True)
        shutil.rmtree(staged := folder / _STAGING, ignore_errors=True)  # as a kill leaves it
        staged.mkdir()
        try:
            facts = _write_files(file, staged)
            replace_made_files(folder, file, staged)
        finally:
            shutil.rmtree(staged)
    return facts


def _write_files(file: SurveyFile, folder: Path) -> dict[str, str]:
    info, segments, contacts = file.run_info, file.segments(), file.contacts()
    sites, lines, facts, maps = placed_sites(file), track_lines(file), summary(info, file), []
    for rank, segment in enumerate(segments):
        number, small = f"_{segment.number}" if rank else "", overview(file, segment)
        stretches = file.stretches(segment.number)
        write_tum((each[:2] for each in chain.from_iterable(stretches)), folder / f"trajectory{number}.tum")
        (folder / f"mosaic{number}.png").write_bytes(png(small.image))
        if not file.placement(segment.number):
            name = f"mosaic_{segment.number}.tif" if rank or sites else "mosaic.tif"
            write_tiff(file, segment, folder / name, bool(file.assumed_metres_per_px))
        if rank < MAX_MAPS:
            maps.append(map_figure(segment.number, stretches, small))
    for rank, site in enumerate(sites):
        name = f"mosaic_{site[0].mosaic.segment.number}.tif" if rank else "mosaic.tif"
        write_site_mosaic(site, site_projection(site, info.settings.report.crs)[0], folder / name)
    write_contacts(contacts, folder)
    if sites:
        write_geojson(contacts, folder)
        write_track(file, lines, folder)
    (folder / "report.html").write_text(report(info, facts, maps, len(segments), contacts), encoding="utf-8")
    return facts | info.timings
