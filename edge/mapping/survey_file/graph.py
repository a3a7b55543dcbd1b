"""The survey file's pose graph: patches, constraints, observations and each segment's place on the Earth."""

import sqlite3
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from cachetools import LRUCache
from msgspec import msgpack

from edge.core.navigation import Fix, Heading
from edge.core.placement import Placement
from edge.core.pose import Pose
from edge.core.raster import Grid
from edge.core.tiles import decoded, png
from edge.mapping.patch import Constraint, EarthFit, Observation, Patch, PatchImage
from edge.mapping.survey_file.database import Database, pose_in

_PATCH_FACTS = "rows", "columns", "dive", "surface", "scaled", "textured", "uncertainty"


class GraphTables(Database):
    """Reads and writes the pose graph."""

    @cached_property
    def _images(self) -> LRUCache[int, PatchImage]:
        return LRUCache(32)

    def put_patch(self, patch: Patch, mosaic_scale: float) -> None:
        """With the metres a pixel of its segment's mosaic."""
        grid = patch.grid
        place = {**patch.pose._asdict(), "top": grid.top, "left": grid.left, "far": patch.far}
        facts = {name: getattr(patch, name) for name in ("number", "segment", *_PATCH_FACTS)}
        self._put("patches", metres_per_px=grid.metres_per_px, **place, **facts)
        self._put("mosaics", segment=patch.segment, metres_per_px=mosaic_scale)

    def patches(self) -> list[Patch]:
        patches = []
        for row in self._run("SELECT * FROM patches ORDER BY number"):
            grid, facts = (
                Grid(row["top"], row["left"], row["metres_per_px"]),
                (row[name] for name in _PATCH_FACTS),
            )
            patches.append(Patch(row["number"], row["segment"], pose_in(row), row["far"], grid, *facts))
        return patches

    def put_image(self, patch: int, image: PatchImage) -> None:
        self._put("pictures", patch=patch, levels=png(image.levels), worth=png(image.log_weight))
        self._images[patch] = image

    def image(self, patch: int) -> PatchImage:
        if patch not in self._images:
            (row,) = self._run("SELECT levels, worth FROM pictures WHERE patch = ?", patch)
            self._images[patch] = PatchImage(decoded(row["levels"]), decoded(row["worth"]))
        return self._images[patch]

    def put_constraint(self, constraint: Constraint) -> None:
        self._put("links", **_link(constraint))

    def constraints(self) -> Iterator[Constraint]:
        return map(_constraint, self._run("SELECT * FROM links"))

    def change_constraints(self, first: int, change: Callable[[Constraint], Constraint]) -> None:
        """Replace those that start from that patch or a later one, in the order in which they were put."""
        for row in self._run("SELECT rowid, * FROM links WHERE first >= ? ORDER BY rowid", first):
            self._put("links", rowid=row["rowid"], **_link(change(_constraint(row))))

    def loop_count(self) -> int:
        """Joins of segments count too."""
        return self._one("SELECT count(*) FROM links WHERE closes")

    def put_observation(self, observation: Observation) -> None:
        patch, sonar, vehicle, reading, slack = observation
        lever_arm = {f"vehicle_{name}": value for name, value in vehicle._asdict().items()}
        self._put(
            "observations", patch=patch, slack=slack, **sonar._asdict(), **lever_arm, **reading._asdict()
        )

    def delete_observation(self, observation: Observation) -> None:
        patch, reading = observation.patch, observation.reading
        query = "DELETE FROM observations WHERE (patch, time, origin, degrees IS NULL) = (?, ?, ?, ?)"
        self._run(query, patch, reading.time, reading.origin, isinstance(reading, Fix))

    def turn_compass_headings(self, degrees: float) -> None:
        """For a change in the declination, which they include."""
        self._run("UPDATE observations SET degrees = degrees + ? WHERE origin = 'compass'", degrees)

    def observations(self) -> Iterator[Observation]:
        for row in self._run("SELECT * FROM observations ORDER BY patch, rowid"):
            kind = Heading if row["latitude"] is None else Fix
            vehicle = Pose(*(row[f"vehicle_{name}"] for name in Pose._fields))
            reading = kind._make(row[name] for name in kind._fields)
            yield Observation(row["patch"], pose_in(row), vehicle, reading, row["slack"])

    def put_earth_fit(self, segment: int, fit: EarthFit) -> None:
        self._put("earth", segment=segment, fit=msgpack.encode(fit))

    def delete_earth_fit(self, segment: int) -> None:
        self._run("DELETE FROM earth WHERE segment = ?", segment)

    def earth_fits(self) -> dict[int, EarthFit]:
        """By segment, for those that have had any navigation."""
        return {
            row["segment"]: msgpack.decode(row["fit"], type=EarthFit)
            for row in self._run("SELECT * FROM earth")
        }

    def placement(self, segment: int) -> Placement | None:
        fit = self._one("SELECT fit FROM earth WHERE segment = ?", segment)
        return fit and msgpack.decode(fit, type=EarthFit).placement

    @property
    def awaits_placing(self) -> bool:
        """Whether it has been migrated from format 1 or 2, and has yet to be put on the Earth."""
        return bool(self.note("awaits_placing", bool))

    def note_placed(self) -> None:
        self._run("DELETE FROM notes WHERE name = 'awaits_placing'")
        self.commit()


def _link(constraint: Constraint) -> dict[str, Any]:
    values: dict[str, Any] = constraint._asdict() | {"closes": constraint.kind == "loop"}
    values["place_x"], values["place_y"] = values.pop("place")
    return values.pop("motion")._asdict() | values


def _constraint(row: sqlite3.Row) -> Constraint:
    """Formats 1 and 2 have no `kind`."""
    kind = row["kind"] or ("loop" if row["closes"] else "tracked")
    values = dict(row, motion=pose_in(row), place=(row["place_x"], row["place_y"]), kind=kind)
    return Constraint._make(values[name] for name in Constraint._fields)
