"""Navigation logs as people save them, and as `sonar` writes them. Times are checked against `calendar`."""

import calendar
import math
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.readings import Reading
from edge.sources.navigation_log import NavigationWriter, read_navigation_log, recorded_navigation
from edge.util.errors import UserError

T = calendar.timegm((2024, 3, 25, 14, 15, 6))
FOOT, KNOT = 0.3048, 1852 / 3600


@pytest.fixture
def read(tmp_path):
    def from_texts(*texts, encoding="utf-8"):
        paths = [tmp_path / f"{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.replace("@", str(T)).encode(encoding))
        return read_navigation_log(paths)

    return from_texts


def everything(log):
    return log.between(-1, math.inf)


def fields(log):
    """Each reading's, without its time."""
    return [{k: v for k, v in msgspec.to_builtins(each).items() if k != "time"} for each in everything(log)]


def write(path, readings):
    with closing(NavigationWriter(path)) as writer:
        for reading in readings:
            writer.write(reading)


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("time", f"{T}.5"),
        ("Timestamp", f"{T}500"),
        ("time (µs)", f"{T}500000"),
        ("%time", f"{T}500000000"),
        ("header.stamp.sec;header.stamp.nanosec", f"{T};500000000"),
        ("time;unix_time", f"12.5;{T}.5"),
        ("time", "2024-03-25T14:15:06.5Z"),
        ("time", "2024-03-25 14:15:06,500"),
        ("time", "2024-03-25T19:45:06.5+05:30"),
        ("time", "2024-03-25 09:15:06.5 -0500"),
        ("time", "2024-03-25 16:15:06.5 UTC+2"),
        ("time", "2024-03-25T15:15:06.5+01:00[Europe/Paris]"),
        ("time", "20240325T151506.5+01:00"),
        ("time", "20240325141506.5"),
        ("time", "2024/03/25 07:15:06.5 PDT"),
        ("time", "25.03.2024 15:15:06,5 MEZ"),
        ("time", "25/03/2024 14:15:06.5"),
        ("time", "3/25/24 2:15:06.5 PM"),
        ("time", "Mon Mar 25 14:15:06.5 UTC 2024"),
        ("time", "Mon, 25 Mar 2024 14:15:06.5 GMT"),
        ("time", "25-MAR-2024 14:15:06.5"),
        ("Timestamp (UTC)", "March 25, 2024 2:15:06.5 pm"),
        ("Time (UTC-8)", "2024-03-25 06:15:06.5"),
        ("Time (UTC+5.5)", "2024-03-25 19:45:06.5"),
        ("TimeCET", "2024-03-25 15:15:06.5"),
        ("time (America/New_York)", "2024-03-25 10:15:06.5"),
        ("time (CET)", "2024-03-25 14:15:06.5Z"),
        ("Local time;UTC time", "2024-03-25 01:15:06.5;2024-03-25 14:15:06.5"),
        ("Date;Time", "2024-03-25;14:15:06.5"),
        ("Date;UTC", "20240325;141506.50"),
        ("Date (dd/mm/yy);Time;Time zone", "25/03/24;15:15:06.5;+01:00"),
        ("Year;Month;Day;Hour;Min;Sec", "2024;3;25;14;15;6.5"),
    ],
)
def test_spellings_of_one_moment(read, names, cells):
    assert read(f"{names};depth\n{cells};2\n").times.tolist() == pytest.approx([T + 0.5], abs=1e-6, rel=0)


@pytest.mark.parametrize(
    ("names", "cells", "expected"),
    [
        ("Lat;Lon", "47,5;-122,25", None),
        ("GPS Latitude (°);GPS_Longitude [deg]", "47.5 N;W122.25", None),
        ("lat;long", "47° 30' 00\" N;122°15.0'W", None),
        ("lat;lng", "47 30.0;\u2212122 15", None),
        ("lat;N/S;lon;E/W", "4730.000;N;12215.000;W", None),
        ("Latitude (N);Longitude (W)", "47.5;122.25", None),
        ("lat_degE7;lon_degE7", "475000000;-1222500000", None),
        ("lat;lon", "47.5;237.75", None),
        ("lat;lon", "47.5;(122.25)", None),
        ("lat;lon", "\uff14\uff17\uff0e\uff15;122.25-", None),
        ("lat;lon", "-0 30;0 15 E", {"latitude": -0.5, "longitude": 0.25}),
        ("Heading (deg);depth_m", "3;1.234,5", {"heading_deg": 3, "depth": 1234.5}),
        ("hdg;Depth in feet", "270°;10", {"heading_deg": 270, "depth": 10 * FOOT}),
        ("heading_rad;depth", f"{math.pi};10 ft", {"heading_deg": 180, "depth": 10 * FOOT}),
        ("Pitch;Roll;DVL Altitude (cm)", "1;-2;150", {"pitch_deg": 1, "roll_deg": -2, "altitude": 1.5}),
        ("Fwd speed (kn);StarboardSpeed (mm/s)", "1;250", {"forward_speed": KNOT, "port_speed": -0.25}),
        ("depth;altitude\ns;ft;m", "10;2", {"depth": 10 * FOOT, "altitude": 2}),
    ],
)
def test_names_units_and_coordinates(read, names, cells, expected):
    log = read(f"time;{names}\n@;{cells}\n")
    assert fields(log) == [pytest.approx(expected or {"latitude": 47.5, "longitude": -122.25})]
    assert log.warnings == []


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_titles_comments_and_order_do_not_matter(read, separator, encoding):
    lines = ["Plongée 3", '# "time and depth', "", "time,depth,hdg", "@.5,2,90", "# note", "", "@,1,80"]
    text = "\r\n".join([*lines, "time,depth,hdg", "@.75,3,70"]).replace(",", separator)
    log = read(text, encoding=encoding)
    assert [(each.time - T, each.depth) for each in everything(log)] == [(0, 1), (0.5, 2), (0.75, 3)]
    assert log.warnings == []


def test_files_merge_and_are_read_by_column_or_by_span(read):
    log = read("time,depth,roll\n@.5,2,\n@.1,1,4\n", "t,hdg\n@.3,90\n@.7,\n")
    assert (log.name, log.times.tolist()) == ("0.csv, 1.csv", [T + 0.1, T + 0.3, T + 0.5])
    assert [each.tolist() for each in log.column("depth")] == [[T + 0.1, T + 0.5], [1, 2]]
    assert [len(each) for each in log.column("latitude")] == [0, 0]
    expected = [Reading(time=T + 0.3, heading_deg=90), Reading(time=T + 0.5, depth=2)]
    assert log.between(T + 0.1, T + 0.5) == expected
    assert log.between(T + 0.5, T) == everything(read()) == []


def test_a_row_thousands_later_settles_the_order_of_day_and_month(read):
    rows = [f"12/03/2024 23:{second // 60:02}:{second % 60:02},1" for second in range(3600)]
    log = read("\n".join(["time,depth", *rows, "13/03/2024 00:00:00,1"]))
    assert log.times.tolist() == [calendar.timegm((2024, 3, 12, 23, 0, second)) for second in range(3601)]


FIX = {"latitude": 1, "longitude": 2}
SPEED = {"forward_speed": 1, "altitude": 2}


@pytest.mark.parametrize(
    ("text", "expected", "warning"),
    [
        ("lat,lon,alt\n@,1,2,31", [FIX], "sea level"),
        ("latitude,longitude,altitude,hdop\n@,1,2,31,1", [FIX], "sea level"),
        ("lat,lon,depth,gps_altitude\n@,1,2,,31", [FIX], "sea level"),
        ("latitude,longitude,altitude\n@,1,2,3", [FIX | {"altitude": 3}], "taken as above the seabed"),
        ("lat,lon,elevation\n@,1,2,3", [FIX], "above the seabed"),
        ("lat,lon,COG\n@,1,2,30", [FIX], "not a heading"),
        ("lat,lon,GPS heading\n@,1,2,30", [FIX], "may be the course"),
        ("lat,lon,yaw\n@,1,2,30", [FIX], "clockwise from north"),
        ("lat,lon,bottom_depth\n@,1,2,30", [FIX], "the vehicle's"),
        ("lat,lon,depth_in\n@,1,2,30", [FIX], "'depth_in'"),
        ("lat,lon\n@,0,0\n@,1,2", [FIX], "at 0, 0: 1, from line 2"),
        ("lat,lon\n@,1,\n@,1,2", [FIX], "only one coordinate"),
        ("lat,lon\n@,-999,-999\n@,-999,-999\n@,1,2", [FIX], "impossible"),
        ("lat,lon\n@,1 E,2 N\n@,1,2", [FIX], "'1 E'"),
        ("lat,lon\n@,1,5,2,5\n@,1,2", [FIX], "more cells"),
        ("lat,lon\n0,5,5\n@,1,2", [FIX], "no date"),
        ("lat,lon,depth\n@,1,2,\n@,1,2.1", [FIX], "cut off"),
        ("lat,lon,fix\n@,5,5,0\n@,1,2,1", [FIX], "'fix' marks as bad"),
        ("lat,lon,status\n@,5,5,V\n@,1,2,A", [FIX], "marks as bad"),
        ("lat,lon,status\n@,5,5,-1\n@,1,2,0", [FIX], "marks as bad"),
        ("lat,lon,fix_type\n@,5,5,1\n@,1,2,3", [FIX], "marks as bad"),
        ("lat,lon,Fix quality\n@,5,5,6\n@,1,2,1", [FIX], "marks as bad"),
        ("lat,lon,hdg,compass_valid\n@,1,2,90,not valid", [FIX], "marks as bad"),
        ("lat,lon,fwd_vel,velocity_valid\n@,1,2,3,False", [FIX], "marks as bad"),
        ("forward_speed,altitude\n@,0,-1\n@,0,0\n@,1,2", [SPEED], "0 or less: 2"),
        ("depth\n@,9999\n@,-3\n@,-4", [{"depth": 3}, {"depth": 4}], "negative"),
        ('depth\n@,"1,234"\n@,2.5', [{"depth": 2.5}], "line 2: '1,234'"),
    ],
)
def test_what_is_no_measurement_is_left_out_with_a_warning(read, text, expected, warning):
    log = read(f"time,{text}")
    assert fields(log) == expected
    assert warning in "\n".join(log.warnings)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time,depth\n01/02/2024 10:00:00,1", r"line 2: .*'01/02/2024 10:00:00'.*dd/mm/yyyy"),
        ("date,time,depth\n010224,100000,1", "no usable navigation.*line 2"),
        ("time,depth\n2024-13-01 10:00:00,1", "no usable navigation.*line 2"),
        ("time,depth\n10:00:00,1", "line 2: .*no whole date"),
        ("time,depth\n25 March 10:00:00,1", "line 2: .*no whole date"),
        ("time,depth\n2024-03-25 10:00:00 CST,1", "'CST'.*offset"),
        ("time,depth\n2024-03-25 10:00:00 WIB,1", "'WIB'.*offset"),
        ("LocalTime,depth\n2024-03-25 10:00:00,1", "'Local'.*offset"),
        ("time (Europe/Oslo),depth\n2024-10-27 02:30:00,1", "clocks changed"),
        ("time,depth\n45376.5,1\n45376.50001,1\n45376.50002,1", "count of days"),
        ("time,depth\n1.71E+09,1\n1.71E+09,2\n1.71E+09,3", "all their digits"),
        ("time,lat,lon\n@,5274000.1,549000.2", "line 2: 5274000.1 is no latitude.*eastings"),
        ("time,easting,northing\n@,549000,5274000", "WGS 84"),
        ("time,lat,depth\n@,1,2", "half a position"),
        ("time,gps_lat,gps_lon,usbl_lat,usbl_lon\n@,1,2,3,4", "both give latitude"),
        ("time,heading\n@,3.1\n@,-1", "heading_deg or heading_rad"),
        ("time,lat,lon,status\n@,1,2,0\n@,1,2,1", "line 2: 0 in 'status'"),
        ("time,lat,lon\n@,1,2\ntime,lon,lat\n@,2,1", "line 3: the columns change"),
        ('time,depth,note\n@,1,"a\n@,2,b\n', "line 2: .*quotation"),
        ("lat,lon\n1,2", "name one `time`"),
        ("@,1,2", "no header"),
        ("", "no header"),
        ("# aris-edge navigation log, version 12\ntime,depth\n@,1\n", "only version 1"),
    ],
)
def test_what_is_ambiguous_or_unusable_is_refused(read, text, words):
    with pytest.raises(UserError, match=words):
        read(text)


def test_a_log_over_the_limit_is_refused(read):
    with pytest.raises(UserError, match="5,000,000 lines"):
        read("\n" * 3_000_000, "\n" * 2_000_001)


PIECES = [
    "time",
    "date",
    "lat",
    "lon",
    "depth",
    "hdg",
    "valid",
    "tz",
    "nsec",
    "ft",
    str(T),
    "1",
    "-1e999",
    "N",
]
PIECES += ["2024-03-25", "1/2/24", "10:00:00", "99:00", "+99", "Europe/", "1,5", '"', "\0", "", " ", "#", "é"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=3).map(" ".join)
ROWS = st.lists(st.lists(CELLS, min_size=2, max_size=4).map(";".join), max_size=5)


@given(st.sampled_from(["", "time;lat;lon", "date;time;depth;valid", "time;nsec;tz;alt"]), ROWS)
def test_any_text_gives_sound_readings_or_one_error(header, rows):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.csv")).write_text("\n".join([header, *rows]), "utf-8")
        try:
            readings = everything(read_navigation_log([path]))
        except UserError as error:
            assert "a.csv" in str(error)
        else:
            assert msgspec.convert(msgspec.to_builtins(readings), list[Reading]) == readings != []


READINGS = st.builds(
    lambda position, **others: Reading(latitude=position[0], longitude=position[1], **others),
    position=st.just((None, None)) | st.tuples(st.floats(-89, 89), st.floats(-180, 180)),
    time=st.floats(0, 1e11),
    heading_deg=st.none() | st.floats(-360, 360),
    depth=st.none() | st.floats(-100, 12_000),
    altitude=st.none() | st.floats(1e-9, 1e4),
    port_speed=st.none() | st.floats(-20, 20),
)


@given(st.lists(READINGS, min_size=1, max_size=8))
def test_what_is_written_is_read_back_exactly(readings):
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "a.csv"), readings)
        log = read_navigation_log([path])
    assert (everything(log), log.warnings) == (sorted(readings, key=lambda each: each.time), [])


@pytest.mark.parametrize("tail", [b"", b"\0" * 50], ids=["cut", "zeros"])
def test_a_power_cut_at_any_byte_leaves_whole_readings_even_after_more_are_added(tmp_path, monkeypatch, tail):
    for slow in ("os.fsync", "os.fdatasync"):
        monkeypatch.setattr(slow, lambda _: None)
    first, second, third = (Reading(time=T + step, port_speed=1.125) for step in range(3))
    write(path := tmp_path / "a.navigation.csv", [first, second])
    content = path.read_bytes()
    for size in range(len(content) + 1):
        path.write_bytes(content[:size] + tail)
        whole = [first, second][: max(content[:size].count(b"\n") - 2, 0)]
        assert everything(read_navigation_log(recorded_navigation(tmp_path / "a.aris"))) == whole
        write(path, [third])
        assert everything(read_navigation_log([path])) == [*whole, third]


def test_a_writer_makes_no_empty_log_and_spoils_no_other_file(tmp_path):
    write(tmp_path / "a.csv", [])
    assert not list(tmp_path.iterdir())
    (path := tmp_path / "b.csv").write_text("time,depth\n1,2")
    with pytest.raises(FileExistsError):
        write(path, [Reading(time=T, depth=1)])
    assert path.read_text() == "time,depth\n1,2"


def test_the_recorded_logs_are_those_beside_recordings(tmp_path):
    for name in ("2.aris", "10.aris", "3.aris"):
        (tmp_path / name).touch()
    for name in ("2", "10", "4"):
        write(tmp_path / f"{name}.navigation.csv", [Reading(time=T, depth=1)])
    assert [path.name for path in recorded_navigation(tmp_path)] == ["2.navigation.csv", "10.navigation.csv"]
    assert recorded_navigation(tmp_path / "3.aris") == []
