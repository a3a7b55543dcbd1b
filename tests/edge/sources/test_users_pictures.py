"""Pictures as sonar viewers export them give what the clean grey ones do."""

import json
import struct
import zlib

import cv2
import matplotlib
import numpy as np
import pytest

from edge.core.config import PictureSettings
from edge.sources import open_source
from edge.sources.palettes import named_palettes
from edge.util.errors import UserError
from tests.helpers import in_process, json_lines, polar_at, save

APEX = 218.3, 822.4
_ROWS, _COLUMNS = np.indices((658, 438))
RADII = np.hypot(_COLUMNS - APEX[0], _ROWS - APEX[1])
LEVELS = np.arange(256, dtype=np.uint8)


@pytest.fixture(scope="module")
def greys(data):
    """Six views of one scene."""
    images = json.loads((data / "watertank/train.json").read_bytes())["images"]
    scene = next(each["scene"] for each in images if each["width"] == 438)
    names = [each["file_name"].split("/")[-1] for each in images if each["scene"] == scene]
    return [cv2.imread(str(data / "watertank/train" / name), 0) for name in names[:6]]


@pytest.fixture(scope="module")
def clean(greys, tmp_path_factory):
    return read(folder(tmp_path_factory.mktemp("clean"), greys))


def folder(path, pictures, suffix=".png"):
    path.mkdir(exist_ok=True)
    for index, picture in enumerate(pictures):
        save(path / f"{index}{suffix}", np.ascontiguousarray(picture))
    return path


def video(path, pictures, codec="mp4v"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 15, pictures[0].shape[1::-1])
    for picture in pictures:
        writer.write(picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


def read(path, **settings):
    """Its frames, which a fresh source must give again in any order."""
    settings = PictureSettings(**{"far_range": 3.0} | settings)
    frames, again = list(open_source(path, settings)), open_source(path, settings)
    for frame in (frames[-1], frames[0]):
        np.testing.assert_array_equal(again.frame_at(frame.place).samples, frame.samples)
    return frames


def difference(frames, clean, is_moved=False):
    """The largest mean difference in level at the same places, with the speckle smoothed."""
    worst = 0
    for frame, other in zip(frames, clean, strict=True):
        one, two = frame.geometry, other.geometry
        assert (one.range_start, one.range_end) == pytest.approx((two.range_start, two.range_end), abs=0.05)
        assert one.bearings[-1] == pytest.approx(two.bearings[-1], abs=0.005)
        # Where both show the same ground: the outlines may differ by a pixel or two.
        ranges = two.range_start + two.range_step * np.arange(8, two.sample_count - 8)[:, None]
        points = np.dstack([ranges * np.cos(two.bearings[2:-2]), ranges * np.sin(two.bearings[2:-2])])
        pixels = other.pixels.to_pixels(points.reshape(-1, 2))
        x, y = (points.reshape(-1, 2) if is_moved else frame.pixels.to_sonar(pixels)).T
        levels = polar_at(frame, x, y).reshape(points.shape[:2]) - other.samples[8:-8, 2:-2]
        worst = max(worst, np.abs(cv2.blur(levels, (3, 7))).mean())
    return worst


def opencv(name):
    return cv2.applyColorMap(LEVELS[:, None], getattr(cv2, f"COLORMAP_{name}"))[:, 0]


def plotted(name):
    return matplotlib.colormaps[name](LEVELS / 255, bytes=True)[:, 2::-1]


def ramp(*knots):
    channels = [np.interp(LEVELS, np.linspace(0, 255, len(knots)), each) for each in np.transpose(knots)]
    return np.column_stack(channels).round().astype(np.uint8)


PALETTES = {
    "jet": opencv("JET"),
    "hot": opencv("HOT"),
    "hsv": opencv("HSV"),
    "viridis": plotted("viridis"),
    "copper": plotted("copper"),
    "turbo_r": plotted("turbo_r"),
    "gray_r": plotted("gray_r"),
    "amber": ramp((0, 0, 0), (0, 191, 255)),
    "blue": ramp((0, 0, 0), (255, 128, 0), (255, 255, 255)),
}


@pytest.mark.parametrize("name", PALETTES)
def test_a_palette_is_inverted(tmp_path, greys, clean, name):
    frames = read(folder(tmp_path, [PALETTES[name][greys[0]]]))
    assert difference(frames, clean[:1]) < (5 if name == "blue" else 0.6)


@pytest.mark.parametrize(
    ("name", "kind"), [("jet", "jpeg"), ("hot", "jpeg"), ("jet", "video"), ("viridis", "video")]
)
def test_a_palette_is_inverted_through_compression_on_a_black_surround(tmp_path, greys, clean, name, kind):
    pictures = [PALETTES[name][grey] * (grey > 0)[..., None] for grey in greys[:2]]
    path = folder(tmp_path, pictures, ".jpg") if kind == "jpeg" else video(tmp_path / "a.mp4", pictures)
    assert difference(read(path), clean[:2]) < 5


def test_each_image_of_a_folder_may_have_its_own_palette(tmp_path, greys, clean):
    pictures = [greys[0], PALETTES["jet"][greys[1]], PALETTES["viridis"][greys[2]]]
    assert difference(read(folder(tmp_path, pictures)), clean[:3]) < 0.6


def test_the_table_of_palettes_is_matplotlibs():
    for name in named_palettes().keys() & set(matplotlib.colormaps) - {"grey"}:
        assert np.abs(named_palettes()[name].astype(int) - plotted(name)).max() <= 2, name


def test_colours_that_tell_no_level_are_refused_unless_the_palette_is_given(tmp_path, greys, clean):
    shuffled = np.random.default_rng(0).integers(0, 256, (256, 3), np.uint8)
    with pytest.raises(UserError, match=r"0\.png cannot be read as echo levels.*--palette"):
        read(folder(tmp_path, [shuffled[greys[0]]]))
    assert difference(read(folder(tmp_path, [plotted("brg_r")[greys[0]]]), palette="brg_r"), clean[:1]) < 0.6
    with pytest.raises(UserError, match=r"'jett' is unknown.* jet,"):
        read(tmp_path, palette="jett")


@pytest.mark.parametrize(
    ("bits", "suffix"), [(8, ".png"), (10, ".png"), (12, ".tif"), (14, ".pgm"), (16, ".png")]
)
def test_a_16_bit_file_is_scaled_by_the_bits_that_the_input_uses(tmp_path, greys, clean, bits, suffix):
    deep = [(grey * ((2**bits - 1) / 255)).round().astype(np.uint16) for grey in (greys[0], greys[1] // 8)]
    first, dim = read(folder(tmp_path, deep, suffix))
    np.testing.assert_array_equal(first.samples, clean[0].samples)
    assert dim.samples.mean() == pytest.approx(clean[1].samples.mean() / 8, abs=1)


def test_a_bit_depth_can_be_given(tmp_path, greys, clean):
    frames = read(folder(tmp_path, [greys[0].astype(np.uint16) * 8]), bit_depth=11)
    np.testing.assert_array_equal(frames[0].samples, clean[0].samples)


def drawn_over(picture, colour=255, width=2, clock=0):
    picture, apex = picture.copy(), (round(APEX[0] * 16), round(APEX[1] * 16))
    for radius in range(250, 787, 100):
        cv2.ellipse(picture, apex, (radius * 16,) * 2, 0, 255, 285, colour, width, cv2.LINE_AA, 4)
        cv2.putText(picture, f"{radius / 250:.1f} m", (225, 815 - radius), 0, 0.6, colour, 2, cv2.LINE_AA)
    for bearing in np.radians([-7.5, 0, 7.5]):
        ends = (np.array(APEX) - np.outer([187, 787], [np.sin(bearing), np.cos(bearing)])).round().astype(int)
        cv2.line(picture, *ends.tolist(), colour, width)
    return cv2.putText(picture, f"12:0{clock}", (10, 130), 0, 0.9, colour, 2, cv2.LINE_AA)


OVERLAYS = {
    "white": lambda grey, at: drawn_over(grey, clock=at),
    "thin and grey": lambda grey, at: drawn_over(grey, 160, 1),
    "black": lambda grey, at: drawn_over(grey, 0),
    "green": lambda grey, at: drawn_over(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), (0, 255, 0)),
    "over viridis": lambda grey, at: drawn_over(PALETTES["viridis"][grey], (255, 255, 255)),
    "over jet": lambda grey, at: drawn_over(PALETTES["jet"][grey], (255, 255, 255)),
}


@pytest.mark.parametrize(("name", "count"), [*((name, 6) for name in OVERLAYS), ("white", 1)])
def test_rings_lines_and_text_are_filled_in(tmp_path, greys, clean, name, count):
    pictures = [OVERLAYS[name](grey, at) for at, grey in enumerate(greys[:count])]
    assert difference(read(folder(tmp_path, pictures)), clean[:count]) < 2.5


def test_rings_lines_and_text_are_filled_in_a_video(tmp_path, greys, clean):
    frames = read(video(tmp_path / "a.mp4", [drawn_over(grey) for grey in greys]))
    by_the_codec = difference(read(video(tmp_path / "b.mp4", greys)), clean)
    assert difference(frames, clean) < by_the_codec + 2


def test_clean_pictures_are_only_resampled(data, tmp_path):
    for file in sorted((data / "watertank/train").iterdir())[::40]:
        (frame,) = open_source(file, PictureSettings())
        geometry, pixels = frame.geometry, frame.pixels
        radii = (geometry.range_start + geometry.range_step * np.arange(len(frame.samples))) / 0.00375
        across, down = (np.outer(radii, part(geometry.bearings[2:-2])) for part in (np.sin, np.cos))
        at = np.float32([pixels.apex_column - across, pixels.apex_row - down])
        assert cv2.absdiff(cv2.remap(cv2.imread(str(file), 0), *at, 1), frame.samples[:, 2:-2]).max() <= 8


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_fan_may_open_any_way(tmp_path, greys, clean, turns, given):
    apex = {1: (APEX[1], 437 - APEX[0]), 2: (437 - APEX[0], 657 - APEX[1]), 3: (657 - APEX[1], APEX[0])}[
        turns
    ]
    fan = {"fan_apex_px": apex, "fan_radii_px": (187, 787), "fan_fov_deg": 30} if given else {}
    frames = read(folder(tmp_path, [np.rot90(grey, turns) for grey in greys[:2]]), **fan)
    assert difference(frames, clean[:2], is_moved=True) < (3 if given else 0.1)
    mark, point = np.zeros((658, 438)), clean[0].pixels.to_sonar(np.array([[100.5, 200.5]]))
    mark[200, 100] = 1
    pixel = np.argwhere(np.rot90(mark, turns))[:, ::-1] + 0.5
    assert frames[0].pixels.to_pixels(point) == pytest.approx(pixel, abs=2)
    assert frames[0].pixels.to_sonar(pixel) == pytest.approx(point, abs=0.01)


DARK = {
    "near": np.where(RADII < 400, 0.03, 1),
    "near, fading": np.interp(RADII, [350, 550], [0.02, 1]),
    "far": np.where(RADII > 600, 0.04, 1),
    "far, fading": np.interp(RADII, [450, 620], [1, 0.03]),
}


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("name", DARK)
def test_nearly_black_ground_is_part_of_the_fan(tmp_path, greys, clean, name, suffix):
    frames = read(
        folder(tmp_path, [(grey * DARK[name]).round().astype(np.uint8) for grey in greys[:3]], suffix)
    )
    assert len({frame.geometry for frame in frames}) == 1
    assert frames[0].geometry.range_start == pytest.approx(clean[0].geometry.range_start, abs=0.05)
    assert frames[0].pixels.metres_per_px == pytest.approx(3 / 787, rel=0.02)


def test_a_fan_with_a_dark_near_range_is_still_seen_to_change(tmp_path, greys):
    dark = (greys[0] * DARK["near"]).round().astype(np.uint8)
    first, moved = read(folder(tmp_path, [np.pad(dark, ((0, 0), pad)) for pad in ((0, 60), (60, 0))]))
    assert moved.pixels.apex_column - first.pixels.apex_column == pytest.approx(60, abs=1)


def test_a_black_far_field_leaves_the_far_range_in_doubt_but_a_margin_does_not(tmp_path, greys, clean):
    with pytest.raises(UserError, match=r"black beyond \d+ pixels.*--far-range.*--metres-per-px"):
        read(folder(tmp_path, [greys[0] * (RADII < 600)]))
    assert len(read(tmp_path, far_range=None, metres_per_px=0.004)) == 1
    assert difference(read(folder(tmp_path, [np.pad(greys[0], 120)])), clean[:1], is_moved=True) < 0.1


@pytest.mark.parametrize("kind", ["folder", "video"])
def test_a_black_lead_in_is_read_with_the_fan_that_follows(tmp_path, greys, clean, kind):
    pictures = [np.zeros_like(greys[0])] * 35 + greys
    frames = read(
        folder(tmp_path, pictures) if kind == "folder" else video(tmp_path / "a.avi", pictures, "MJPG")
    )
    assert difference(frames[35:], clean) < 2.5


@pytest.mark.parametrize("size", [(30_000, 30_000), (20_000, 100), (12_000, 12_000)])
def test_a_huge_image_is_refused_from_its_header(tmp_path, monkeypatch, size):
    content = bytearray(cv2.imencode(".png", np.zeros((8, 8), np.uint8))[1])
    content[16:24] = struct.pack(">II", *size)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(UserError, match="over the limit of 16384 pixels a side"):
        read(tmp_path)


def test_a_turned_fan_in_jet_with_rings_gives_the_same_proposals(tmp_path, greys):
    def boxes(name, pictures):
        in_process("process", folder(tmp_path / name, pictures), "--out", tmp_path / f"{name}-out")
        lines = json_lines(tmp_path / f"{name}-out/frames.jsonl")
        return [np.array([each["box_px"] for each in line["proposals"]]).reshape(-1, 4) for line in lines]

    spoilt = [np.rot90(OVERLAYS["over jet"](grey, 0), 2) for grey in greys]
    misses = []
    for plain, turned in zip(boxes("grey", greys), boxes("jet", spoilt), strict=True):
        centres = [438, 658] - turned[:, :2] - turned[:, 2:] / 2
        misses += [np.hypot(*(centres - box[:2] - box[2:] / 2).T).min(initial=99) for box in plain[:2]]
    assert len(misses) >= 6
    assert np.mean(np.less(misses, 15)) >= 0.8
