"""Fan images or polar pictures with COCO boxes, read as the loop reads them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from edge.core.boxes import inscribed_ellipse
from edge.core.config import PictureSettings
from edge.core.frame import Frame
from edge.sources.pictures import picture_readers, read_grey
from edge.util.errors import UserError

_Place = Annotated[float, Meta(ge=-1e6, le=1e6)]
_Side = Annotated[float, Meta(ge=0, le=1e6)]
_NO_BOXES = np.empty((0, 4))


class _Negative(msgspec.Struct):
    bbox: tuple[_Place, _Place, _Side, _Side]
    object_id: int | str


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None
    scene: int | str = 0
    pictures: PictureSettings | None = None  # how to read it, where `aris-edge labels` wrote it
    negatives: list[_Negative] = []


class _Annotation(msgspec.Struct):
    image_id: int | str
    bbox: tuple[_Place, _Place, _Side, _Side]
    category_id: int | str = ""
    iscrowd: int | bool = 0
    object_id: int | str | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Coco(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []
    info: object = None


class LabelledImage(NamedTuple):
    """One image as a frame, with its boxes."""

    frame: Frame
    scene: int | str
    boxes: np.ndarray  # left, top, width, height in the source image
    categories: list[str]
    unreviewed: np.ndarray = _NO_BOXES  # crowds' boxes, in which nothing says that there is no object
    negatives: np.ndarray = _NO_BOXES  # boxes around what a review rejected
    object_ids: tuple[int | str | None, ...] = ()  # of each box, and then of each negative

    def outlines(self) -> list[np.ndarray]:
        """Points (x, y) around each object in the sonar's frame. It is taken to be the ellipse in its box."""
        pixels = self.frame.pixels
        assert pixels is not None
        corners = np.hstack([self.boxes[:, :2], self.boxes[:, :2] + self.boxes[:, 2:]])
        return [pixels.to_sonar(inscribed_ellipse(box)) for box in corners]

    def sonar_boxes(self) -> np.ndarray:
        """The boxes as (x_min, y_min, x_max, y_max) in the sonar's frame."""
        return np.reshape([(each.min(axis=0), each.max(axis=0)) for each in self.outlines()], (-1, 4))


class LabelledImages:
    """The images that a COCO file lists. A crowd's box marks no one object, and is kept apart."""

    def __init__(
        self, labels: Path, folder: Path | None = None, settings: PictureSettings | None = None
    ) -> None:
        try:
            coco = msgspec.convert(json.loads(labels.read_bytes()), _Coco, strict=False)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise UserError(f"{labels} is not a COCO file of boxes: {error}") from None
        self._settings = settings or PictureSettings()
        self._images = coco.images
        self.name, self.info = labels.name, _as_text(coco.info)
        self._names = {str(category.id): category.name for category in coco.categories}
        self._annotations: dict[str, list[_Annotation]] = defaultdict(list)
        self._crowds: dict[str, list[_Annotation]] = defaultdict(list)
        for annotation in coco.annotations:
            (self._crowds if annotation.iscrowd else self._annotations)[str(annotation.image_id)].append(
                annotation
            )
        ids = {str(image.id) for image in coco.images}
        if len(ids) < len(coco.images):
            raise UserError(f"{labels} gives two images the same id")
        if strays := sorted(self._annotations.keys() - ids):
            raise UserError(f"{labels} has a box for image id {strays[0]}, which it does not list")
        # Labelling tools put the images in a folder named like the file, beside it, or in `images`.
        folders = [folder] if folder else [labels.with_suffix(""), labels.parent, labels.parent / "images"]
        self._files = [_find(image.file_name, folders) for image in coco.images]
        self.categories = {self._name(each) for own in self._annotations.values() for each in own}

    def __len__(self) -> int:
        return len(self._images)

    def __iter__(self) -> Iterator[LabelledImage]:
        readers = cache(picture_readers)
        for index, (image, file) in enumerate(zip(self._images, self._files, strict=True)):
            picture = read_grey(file, self._settings)
            if (image.height or picture.shape[0], image.width or picture.shape[1]) != picture.shape:
                size = f"{image.width:g} × {image.height:g}"
                raise UserError(f"{file} is not of the size at which it was labelled, {size}")
            read = readers(image.pictures or self._settings).for_picture(picture, str(file))
            frame = read(picture, index, 0.0, file.name)
            own = self._annotations[str(image.id)]
            boxes, crowds, negatives = (
                _boxes(own),
                _boxes(self._crowds[str(image.id)]),
                _boxes(image.negatives),
            )
            ids = (*(each.object_id for each in own), *(each.object_id for each in image.negatives))
            names = list(map(self._name, own))
            yield LabelledImage(frame, image.scene, boxes, names, np.unique(crowds, axis=0), negatives, ids)

    def _name(self, annotation: _Annotation) -> str:
        return self._names.get(str(annotation.category_id), str(annotation.category_id))


def _boxes(entries: Sequence[_Annotation | _Negative]) -> np.ndarray:
    return np.array([each.bbox for each in entries], float).reshape(-1, 4)


def _as_text(info: object) -> dict[str, str]:
    """Labelling tools leave most of `info` blank, and some give it as one string."""
    entries = info.items() if isinstance(info, dict) else [("info", info)]
    return {key: str(value) for key, value in entries if value}


def _find(name: str, folders: list[Path]) -> Path:
    relative = Path(name.replace("\\", "/"))
    places = (folder / each for each in (relative, relative.name) for folder in folders)
    if found := next((place for place in places if place.is_file()), None):
        return found
    raise UserError(f"the labelled image {name} is not in {folders[0]}: give the folder of the images")


def by_scene(images: list[LabelledImage]) -> list[list[Frame]]:
    scenes = defaultdict(list)
    for image in images:
        scenes[image.scene].append(image.frame)
    return list(scenes.values())
