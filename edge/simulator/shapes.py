"""The shapes of simulated bodies: man-made objects, rocks, weed and fish.

A shape is given in its own coordinates, `along` and `across`, which run from -1 to 1.
"""

import math

from edge.kernels import kernel

# Those from the ball on let sound pass under or through them. The rest are solid down to the seabed.
SHAPES = (
    *("tire", "bottle", "crate", "pile", "pipe", "drum", "frame", "cone", "wedge", "propeller", "chain"),
    *("valve", "rock", "ball", "barrel", "fish", "weed"),
)
TIRE, BOTTLE, CRATE, PILE, PIPE, DRUM, FRAME, CONE, WEDGE, PROPELLER, CHAIN = range(11)
VALVE, ROCK, BALL, BARREL, FISH, WEED = range(11, len(SHAPES))
# The columns of a body's row. They follow `Target`'s fields.
COLUMNS = 10
SHAPE, X, Y, YAW, LENGTH, WIDTH, HEIGHT, STRENGTH, MOTTLE, CLEARANCE = range(COLUMNS)


@kernel
def thickness(shape: float, along: float, across: float) -> float:
    """How thick a shape is at a point, from top to bottom, as a share of its height."""
    radius, square = math.sqrt(along**2 + across**2), max(abs(along), abs(across))
    if shape == TIRE:
        inset = ((radius - 0.75) / 0.25) ** 2
    elif shape == BOTTLE:
        inset = across**2 + along**8
    elif shape == CRATE:
        inset = square**12
    elif shape == PILE:
        inset = (along**2 + across**2) ** 2
    elif shape in (PIPE, BARREL):
        inset = across**2 + along**40
    elif shape == DRUM:  # on its end, with a rim
        inset = radius**40 if radius > 0.88 else 0.12
    elif shape == FRAME:  # four bars and a brace
        inset = min(((square - 0.9) / 0.1) ** 4, (along / 0.08) ** 4 + across**40)
    elif shape == CONE:  # without its tip
        return min(max(2 * (1 - radius), 0.0), 1.0)
    elif shape == WEDGE:
        return (0.6 + 0.4 * along) * (square < 1)
    elif shape == PROPELLER:  # three pitched blades on a hub
        turn = 3 * math.atan2(across, along)
        return 1.0 if radius < 0.22 else (0.5 + 0.35 * math.sin(turn)) * (radius**4 < math.cos(turn) + 0.1)
    elif shape == CHAIN:
        inset = ((across - 0.5 * math.sin(4 * along)) / 0.5) ** 2 + math.sin(14 * along) ** 4 + along**40
    elif shape == VALVE:  # a tee, with flanges
        bore = 0.6 if abs(along) > 0.75 else 0.35
        inset = min(((across + 0.4) / bore) ** 2 + along**40, (along / 0.25) ** 2 + (1.4 * across - 0.4) ** 8)
    else:
        inset = along**2 + across**2
    return math.sqrt(max(1 - inset, 0.0))
