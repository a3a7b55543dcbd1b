"""The images of a survey: the patch being painted, the mosaic, the coverage, and when each is saved."""

import math
import time
from collections.abc import Iterator
from functools import partial

from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.core.raster import Raster
from edge.core.tiles import ZOOM_LEVELS, TileKey, zoomed_out
from edge.mapping.coverage import Coverage
from edge.mapping.lighting import Lighting
from edge.mapping.mosaic import Mosaic
from edge.mapping.patch import VIEW_MIDDLE, Patch, PatchImage
from edge.mapping.patch_builder import PatchBuilder, footprint
from edge.mapping.survey_file import SurveyFile

_SAVE_PERIOD = 2.0  # seconds, for the zoom levels and the patch being painted

DrawnTile = tuple[TileKey, float, bytes]  # with its metres a pixel, and its PNG


class Painter:
    """Paints frames into the latest of the `patches`, and redraws and saves the tiles that have changed."""

    def __init__(self, file: SurveyFile, patches: list[Patch]) -> None:
        self._file = file
        self._lighting = Lighting()
        self.builder: PatchBuilder | None = None  # None between patches
        self.mosaic = Mosaic(patches, self._image, file.scales())
        self.coverage = Coverage(self.mosaic, patches, self._looks)
        self._unplaced = False  # whether the patch has been painted on since the mosaic heard of it
        self._unstored = False  # whether the file has nothing of it yet
        self._unzoomed: set[TileKey] = set()
        self._next_save = 0.0
        # Stored tiles may have been waiting to be drawn when a run was cut short, so all are drawn again.
        self.mosaic.stale.update(
            {key: None for each in self.mosaic.scales for key in file.tile_keys(0, each)}
        )
        self.coverage.stale.update(file.coverage_keys())
        for patch in patches:
            self.mosaic.place(patch)

    def start_patch(self, builder: PatchBuilder) -> None:
        self.builder = builder
        self._unstored = self._unplaced = True

    def finish_patch(self) -> None:
        self.store_patch()
        self.builder = None

    def holds(self, frame: Frame, pose: Pose) -> bool:
        return self.builder is not None and self.builder.holds(frame, pose)

    def paint(self, frame: Frame, pose: Pose, previous: Pose) -> None:
        assert self.builder
        middle = Pose(VIEW_MIDDLE * self.builder.patch.far)
        self.builder.paint(
            frame, pose, self._lighting, math.dist((pose @ middle)[:2], (previous @ middle)[:2])
        )
        self._unplaced = True

    def nearby(self, frame: Frame, patch: Patch, pose: Pose) -> Raster:
        """The mosaic about a frame that has just been painted."""
        self._place_patch()
        return self.mosaic.around(patch.segment, (patch.pose @ pose).apply(footprint(frame)))

    def move(self, patch: Patch) -> None:
        self.mosaic.place(patch)
        self.restate(patch)

    def forget_images(self) -> None:
        """Finished patches have been drawn again."""
        self.mosaic.forget_images()
        self.coverage.forget_looks()

    def restate(self, patch: Patch) -> None:
        """Store what has changed of a patch, where no tile needs drawing for it."""
        self._place_patch()
        self._file.put_patch(patch, self.mosaic.scales[patch.segment])

    def drawing(self) -> Iterator[DrawnTile | None]:
        """Redraw some of the tiles that have changed, the latest first, and save.

        It yields after each short step, with the tile if that was one, so that frames can be added between.
        """
        self._place_patch()
        self.commit()  # contacts need not wait for the tiles
        for key in self.mosaic.due():
            del self.mosaic.stale[key]
            scale = self.mosaic.scales[key.segment]
            png = self._file.put_tile(0, key, scale, self.mosaic.drawn(key))
            self._unzoomed.add(key)
            self.coverage.stale.add(key)
            yield (key, scale, png) if png else None
        self.commit()
        if time.monotonic() >= self._next_save:
            yield from self._saving()

    def drawing_coverage(self) -> Iterator[DrawnTile | None]:
        """Redraw the coverage wherever the mosaic has been redrawn, in steps as `drawing` does."""
        keys, self.coverage.stale = self.coverage.stale, set()
        for key in sorted(keys):
            scale = self.coverage.scale(key.segment)
            png = self._file.put_coverage(key, scale, self.coverage.drawn(key))
            yield (key, scale, png) if png else None
        self.commit()

    def draw_all(self) -> list[DrawnTile]:
        """Redraw every tile that has changed, and save everything. Returns those of the mosaic."""
        self._next_save = math.inf
        drawn = list(self.drawing())
        while self.mosaic.stale:
            drawn += self.drawing()
        list(self.drawing_coverage())
        list(self._saving())
        return list(filter(None, drawn))

    def store_patch(self) -> None:
        if builder := self.builder:
            self._place_patch()
            self._file.put_image(builder.patch.number, builder.image)
            self._file.put_looks(builder.patch.number, builder.looks)
            self._file.put_patch(builder.patch, self.mosaic.scales[builder.patch.segment])
            self._unstored = False

    def commit(self) -> None:
        if self._unstored:  # no pose or tile may reach the disk without its patch
            self.store_patch()
        self._file.commit()

    def _saving(self) -> Iterator[None]:
        yield
        changed, self._unzoomed = self._unzoomed, set()
        self._next_save = time.monotonic() + _SAVE_PERIOD
        for level in range(1, ZOOM_LEVELS):
            for key in (changed := {key.parent for key in changed}):
                image = zoomed_out(key, partial(self._file.tile, level - 1))
                self._file.put_tile(level, key, self.mosaic.scales[key.segment] * 2**level, image)
                yield
        self.store_patch()
        yield
        self.commit()

    def _place_patch(self) -> None:
        if self.builder and self._unplaced:
            self.mosaic.place(self.builder.patch)
        self._unplaced = False

    def _image(self, number: int) -> PatchImage:
        builder = self.builder
        return builder.image if builder and builder.patch.number == number else self._file.image(number)

    def _looks(self, number: int) -> Raster | None:
        builder = self.builder
        return builder.looks if builder and builder.patch.number == number else self._file.looks(number)
