"""The files that are made from a survey file. They can be made again whenever it has been edited."""

import shutil
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from edge.core.results import RunInfo
from edge.core.tiles import png
from edge.core.tum import write_tum
from edge.mapping.earlier_navigation import place_earlier_survey
from edge.mapping.survey_file import NAME, SurveyFile
from edge.outputs.contacts_file import write_contacts, write_geojson
from edge.outputs.coverage_file import site_coverage, write_coverage
from edge.outputs.late_settings import LATE_SECTIONS
from edge.outputs.mosaic_files import overview, write_tiff
from edge.outputs.ownership import replace_made_files
from edge.outputs.report import report
from edge.outputs.site_mosaic import placed_sites, site_projection, write_site_mosaic
from edge.outputs.summary import covered_area, summary
from edge.outputs.track_file import track_lines, write_track

_STAGING = ".aris-edge-partial"


def write_results(folder: Path, ended: RunInfo | None = None) -> dict[str, str]:
    """Make the folder's files from its survey, and return the summary. The caller holds the folder's lock.

    `ended` is what a run that has just ended says of itself.
    """
    with closing(SurveyFile(folder / NAME, "write")) as file:
        place_earlier_survey(file)
        if ended:
            late = {name: getattr(file.run_info.settings, name) for name in LATE_SECTIONS}
            file.put_run(replace(ended, settings=replace(ended.settings, **late)), ended=True)
        shutil.rmtree(staged := folder / _STAGING, ignore_errors=True)  # as a kill leaves it
        staged.mkdir()
        try:
            facts = _write_files(file, staged)
            replace_made_files(folder, file, staged)
        finally:
            shutil.rmtree(staged)
    return facts


def _write_files(file: SurveyFile, folder: Path) -> dict[str, str]:
    contacts, lines, coverage = file.contacts(), track_lines(file), site_coverage(file)
    sites, facts = placed_sites(file), summary(file.run_info, file, covered_area(file, coverage))
    for rank, segment in enumerate(file.segments()):
        number = f"_{segment.number}" if rank else ""
        write_tum((each[:2] for each in file.track(segment.number)), folder / f"trajectory{number}.tum")
        (folder / f"mosaic{number}.png").write_bytes(png(overview(file, segment).image))
        if not file.placement(segment.number):
            name = f"mosaic_{segment.number}.tif" if rank or sites else "mosaic.tif"
            write_tiff(file, segment, folder / name, bool(file.assumed_metres_per_px))
    for rank, site in enumerate(sites):
        name = f"mosaic_{site[0].mosaic.segment.number}.tif" if rank else "mosaic.tif"
        write_site_mosaic(site, site_projection(site, file.run_info.settings.report.crs)[0], folder / name)
    write_contacts(contacts, folder)
    if sites:
        write_geojson(contacts, folder)
        write_track(file, lines, folder)
        write_coverage(file, coverage, folder)
    (folder / "report.html").write_text(report(file, facts, contacts, lines, coverage), encoding="utf-8")
    return facts | file.run_info.timings
