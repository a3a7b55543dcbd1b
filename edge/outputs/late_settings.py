"""Settings that can be given to a survey after it has been processed."""

from msgspec.structs import asdict, replace

from edge.core.config import Settings
from edge.mapping.late_position import give_position
from edge.mapping.survey_file import SurveyFile


def apply_settings(file: SurveyFile, settings: Settings, segment: int | None = None) -> None:
    """Store whatever `[georeference]` and `[report]` give, and keep the survey's own for the rest.

    `report DIR` and `console DIR` call it with the file open for writing and the folder's lock held. It
    commits, and makes no files: `are_outdated` then says whether `write_results` has anything to do. Unless
    `has_late_settings`, the file need not be opened for writing. `segment` is as for `give_position`.
    """
    give_position(file, settings.georeference, segment)
    stored = file.run_info.settings
    given = {name: value or None for name, value in asdict(settings.report).items() if value is not None}
    if (report := replace(stored.report, **given)) != stored.report:
        file.put_settings(replace(stored, report=report))
        file.commit()


def has_late_settings(settings: Settings) -> bool:
    """Whether they give anything that `apply_settings` takes."""
    unset = Settings()
    return (settings.georeference, settings.report) != (unset.georeference, unset.report)
