"""Measure latency on this machine, or with --labels, proposers on your labelled images or review."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from edge.commands.options import add_overwrite, add_settings, check_output_file, positive, settings_from
from edge.util.errors import UserError

if TYPE_CHECKING:
    from bench.harness.figures import Trial
    from bench.parts.tables import Table
    from edge.core.config import Settings

PARTS = {
    "loop": "the loop at the sensor's pace",
    "stock": "the loop beside the stock stack",
    "rate": "the highest rate sustained",
    "sonar": "the way from the emulator's first packet, with recording, loop closure and range changes",
    "precisions": "each back end and precision, with its accuracy",
    "networks": "the networks against the machine's peak arithmetic",
    "kernels": "the kernels against OpenCV and NumPy",
    "windows": "the published network, window by window",
}
FAILED = 3  # the exit status when a budget is missed


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input",
        type=Path,
        nargs="?",
        help="your recording (default: a simulated dive), or where labelled images or recordings are",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write the figures as JSON")
    add_overwrite(parser)
    latency = parser.add_argument_group("latency")
    latency.add_argument("--page", type=Path, metavar="FILE", help="also write an HTML page, with plots")
    latency.add_argument(
        "--seconds", type=positive(float, 36_000), default=20.0, help="of each trial (default: %(default)g)"
    )
    parts = "; ".join(f"{name}: {purpose}" for name, purpose in PARTS.items())
    parts += " (default: all; with --budget, loop)"
    latency.add_argument("--only", nargs="+", choices=PARTS, metavar="PART", help=parts)
    latency.add_argument(
        "--rate", type=positive(float, 200), metavar="HZ", help="(default: the recording's, or 15)"
    )
    latency.add_argument(
        "--beams", type=int, choices=(48, 64, 96, 128, 256, 512), help="to simulate (default: 128)"
    )
    latency.add_argument(
        "--samples", type=positive(int, 4096), metavar="N", help="to simulate (default: about 1000)"
    )
    latency.add_argument(
        "--budget", type=positive(float), metavar="MS", help="to proposals: say PASS or FAIL"
    )
    latency.add_argument("--mosaic-budget", type=positive(float), metavar="MS", help="and to the mosaic")
    latency.add_argument(
        "--allow-misses", type=float, default=0.0, metavar="PERCENT", help="of frames (default: none)"
    )
    latency.add_argument(
        "--compare",
        type=Path,
        nargs=2,
        metavar=("BEFORE", "AFTER"),
        help="two files from --out; measure nothing",
    )
    recall = parser.add_argument_group("recall")
    recall.add_argument(
        "--labels", type=Path, metavar="PATH", help="boxes in COCO form, or a reviewed survey's folder"
    )
    recall.add_argument("--against", metavar="NAME", help="a second proposer, to show beside the first")
    recall.add_argument("--iou", type=positive(float, 1), help="at which a box finds a label (default: 0.5)")
    recall.add_argument("--plot", type=Path, metavar="FILE", help="draw the curves in this SVG file")
    recall.add_argument(
        "--ignore", nargs="+", default=[], metavar="CATEGORY", help="leave these out of the total"
    )
    recall.add_argument(
        "--grow", type=positive(float), metavar="PX", help="grow labels to at least this size"
    )
    add_settings(parser, "proposals", "pictures", "engine")


def main(options: Namespace) -> None:
    from bench.harness.figures import FORMAT, as_json

    settings = settings_from(options)
    _check(options)
    inputs = list(filter(None, (options.input, options.labels, options.config, *(options.compare or ()))))
    inputs += [Path(each) for each in (settings.proposals.model, options.against) if each]
    outputs = [path for path in (options.out, options.page, options.plot) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise UserError("each output needs a file of its own")
    for path in outputs:
        check_output_file(path, options.overwrite, inputs)
    if options.labels:
        scores = (_show_review if _is_of_review(options) else _show_recall)(options, settings)
        if options.out:
            options.out.write_bytes(as_json({"format": FORMAT} | scores))
    elif options.compare:
        _show_comparison(options)
    else:
        _show_latency(options, settings)


def _is_of_review(options: Namespace) -> bool:
    return bool(options.labels and (options.against or options.labels.is_dir()))


def _check(options: Namespace) -> None:
    def given(*names: str) -> str:
        return " and ".join("--" + name.replace("_", "-") for name in names if getattr(options, name))

    if options.against == "":
        raise UserError("--against needs a proposer: boxes, objectness, or a file from `export`")
    of_trials = "only", "rate", "beams", "samples", "budget"
    misfits = (
        (
            not options.labels and given("plot", "ignore", "grow", "iou", "against"),
            "can go only with --labels",
        ),
        (_is_of_review(options) and given("plot", "ignore", "grow"), "cannot go with a survey or --against"),
        (options.labels and given(*of_trials, "page", "compare"), "cannot go with --labels"),
        (options.compare and given(*of_trials, "out"), "cannot go with --compare"),
        (not options.budget and given("mosaic_budget", "allow_misses"), "can go only with --budget"),
        (options.input and given("beams", "samples"), "cannot go with an input, only with a simulated dive"),
        (options.input and given("compare"), "takes no other input"),
    )
    for names, reason in misfits:
        if names:
            raise UserError(f"{names} {reason}")
    if options.budget and options.only and not {"loop", "stock", "sonar"} & set(options.only):
        raise UserError("--budget judges the parts `loop` and `sonar`, so --only must name one of them")
    if not 0 <= options.allow_misses < 100:
        raise UserError("--allow-misses is a percentage, from 0 to under 100")
    if options.samples and options.samples < 128:
        raise UserError("an ARIS gives from 128 to 4096 --samples")
    if options.plot and options.plot.suffix.lower() != ".svg":
        raise UserError(f"the curves are drawn as SVG, so {options.plot} must end in .svg")


def _show_latency(options: Namespace, settings: "Settings") -> None:
    from bench.harness.figures import as_json
    from bench.parts.measure import measure
    from bench.parts.tables import tables

    figures = measure(options, settings, set(options.only or (["loop"] if options.budget else PARTS)))
    if options.out:
        options.out.write_bytes(as_json(figures))
    _show(options.page, f"Latency on {figures.setup['Input']}", tables(figures), figures.trials)
    if not all(each.passed for each in figures.budget_results.values()):
        raise SystemExit(FAILED)


def _show_comparison(options: Namespace) -> None:
    from bench.harness.figures import read_figures
    from bench.parts.tables import compared

    before, after = map(read_figures, options.compare)
    trials = {f"Before: {name}": each for name, each in before.trials.items()}
    trials |= {f"After: {name}": each for name, each in after.trials.items()}
    title = " against ".join(path.name for path in options.compare)
    _show(options.page, title, compared(before, after), trials)


def _show(path: Path | None, title: str, tables: list["Table"], trials: dict[str, "Trial"]) -> None:
    from bench.parts.page import page
    from edge.util.terminal import show_grid

    if path:
        path.write_text(page(title, tables, trials), encoding="utf-8")
    for table in tables:
        show_grid(table.title, ("", *table.columns), table.texts())


def _show_recall(options: Namespace, settings: "Settings") -> dict[str, object]:
    from bench.parts.curves import curves_svg
    from bench.scoring.labelled import score_proposer
    from bench.scoring.recall import MIN_IOU
    from edge.util.terminal import show_table
    from export.labels import LabelledImages

    images = LabelledImages(options.labels, options.input, settings.pictures)
    scores = score_proposer(images, settings, options.ignore, options.grow or 0, options.iou or MIN_IOU)
    show_table("Benchmark", scores.setup)
    ours, random = scores.proposer.at_count, scores.random.at_count
    rows = {f"With {n}": f"{ours(n):.1%} (random windows: {random(n):.1%})" for n in (1, 3, 10, 100)}
    rule = f"Over {settings.proposals.threshold:g}, at most {settings.proposals.max_proposals}"
    rows[rule] = f"{scores.recall:.1%} with {scores.mean_proposals:.1f} an image"
    show_table(
        f"Recall of {scores.proposer.objects} objects at IoU {scores.iou:g}, by proposals an image", rows
    )
    rows = {name: f"{each.at_count(10):.1%} of {each.objects}" for name, each in scores.by_category.items()}
    show_table("With 10, by category", rows)
    if options.plot:
        options.plot.write_text(curves_svg(scores), encoding="utf-8")
    return {"recall": scores}


def _show_review(options: Namespace, settings: "Settings") -> dict[str, object]:
    from tempfile import TemporaryDirectory

    from bench.scoring.recall import MIN_IOU
    from bench.scoring.review import review_rows, score_on_review
    from edge.outputs.training_set.coco import class_names, write_coco
    from edge.outputs.training_set.survey import labelled_frames
    from edge.util.terminal import show_grid
    from export.labels import LabelledImages

    labels, folder, rule, iou = options.labels, options.input, settings.proposals, options.iou or MIN_IOU
    with TemporaryDirectory() as scratch:
        if labels.is_dir():
            frames = labelled_frames([labels], [folder] if folder else [])
            labels, folder = Path(scratch, "review.json"), None
            write_coco(labels, frames, class_names(frames))
        images = LabelledImages(labels, folder, settings.pictures)
        if not len(images):
            raise UserError(f"{labels} lists no image")
        scores = score_on_review(images, settings, [rule.model, *filter(None, [options.against])], iou)
    columns = list(map(review_rows, scores))
    show_grid(
        f"{len(images)} images; at most {rule.max_proposals} proposals over {rule.threshold:g}; IoU {iou:g}",
        ("", *(each.proposer for each in scores)),
        ([name, *(column[name] for column in columns)] for name in columns[0]),
    )
    return {"review": scores, "iou": iou}
