"""The record of what a model was trained on, which the recipes write into its metadata."""

import msgspec


class TrainingData(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The data set that a model was trained on, and how much of it was used."""

    file: str  # the name of the COCO file, or empty if there was none
    images: int  # those that were used, as are the scenes and boxes
    scenes: int
    boxes: int = 0
    info: dict[str, str] = {}  # the file's own `info`
    simulated: str = ""  # what was added to them
    denoiser: str = ""  # the model through which they were shown

    def __str__(self) -> str:
        counts = {"images": self.images, "scenes": self.scenes, "boxes": self.boxes}
        used = ", ".join(f"{name}: {count}" for name, count in counts.items() if count)
        info = "".join(f"; {key}: {value}" for key, value in self.info.items())
        parts = [f"{self.file} ({used}{info})" * bool(self.file), self.simulated]
        return " and ".join(filter(None, parts)) + f", denoised by {self.denoiser}" * bool(self.denoiser)
