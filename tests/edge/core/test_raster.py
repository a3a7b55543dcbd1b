import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.core.pose import Pose, rotated
from edge.core.raster import Grid

metres = st.floats(-50, 50)
poses = st.builds(Pose, metres, metres, st.floats(-3.1, 3.1))
grids = st.builds(Grid, metres, metres, st.floats(0.005, 0.5))


def test_x_is_up_and_y_is_left():
    grid = Grid.in_mosaic(np.array([-4, 2]), 0.5)
    assert (grid.corner(0, 0), grid.corner(2, 6)) == ((2, -1), (1, -4))
    assert grid.places(np.array([[6, 2]])).tolist() == [[0.75, -4.25]]


@given(grids, grids, poses)
def test_a_warp_takes_each_pixel_to_the_same_place_on_the_other_grid(ours, theirs, pose):
    pixels = np.array([[0.0, 0], [7, 300], [200, 11]])
    warped = cv2.transform(pixels[None], ours.warp_onto(theirs, pose))[0]
    np.testing.assert_allclose(theirs.places(warped), pose.apply(ours.places(pixels)), atol=1e-6)


@given(st.lists(poses, min_size=1))
def test_many_points_turn_as_each_would_alone(turns):
    table = np.array(turns)
    expected = [Pose(yaw=yaw).apply(np.array([x, y])) for x, y, yaw in turns]
    np.testing.assert_allclose(rotated(table[:, :2], table[:, 2]), expected, atol=1e-9)
