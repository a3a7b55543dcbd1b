"""What the console's page can fetch and order."""

import re
from concurrent.futures import TimeoutError as Unanswered
from importlib.resources import files
from typing import Any, Literal

import msgspec
from msgspec.structs import asdict

from edge.console.playback import Playback
from edge.console.refusals import in_plain_words
from edge.console.sources import FinishedSurvey
from edge.console.state import ConsoleState
from edge.core.config import GeoreferenceSettings, Settings
from edge.core.pose import Pose
from edge.core.tiles import ZOOM_LEVELS, TileKey
from edge.mapping.edits import Edit
from edge.messages.controls import Control, Number
from edge.util.errors import UserError
from edge.util.utc import utc

_PAGE = {each.name: each for each in files("edge.console").joinpath("page").iterdir()}
_PATIENCE = 8.0  # seconds, for the vehicle's answer
_BUSY = 0.5  # seconds, after which the page is told to ask again
_WHOLE = r"(-?[0-9]{1,15})"
_METRES = r"(-?[0-9]{1,8}(?:\.[0-9]{1,9})?)"
_PLACE = rf"{_WHOLE}/{_METRES}/{_METRES}"


class _Order(msgspec.Struct, forbid_unknown_fields=True):
    run: str = ""
    control: Control | None = None
    view: Literal["preview", "raw", "heat", "none"] | None = None
    position: GeoreferenceSettings | None = None
    segment: Number | None = None  # that starts at that position
    recordings: str | None = None  # where they are now


class Outcome(msgspec.Struct, omit_defaults=True):
    """What became of an order."""

    refusal: str | None
    unanswered: bool = False  # so that it may yet have been done


def resource(state: ConsoleState, name: str, query: str) -> bytes | None:
    """The name's suffix gives its type, and one without any is JSON."""
    source = state.source
    if name in _PAGE:
        return _PAGE[name].read_bytes()
    if since := re.fullmatch(rf"state/{_WHOLE}/(.*)", name):
        try:
            return msgspec.json.encode(state.ask(lambda: state.changes(since[2], int(since[1])), _BUSY))
        except Unanswered:
            return b'{"busy":true}'
    if tile := re.fullmatch(
        rf"(tile|coverage)/([0-{ZOOM_LEVELS - 1}])/{_WHOLE}/{_WHOLE}/{_WHOLE}\.png", name
    ):
        level, *key = map(int, tile.groups()[1:])
        layer = "tiles" if tile[1] == "tile" else "coverage"
        return state.ask(lambda: state.tile(layer, level, TileKey(*key)))
    if chip := re.fullmatch(rf"contacts/{_WHOLE}\.png", name):
        return contact.chip if (contact := source.map.contacts.get(int(chip[1]))) else None
    if place := re.fullmatch(rf"earth/{_PLACE}", name):
        segment, x, y = _place(*place.groups())
        placement = source.placements.get(segment)
        return msgspec.json.encode(placement and (placement @ Pose(x, y))[:2])
    if name == "picture.jpg":
        return picture.jpeg if (picture := state.picture) else None
    if name == "contacts.csv":
        on_their_way = msgspec.json.decode(query or "{}", type=dict[int, Edit])
        return state.ask(lambda: state.contacts_csv(on_their_way))
    if not isinstance(source, FinishedSurvey):
        return None
    if name == "report.html":
        return state.ask(source.report)
    return None if (played := _played(source.playback, name)) is None else msgspec.json.encode(played)


def obey(state: ConsoleState, body: bytes) -> Outcome:
    try:
        order = msgspec.json.decode(body, type=_Order)
    except msgspec.ValidationError as error:
        return Outcome(in_plain_words(error, _Order))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return Outcome("the order is not JSON")
    source = state.source
    if view := order.view:
        state.ask(lambda: state.show(view))
    if control := order.control:
        try:
            return Outcome(state.ask(lambda: state.send(control, order.run)).result(_PATIENCE))
        except Unanswered:
            return Outcome(f"the vehicle has not answered in {_PATIENCE:g} s", unanswered=True)
    if order.position or order.recordings is not None:
        if not isinstance(source, FinishedSurvey):
            raise UserError("that is for a finished survey")
        if position := order.position:
            state.ask(lambda: source.apply(Settings(georeference=position), order.segment))
        if order.recordings is not None:
            source.playback.locate(order.recordings)
    return Outcome(None)


def _played(playback: Playback, name: str) -> Any:
    if name == "timeline":
        return playback.timeline()
    if place := re.fullmatch(rf"passes/{_PLACE}", name):
        return [asdict(each) | {"utc": utc(each.time)} for each in playback.passes(*_place(*place.groups()))]
    if not (asked := re.fullmatch(rf"frame/{_WHOLE}/(raw|preview)(?:/{_PLACE})?", name)):
        return None
    # All in one answer, so that the fan, its boxes and the footprint stay in step.
    frame = playback.frame(int(asked[1]))
    view: Any = asked[2]
    picture = None if frame.missing else playback.picture(frame.number, view)
    spot = playback.spot(frame.number, *_place(*asked.groups()[2:])) if asked[3] else None
    return asdict(frame) | {"utc": utc(frame.time), "picture": picture, "spot": spot}


def _place(segment: str, x: str, y: str) -> tuple[int, float, float]:
    return int(segment), float(x), float(y)
