"""Settings that can be given to a survey after it has been processed."""

from contextlib import suppress

from msgspec.structs import asdict, replace

from edge.core.config import LATE_SECTIONS, GeoreferenceSettings, Settings
from edge.core.placement import Placement
from edge.mapping.late_position import give_position
from edge.mapping.survey_file import SurveyFile
from edge.outputs.earth import Projection, named_system
from edge.outputs.site_mosaic import placed_sites, suited_projection
from edge.util.errors import UserError


def apply_settings(file: SurveyFile, settings: Settings, segment: int | None = None) -> None:
    """Store whatever `[georeference]` and `[report]` give, and keep the survey's own for the rest.

    `report DIR` and `console DIR` call it with the file open for writing and the folder's lock held. It
    commits, and makes no files: `are_outdated` then says whether `write_results` has anything to do. Unless
    `has_late_settings`, the file need not be opened for writing. `segment` is as for `give_position`.
    An empty name clears the stored one. If it raises `UserError`, nothing has changed.
    """
    if settings.report.crs:
        _check_system(file, settings.report.crs, settings.georeference)
    give_position(file, settings.georeference, segment)
    stored = file.run_info.settings
    given = {name: value or None for name, value in asdict(settings.report).items() if value is not None}
    if (report := replace(stored.report, **given)) != stored.report:
        file.put_settings(replace(stored, report=report))
        file.commit()


def has_late_settings(settings: Settings) -> bool:
    """Whether they give anything that `apply_settings` takes."""
    return any(getattr(settings, name) != getattr(Settings(), name) for name in LATE_SECTIONS)


def carry_late_settings(earlier: Settings, as_run: Settings, file: SurveyFile) -> None:
    """Give a survey that was processed again what its predecessor was given after its own run.

    A section that the new run has of its own stays, and so does a place that fixes have now given it.
    """
    for name in LATE_SECTIONS:
        was_late = getattr(earlier, name) != getattr(as_run, name)
        if was_late and getattr(file.run_info.settings, name) == getattr(Settings(), name):
            with suppress(UserError):
                apply_settings(file, Settings(**{name: getattr(earlier, name)}))


def _check_system(file: SurveyFile, crs: str, start: GeoreferenceSettings) -> None:
    """That it is known, and suits the site as that is about to be placed."""
    if start.latitude_deg is not None and start.longitude_deg is not None:
        Projection(Placement(start.latitude_deg, start.longitude_deg, 0.0), crs)
    elif sites := placed_sites(file):
        suited_projection(sites[0], crs)
    else:
        named_system(crs)
