"""What `process --overwrite` does with a reviewed survey that has been set aside."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from pathlib import Path

from edge.core.config import Settings
from edge.core.frame import Frame
from edge.core.mounting import mounted
from edge.core.results import RunInfo
from edge.mapping.carry_over import Carried, carry_over
from edge.mapping.survey_file import NAME, SurveyFile
from edge.outputs.earlier import discard, has_further_positions, settings_as_run
from edge.outputs.folder import OutputFolder
from edge.outputs.late_settings import carry_late_settings
from edge.sources.inputs import Inputs
from edge.util.errors import UserError
from edge.util.stopping import Stop
from edge.util.terminal import printable, with_progress


def take_over_review(folder: OutputFolder, inputs: Inputs, settings: Settings, stop: Stop) -> dict[str, str]:
    """Carry over what can be, into the folder's finished survey. Returns the summary's row on that."""
    if not (aside := folder.review):
        return {}
    kept = f"The earlier survey is kept in {printable(str(aside))}"
    try:
        (reviewed, carried, not_found), has_positions = _carried(aside, folder, inputs, settings, stop)
    except KeyboardInterrupt:
        return {"Review": f"not carried over, until `process --overwrite` runs to its end. {kept}"}
    except (UserError, sqlite3.DatabaseError, ValueError) as error:
        return {"Review": f"not carried over: {printable(str(error))}. {kept}"}
    if not reviewed:
        return {
            "Review": f"no contact was reviewed, so give its position or names again with `report`. {kept}"
        }
    if not carried:
        return {"Review": f"not carried over, as it is of another input. {kept}"}
    words = f"carried over for {carried} of {reviewed} contacts"
    words += f"; {not_found} that this run did not find are kept as they were" * bool(not_found)
    words += "; give the positions of its further segments again" * has_positions
    if carried < reviewed or has_positions or not folder.set_aside:
        return {"Review": f"{words}. {kept}"}
    discard(aside)
    return {"Review": f"{words}, so {aside.name} is removed"}


def _carried(
    aside: Path, folder: OutputFolder, inputs: Inputs, settings: Settings, stop: Stop
) -> tuple[Carried, bool]:
    """With whether the earlier survey has positions that are not carried."""
    with (
        closing(SurveyFile(aside / NAME)) as earlier,
        closing(SurveyFile(folder.survey_path, "write")) as new,
    ):
        info = earlier.run_info
        mirrored = info.settings.mounting.upside_down != settings.mounting.upside_down
        outcome = carry_over(earlier, new, _frame_pairs(inputs, info, settings, stop), mirrored)
        if outcome.carried:
            carry_late_settings(info.settings, settings_as_run(aside), new)
        return outcome, has_further_positions(earlier)


def _frame_pairs(
    inputs: Inputs, earlier: RunInfo, settings: Settings, stop: Stop
) -> Iterator[tuple[Frame, Frame]]:
    frames, pictures = (
        with_progress(inputs.frames(), inputs.expected_frames, "review"),
        earlier.settings.pictures,
    )
    pairs = (
        ((frame, frame) for frame in frames)
        if pictures == settings.pictures
        else zip(Inputs(inputs.paths, pictures).frames(), frames, strict=False)
    )
    # Two clips from a fixed sonar have the same times and the same ground, so pictures go by name too.
    for before, after in takewhile(lambda pair: not pair[0].pixels or inputs.name == earlier.title, pairs):
        if stop.requested:
            raise KeyboardInterrupt
        yield mounted(before, earlier.settings.mounting), mounted(after, settings.mounting)
