"""`report.html`: one page that needs no other file."""

import base64
import math
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template
from typing import NamedTuple

import numpy as np

from edge import __version__
from edge.core.config import settings_toml
from edge.core.results import Contact
from edge.core.tiles import png
from edge.mapping.survey_file import Waypoint
from edge.outputs.mosaic_files import Raster
from edge.outputs.run_info import RunInfo
from edge.util.terminal import printable

MAX_MAPS = 8
_MAX_CARDS = 2000
_TRACK_POINTS = 4000
_VERDICTS = ("confirmed", "open", "rejected")


class Map(NamedTuple):
    segment: int
    stretches: list[list[Waypoint]]
    preview: Raster


def report(
    info: RunInfo, facts: dict[str, str], maps: list[Map], segments: int, contacts: list[Contact]
) -> str:
    figures = [_figure(*each, contacts) for each in maps]
    if more := segments - len(maps):
        figures.append(f"<p>{more} smaller segments are in the numbered files.</p>")
    start = min((each.stretches[0][0].time for each in maps), default=0.0)
    return Template(files("edge.outputs").joinpath("report.html").read_text("utf-8")).substitute(
        version=__version__,
        title=_text(info.title),
        warnings="".join(f'<p class="warning">{_text(warning)}</p>' for warning in info.warnings),
        maps="".join(figures) or "<p>No frame was registered.</p>",
        summary=_table(facts.items()),
        contacts=_contact_cards(contacts, start),
        timings=_table(info.timings.items()),
        licences=_table(info.licences.items()),
        settings=escape(settings_toml(info.settings)),
    )


def _figure(segment: int, stretches: list[list[Waypoint]], preview: Raster, contacts: list[Contact]) -> str:
    """The drawing is in metres, with -y across and -x down."""
    paths = [-np.array([(each.pose.y, each.pose.x) for each in stretch]) for stretch in stretches]
    track = np.vstack(paths)
    corner, size = (
        -np.array([preview.left, preview.top]),
        np.array(preview.image.shape[::-1]) * preview.metres_per_px,
    )
    low, high = np.minimum(corner, track.min(axis=0)), np.maximum(corner + size, track.max(axis=0))
    unit = (high - low).max() / 45
    low, high = low - unit, high + 2 * unit
    bar = 10 ** math.floor(math.log10((high - low).max() / 3))
    encoded = base64.b64encode(png(preview.image)).decode()
    every = len(track) // _TRACK_POINTS + 1
    points = (" ".join(f"{u:.3f},{v:.3f}" for u, v in path[::every]) for path in paths)
    lines = "".join(f'<polyline points="{each}"/>' for each in points)
    marks = "".join(
        f'<circle class="contact" cx="{-contact.y:.3f}" cy="{-contact.x:.3f}" r="{contact.size / 2:.3f}"/>'
        + _label(contact.size / 2 - contact.y, -contact.x, unit, str(contact.id))
        for contact in contacts
        if contact.segment == segment and contact.verdict != "rejected"
    )
    u, v = low[0] + unit, high[1] - unit / 2
    return (
        f'<figure><svg role="img" viewBox="{low[0]} {low[1]} {high[0] - low[0]} {high[1] - low[1]}">'
        f'<image x="{corner[0]}" y="{corner[1]}" width="{size[0]}" height="{size[1]}" '
        f'href="data:image/png;base64,{encoded}"/>'
        f'{lines}<circle r="{unit / 4}"/>{marks}'
        f'<line class="scale" x1="{u}" x2="{u + bar}" y1="{v}" y2="{v}"/>'
        f"{_label(u, v - unit / 3, unit, f'{bar:g} m', 'scale')}</svg>"
        f"<figcaption>Segment {segment}, {len(track)} frames. The track starts at the small ring, "
        "heading up. Numbered rings are contacts.</figcaption></figure>"
    )


def _contact_cards(contacts: list[Contact], start: float) -> str:
    """The confirmed first, the rejected last, and else the surest first. Times count from `start`."""
    ranked = sorted(contacts, key=lambda each: (_VERDICTS.index(each.verdict), -each.confidence))
    more = f"<p>{len(contacts) - _MAX_CARDS} more are in contacts.csv.</p>" * (len(contacts) > _MAX_CARDS)
    return "".join(_card(each, start) for each in ranked[:_MAX_CARDS]) + more or "<p>None.</p>"


def _card(contact: Contact, start: float) -> str:
    seen = (
        f"{contact.size:.2f} m across, confidence {contact.confidence:.2f}<br>{contact.sightings} sightings, "
        f"{contact.first_time - start:.1f} to {contact.last_time - start:.1f} s"
    )
    conflict = f'<br><span class="warning">{_text(contact.conflict)}</span>' if contact.conflict else ""
    return (
        f'<figure class="{contact.verdict}">'
        f'<img alt="" src="data:image/png;base64,{base64.b64encode(contact.chip).decode()}"><figcaption>'
        f"<b>{contact.id} {_text(contact.label or '')}</b> {contact.verdict.replace('open', '')}<br>"
        f"x {contact.x:.2f}, y {contact.y:.2f} m in segment {contact.segment}<br>"
        f"{seen if contact.sightings else 'added by the operator'}{conflict}</figcaption></figure>"
    )


def _label(u: float, v: float, size: float, text: str, style: str = "") -> str:
    # Browsers round tiny font sizes, so the text is scaled down from an ordinary one.
    placing = f"translate({u} {v}) scale({size / 16})"
    return f'<text class="{style}" font-size="16" transform="{placing}">{text}</text>'


def _table(rows: Iterable[tuple[str, str]]) -> str:
    cells = "".join(f"<tr><th>{_text(name)}</th><td>{_text(value)}</td></tr>" for name, value in rows)
    return f"<table>{cells}</table>"


def _text(text: str) -> str:
    return escape(printable(text))
