"""The outline of a two-valued mask: the middles of the cracks between its inside and outside pixels.

`find_contours` gives the same points, but joins them in Python, which alone would take most of a fit's time.
"""

import numpy as np

from cvfit.core.compiled import Array, kernel, step

OUTSIDE, INSIDE, _PASSED = range(3)


@kernel
def largest_outline(cells: Array) -> Array:
    """As (row, column). `cells` has a border of outside, and is marked on the way."""
    most, count, start, nowhere = 0, 0, (0, 0), np.empty((0, 2))
    for y in range(len(cells)):
        row = cells[y]
        for x in range(1, len(row)):
            if row[x] == INSIDE and row[x - 1] == OUTSIDE:
                cracks, area = _follow(cells, x, y, nowhere)
                most, count, start = (area, cracks, (x, y)) if area > most else (most, count, start)
    places = np.empty((count, 2))
    if count:
        _follow(cells, start[0], start[1], places)
    return places


@step
def _follow(cells: Array, first_x: int, first_y: int, out: Array) -> tuple[int, int]:
    """Up a pixel's left side and on, clockwise. Returns the count of cracks, and the area: negative for a hole."""
    x, y, dx, dy, count, area = first_x, first_y, 0, -1, 0, 0
    while not (count and x == first_x and y == first_y and dy < 0):
        if count < len(out):
            out[count, 0], out[count, 1] = y - dx / 2, x + dy / 2
        count, area = count + 1, area + dy * (x + (dy > 0))
        if dy < 0:
            cells[y, x] = _PASSED
        if cells[y + dy, x + dx] == OUTSIDE:  # Turn right, about this pixel.
            dx, dy = -dy, dx
        elif cells[y + dy - dx, x + dx + dy] == OUTSIDE:
            x, y = x + dx, y + dy
        else:  # Turn left, onto the pixel that is in the way.
            x, y, dx, dy = x + dx + dy, y + dy - dx, dy, -dx
    return count, area
