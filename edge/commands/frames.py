"""Write out frames exactly as the loop shows them to a model, to train on."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge.commands.options import add_option, add_settings, check_output_folder, positive, settings_from

FORMAT = 1


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="recordings, folders or videos")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    roles = "proposer", "raw-proposer", "polar-proposer", "denoiser", "matcher"
    add_option(parser, "--for", "the kind of model", default="proposer", dest="role", choices=roles)
    parser.add_argument("--every", type=positive(int), default=1, metavar="N", help="keep one frame in N")
    add_settings(parser, "pictures", "engine")


def main(options: Namespace) -> None:
    from contextlib import closing
    from itertools import islice

    import msgspec

    from edge.core.mounting import mounted
    from edge.core.tiles import png
    from edge.engines import open_backend
    from edge.engines.roles import DENOISER
    from edge.sources import open_source
    from edge.stages.fan import fan_image
    from edge.stages.match import matcher_view
    from edge.stages.polar import polar_image
    from edge.util.terminal import show_table
    from edge.validation.choice import ready_stage

    settings, out, role = settings_from(options), options.out, options.role
    sources = [open_source(path, settings.pictures) for path in options.inputs]
    check_output_folder(out)
    out.mkdir(parents=True, exist_ok=True)
    chosen = (
        (source, mounted(frame, settings.mounting))
        for source in sources
        for frame in islice(source.with_progress(), 0, None, options.every)
    )
    count = 0
    with closing(open_backend(settings.engine)) as backend, (out / "index.jsonl").open("xb") as index:
        denoise = ready_stage(backend, DENOISER, settings) if role in ("proposer", "matcher") else None
        for count, (source, frame) in enumerate(chosen, start=1):
            frame = denoise(frame) if denoise else frame
            name = f"{count - 1:06}.png"
            entry = {"format": FORMAT, "file": name, "input": source.name}
            entry |= {"index": frame.index, "time": frame.time}
            if frame.source:
                entry["source"] = frame.source
            if role == "denoiser":
                image = frame.samples
                entry["geometry"] = frame.geometry
            elif role == "polar-proposer":
                view = polar_image(frame)
                image, entry["geometry"] = view.image, view.geometry
            else:
                fan = matcher_view(frame) if role == "matcher" else fan_image(frame)
                image = fan.image
                entry |= {"metres_per_px": fan.metres_per_px, "x_top": fan.top}
            (out / name).write_bytes(png(image))
            index.write(msgspec.json.encode(entry) + b"\n")
    facts = {"Images": f"{count}, as a {role} sees them", "Listed in": "index.jsonl"}
    show_table(f"Frames are in {out}", facts)
