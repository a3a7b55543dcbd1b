"""The settings that had a part in a survey, for a client to read: no addresses, keys or folders."""

from pathlib import Path
from typing import Any

import msgspec

from edge.core.config import Settings
from edge.mapping.survey_file import SurveyFile

_ALWAYS = "engine", "denoise", "proposals", "register"


def applied_settings(file: SurveyFile, has_dates: bool) -> str:
    """As TOML. Pictures, unlike recordings, have no dates. Optional sections show only what was changed."""
    settings, usual = msgspec.to_builtins(file.run_info.settings), msgspec.to_builtins(Settings())
    origins = {origin for fit in file.earth_fits().values() for origin in fit.fixes_from + fit.headings_from}
    optional = {
        "mounting": True,
        "georeference": bool(origins & {"settings", "compass"}),
        "navigation": bool(
            {"Navigation", "Navigation log"} & file.run_info.facts.keys() or "navigation" in origins
        ),
        "pictures": not has_dates,
    }
    sections: dict[str, dict[str, Any]] = {
        name: {key: value for key, value in settings[name].items() if value is not None} for name in _ALWAYS
    }
    for section in (each for each in sections.values() if "model" in each):
        section["model"] = Path(section["model"]).name
    for name in (name for name, applied in optional.items() if applied):
        if changed := {key: value for key, value in settings[name].items() if value != usual[name][key]}:
            sections[name] = changed
    return msgspec.toml.encode(sections).decode()
