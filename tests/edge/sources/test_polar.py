"""Polar pictures, and wide fans from the picture to the mosaic."""

import json
import math

import cv2
import numpy as np
import pytest

from bench.scoring.labelled import labelled_objects
from bench.scoring.recall import Matching
from edge.core.boxes import inscribed_ellipse
from edge.core.config import MountingSettings, PictureSettings, load_settings
from edge.core.ground import Ground
from edge.core.mounting import mounted
from edge.core.pixels import PixelTransform
from edge.core.pose import Pose
from edge.mapping.lighting import Lighting
from edge.mapping.patch_builder import PatchBuilder
from edge.mapping.reprojection import reprojected_patch
from edge.simulator.dive import Dive
from edge.sources import open_source
from edge.sources.polar import PolarReader
from edge.stages.fan import FAN_SHAPE, detailed_shape
from edge.stages.view import field_of_view
from edge.util.errors import UserError
from export.labels import LabelledImages
from tests.helpers import fan_picture, in_process, json_lines, save

WIDE = PictureSettings(polar_fov_deg=130)


def ground(rows, beams, seed=0):
    noise = np.random.default_rng(seed).normal(110, 150, (rows, beams))
    return cv2.GaussianBlur(noise, (0, 0), 2).clip(20, 200).astype(np.uint8)


def wide_frame(picture):
    return PolarReader(picture.shape, WIDE)(picture, 0, 0.0, None)


@pytest.mark.parametrize("seed", range(16))
def test_a_mark_lies_at_its_range_and_bearing_and_comes_back_to_its_pixel(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows, beams, fov = int(rng.integers(32, 700)), int(rng.integers(16, 513)), float(rng.uniform(10, 160))
    sine, bottom, right, upside_down = (bool(seed >> bit & 1) for bit in range(4))
    row, column = int(rng.integers(rows)), int(rng.integers(beams))
    picture = np.zeros((rows, beams), np.uint8)
    picture[row, column] = 255
    save(tmp_path / "a.png", picture)
    settings = PictureSettings(
        polar_fov_deg=fov,
        polar_spacing="sine" if sine else "angle",
        polar_near="bottom" if bottom else "top",
        polar_port="right" if right else "left",
        near_range=0.5,
        far_range=12.0,
    )
    (frame,) = open_source(tmp_path / "a.png", settings)
    frame = mounted(frame, MountingSettings(upside_down=upside_down))

    half = math.radians(fov / 2) * (-1 if right != upside_down else 1)
    bearings = (
        np.arcsin(np.linspace(1, -1, beams) * np.sin(half)) if sine else np.linspace(half, -half, beams)
    )
    distance, bearing = np.linspace(*((12, 0.5) if bottom else (0.5, 12)), rows)[row], bearings[column]
    ((sample, beam),) = np.argwhere(frame.samples)
    assert frame.geometry.range_start + sample * frame.geometry.range_step == pytest.approx(distance)
    assert frame.geometry.bearings[beam] == pytest.approx(bearing, abs=1e-9)
    point = distance * np.array([[math.cos(bearing), math.sin(bearing)]])
    assert frame.pixels.box_px(point) == (column + 0.5, row + 0.5, 0, 0)
    np.testing.assert_allclose(frame.pixels.to_sonar(np.array([[column + 0.5, row + 0.5]])), point, atol=1e-9)
    assert frame.assumed_metres_per_px is None


@pytest.mark.parametrize(("mirrored", "left"), [(False, 20.0), (True, 110.0)])
def test_a_fan_pictures_box_is_its_outlines_bounds_cut_to_the_picture(mirrored, left):
    pixels = PixelTransform(99.5, 299.5, 0.01, 200, 250, mirrored)
    assert pixels.box_px(inscribed_ellipse((0.2, 0.1, 1.5, 0.8))) == (left, 150, 70, 100)
    points = np.random.default_rng(0).normal(size=(9, 2))
    np.testing.assert_allclose(pixels.to_sonar(pixels.to_pixels(points)), points)


def test_an_outline_that_reaches_behind_the_sonar_is_cut_at_the_pictures_side():
    left, _, width, _ = wide_frame(ground(100, 256)).pixels.box_px(np.array([[-0.5, 0.05], [-0.1, 0.5]]))
    assert (left, width) == (0, 0)


def test_the_assumed_step_holds_while_the_rows_change_and_a_bad_picture_is_skipped(tmp_path):
    for number, shape in enumerate([(617, 256), (300, 600), (370, 256)]):
        save(tmp_path / f"{number}.png", ground(*shape))
    source = open_source(tmp_path, WIDE)
    frames = list(source)
    assert [each.geometry.range_end for each in frames] == pytest.approx([6.16, 3.69])
    assert {each.assumed_metres_per_px for each in frames} == {0.01}
    assert "600 beams is outside 2 to 512" in source.warnings[0]


def test_a_polar_video(tmp_path):
    path, picture = tmp_path / "a.avi", ground(120, 256)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (256, 120), isColor=False)
    video.write(picture)
    video.release()
    (frame,) = open_source(path, WIDE)
    assert np.abs(frame.samples[:, ::-1] - picture.astype(int)).mean() < 3


@pytest.mark.parametrize("lit", ["everywhere", "in a wedge"])
def test_a_polar_picture_is_never_taken_for_a_fan(tmp_path, lit):
    picture = ground(400, 256)
    if lit == "in a wedge":
        rows, columns = np.indices(picture.shape)
        water = np.abs(columns - 128) > 0.4 * (380 - rows)
        picture[water] = np.random.default_rng(0).integers(0, 9, water.sum())
    save(tmp_path / "a.png", picture)
    with pytest.raises(UserError, match="give --polar-fov-deg"):
        open_source(tmp_path, PictureSettings())


@pytest.mark.parametrize("turned", [np.asarray, np.flipud])
def test_nor_is_a_real_one(data, tmp_path, turned):
    for file in sorted((data / "field/hover").iterdir())[90:150]:
        cv2.imwrite(str(tmp_path / f"{file.stem}.pgm"), turned(cv2.imread(str(file), 0)))
    with pytest.raises(UserError, match="give --polar-fov-deg"):
        open_source(tmp_path, PictureSettings())


def test_a_wide_fan_picture_gets_more_beams_and_a_warning_if_read_as_polar(tmp_path, caplog):
    frame = wide_frame(ground(500, 256))
    save(tmp_path / "large.png", fan_picture(frame, 0.01)[0])
    save(tmp_path / "small.png", fan_picture(frame, 0.022)[0])
    assert [each.geometry.shape[1] for each in open_source(tmp_path, PictureSettings())] == [512, 256]
    open_source(tmp_path / "small.png", WIDE)
    assert "small.png looks like a fan" in caplog.text


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"near_range": 1, "far_range": 5}, "near_range needs polar_fov_deg"),
        ({"polar_fov_deg": 130, "near_range": 1}, "either far_range or metres_per_px"),
        ({"polar_fov_deg": 130, "near_range": 6, "far_range": 5}, "greater than near_range"),
        ({"polar_fov_deg": 170}, "polar_fov_deg"),
        ({"polar_fov_deg": 9, "fan_fov_deg": 9, "fan_apex_px": (1, 1), "fan_radii_px": (1, 2)}, "not both"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(given, cause):
    with pytest.raises(UserError, match=cause):
        load_settings(None, {"pictures": given})


def test_labels_are_placed_in_the_sonars_frame_and_scored_within_the_picture(tmp_path):
    save(tmp_path / "a.png", ground(400, 256))
    boxes = [{"image_id": 1, "bbox": box} for box in ([118, 180.5, 20, 40], [-90, 100, 120, 50])]
    coco = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": boxes}
    (tmp_path / "a.json").write_text(json.dumps(coco))
    (image,) = LabelledImages(tmp_path / "a.json", settings=WIDE)
    side = 2.0 * 10 * 2 * math.sin(math.radians(65)) / 255
    np.testing.assert_allclose(image.sonar_boxes()[0], [1.8, -side, 2.2, side], atol=0.002)
    assert np.isfinite(image.sonar_boxes()).all()
    for iou, recall in (0.3, 0.5), (0.5, 0):
        matching = Matching(iou)
        matching.add(np.array([0, 100, 30, 120]), np.ones(1), labelled_objects(image, 0))
        assert matching.at_threshold(0)[0] == recall


def test_the_mosaic_keeps_lines_two_samples_apart_in_a_wide_fan():
    picture = np.full((600, 512), 60, np.uint8)
    picture[300:400:4, 240:272] = picture[301:400:4, 240:272] = 160
    frame = wide_frame(picture)
    builder = PatchBuilder(0, 0, Pose(), frame)
    builder.paint(frame, Pose(), Lighting(), 0)
    grid = builder.patch.grid
    assert grid.metres_per_px == pytest.approx(0.01, rel=0.01)
    rows = slice(*(round((grid.top - x) / grid.metres_per_px) for x in (3.9, 3.1)))
    assert builder.image.levels[rows, round(grid.left / grid.metres_per_px)].std() > 35
    assert detailed_shape(Dive().geometry()) == FAN_SHAPE


def test_a_wide_patch_stays_within_range_when_its_altitude_is_found():
    frame = wide_frame(ground(300, 256))
    builder = PatchBuilder(0, 0, Pose(), frame)
    builder.paint(frame, Pose(), Lighting(), 0)
    grounds = Ground(), Ground(0.8, math.radians(25))
    grid, image = reprojected_patch(builder.patch, builder.image, Pose(0.4), *grounds, frame.geometry)
    assert max(image.levels.shape) * grid.metres_per_px < 2.1 * frame.geometry.range_end
    assert image.log_weight.astype(bool).mean() > 0.4


def test_a_wide_fans_footprint_has_the_area_of_its_sector():
    footprint = np.float32(field_of_view(wide_frame(ground(501, 256))).footprint)
    assert cv2.contourArea(footprint) == pytest.approx(math.radians(65) * 5**2, rel=0.02)


def test_512_beams_are_processed_with_boxes_in_the_pictures_pixels(tmp_path):
    (tmp_path / "in").mkdir()
    for number, rows in enumerate((200, 200, 150)):
        save(tmp_path / f"in/{number}.png", ground(200, 512)[:rows])
    in_process(
        "process", tmp_path / "in", "--out", tmp_path / "out", "--polar-fov-deg", 130, "--threshold", 0
    )
    lines = json_lines(tmp_path / "out/frames.jsonl")
    assert [line["assumed_metres_per_px"] for line in lines] == [0.01] * 3
    assert lines[0]["proposals"]
    for proposal in lines[0]["proposals"]:
        left, top, width, height = proposal["box_px"]
        column = 256 - 255.5 * math.sin(proposal["bearing"]) / math.sin(math.radians(65))
        assert left <= np.clip(column, 1, 511) <= left + width
        assert top <= min(proposal["range"] * 100 + 0.5, 199) <= top + height
