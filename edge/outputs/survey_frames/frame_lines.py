"""Looking up a survey's frames in `frames.jsonl`, which is too large to hold."""

from collections import defaultdict
from contextlib import suppress

import msgspec

from edge.core.results import FrameResult, Proposal
from edge.outputs.earlier import FRAMES
from edge.outputs.survey_frames.track import PlayedTrack


class _Key(msgspec.Struct, frozen=True, gc=False):
    time: float
    dive: int = 1


class FrameLines:
    """Knows where each frame's line starts. The file has frames without a pose too, and may stop early."""

    def __init__(self, track: PlayedTrack) -> None:
        self._path, self._times = track.folder / FRAMES, track.times
        offsets: defaultdict[_Key, list[int]] = defaultdict(list)
        decode, offset = msgspec.json.Decoder(_Key).decode, 0
        if self._path.is_file():
            with suppress(OSError), self._path.open("rb") as lines:
                for line in lines:
                    with suppress(msgspec.DecodeError):
                        offsets[decode(line)].append(offset)
                    offset += len(line)
        # A clock that stands still gives several frames one time. They are taken in turn, from the end.
        keys = map(_Key, track.times[::-1].tolist(), track.dives[::-1].tolist())
        self._offsets = [found.pop() if (found := offsets.get(key)) else None for key in keys][::-1]

    def proposals(self, number: int) -> list[Proposal]:
        return result.proposals if (result := self.result(number)) else []

    def result(self, number: int) -> FrameResult | None:
        if (offset := self._offsets[number]) is None:
            return None
        try:
            with self._path.open("rb") as lines:
                lines.seek(offset)
                result = msgspec.json.decode(lines.readline(), type=FrameResult)
        except (OSError, ValueError, msgspec.DecodeError):
            return None
        return result if result.time == self._times[number] else None
