import cv2
import numpy as np
import pytest

from edge.core.config import PictureSettings
from edge.sources import open_source
from edge.sources.fan_outline import find_fan
from edge.util.errors import UserError
from tests.helpers import fan_picture, save


@pytest.fixture(scope="module")
def drawn(pings):
    return fan_picture(pings[0].frame)


def lettered(picture):
    return cv2.putText(picture.copy(), "4.5 m", (4, 400), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)


VARIANTS = {
    "plain": lambda picture: picture,
    "white surround": lambda picture: np.where(picture == 0, 255, picture).astype(np.uint8),
    "video black": lambda picture: np.maximum(picture, 16),
    "jpeg": lambda picture: cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], 0),
    "lettered": lettered,
    "right side cut": lambda picture: picture[:, :-60],
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_fan_is_found_from_its_edges(pings, drawn, variant):
    (picture, apex), geometry = drawn, pings[0].frame.geometry
    fan = find_fan(VARIANTS[variant](picture))
    assert fan[:2] == pytest.approx(apex, abs=5)
    assert (fan.near, fan.far) == pytest.approx(
        (geometry.range_start / 0.006, geometry.range_end / 0.006), abs=6
    )
    assert np.degrees(fan.field_of_view) == pytest.approx(30, abs=0.4)


@pytest.mark.parametrize(
    ("width", "truth"), [(438, (218.3, 822.4, 187, 787)), (500, (249.5, 940.2, 364, 905))]
)
def test_the_watertank_fans(data, width, truth):
    pictures = (cv2.imread(str(file), 0) for file in sorted((data / "watertank/train").iterdir()))
    assert find_fan(next(each for each in pictures if each.shape[1] == width))[:4] == pytest.approx(
        truth, abs=3
    )


@pytest.mark.parametrize("spoil", [np.zeros_like, lambda p: p[100:300, 200:280]])
def test_a_picture_with_no_fan_is_refused(tmp_path, drawn, spoil):
    save(tmp_path / "a.png", np.ascontiguousarray(spoil(drawn[0])))
    with pytest.raises(UserError, match=r"a\.png has no usable sonar fan.*--fan-apex-px"):
        open_source(tmp_path, PictureSettings())


@pytest.mark.parametrize("given", [False, True])
def test_unwrapping_puts_a_starboard_mark_to_starboard_at_its_range(tmp_path, drawn, given):
    picture, (column, row) = drawn
    save(tmp_path / "a.png", cv2.circle(picture // 2, (column + 100, row - 600), 4, 255, -1))
    fan = {"fan_apex_px": (column, row), "fan_radii_px": (250, 830), "fan_fov_deg": 30} if given else {}
    (frame,) = open_source(tmp_path, PictureSettings(metres_per_px=0.006, **fan))
    sample, beam = np.argwhere(frame.samples > 240).mean(axis=0)
    geometry = frame.geometry
    assert geometry.range_start + sample * geometry.range_step == pytest.approx(np.hypot(3.6, 0.6), abs=0.02)
    assert geometry.bearings[round(beam)] == pytest.approx(np.arctan2(-0.6, 3.6), abs=0.004)
    assert frame.assumed_metres_per_px is None


def test_the_scale_is_assumed_unless_given(tmp_path, drawn):
    save(tmp_path / "a.png", drawn[0])
    (assumed,) = open_source(tmp_path, PictureSettings())
    (ranged,) = open_source(tmp_path / "a.png", PictureSettings(far_range=10.0))
    assert assumed.assumed_metres_per_px == 0.00375
    assert ranged.geometry.range_end == pytest.approx(10, abs=0.03)


def test_a_folder_as_people_keep_it(tmp_path, drawn):
    picture = drawn[0]
    save(tmp_path / "fan 10.PNG", picture.astype(np.uint16) * 257)
    save(tmp_path / "fan 9.tif", cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR))
    save(tmp_path / "Fan 1 ø.png", picture)
    save(tmp_path / "fan 11.png", np.zeros_like(picture))
    for name in ("._fan 1.png", "Thumbs.db", "fan 5.png"):
        (tmp_path / name).write_bytes(b"not a picture")
    source = open_source(tmp_path, PictureSettings())
    frames = list(source)
    names = [(0, "Fan 1 ø.png"), (2, "fan 9.tif"), (3, "fan 10.PNG"), (4, "fan 11.png")]
    assert [(frame.index, frame.source) for frame in frames] == names
    np.testing.assert_array_equal([frames[1].samples, frames[2].samples], [frames[0].samples] * 2)
    assert source.damaged == 1
    assert "fan 5.png" in source.warnings[0]


def test_a_video_keeps_its_own_rate_and_warns_when_cut_off(tmp_path, pings, drawn):
    path, size = tmp_path / "dive.avi", drawn[0].shape[::-1]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 8, size, isColor=False)
    for ping in pings[:10]:
        writer.write(fan_picture(ping.frame)[0])
    writer.release()
    assert [frame.time for frame in open_source(path, PictureSettings())] == pytest.approx(np.arange(10) / 8)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    source = open_source(path, PictureSettings())
    assert 4 <= len(list(source)) <= 6
    assert "cut off" in source.warnings[0]


def test_a_blue_palette_keeps_its_fan_and_the_order_of_its_levels(tmp_path, drawn):
    save(tmp_path / "1.png", drawn[0])
    save(tmp_path / "2.png", np.dstack([drawn[0] // 2, np.zeros((*drawn[0].shape, 2), np.uint8)]))
    (grey,), (blue,) = (open_source(tmp_path / name, PictureSettings()) for name in ("1.png", "2.png"))
    assert blue.geometry.range_end == pytest.approx(grey.geometry.range_end, abs=0.01)
    assert blue.samples.mean() == pytest.approx(grey.samples.mean() / 2, abs=0.5)


def test_a_given_fan_that_misses_the_picture_is_refused(tmp_path, drawn):
    save(tmp_path / "a.png", drawn[0])
    with pytest.raises(UserError, match="most of the fan lies outside"):
        open_source(tmp_path, PictureSettings((9000, 9000), (10, 500), 30))
