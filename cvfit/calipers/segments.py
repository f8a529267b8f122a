"""`refine_lines`: a caliper on each of many segments."""

import contextlib
import math
from typing import Any

import numpy as np

from cvfit.calipers.caliper import MARGINS, SHORTEST_GUIDE, Caliper
from cvfit.calipers.results import Measurement, Search, table_of, unmeasured
from cvfit.calipers.stripes import measure_stripe
from cvfit.calipers.strips import Source
from cvfit.calipers.width import nearest, pairs_in_band
from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError, positive
from cvfit.core.words import AUTO
from cvfit.geometry.lines import Lines
from cvfit.geometry.points import as_floats


def refine_lines(image: Any, lines: Any, *, search: float = 2.0, gamma=None, white_level=None, camera=None, mask=None) -> Lines:
    source = Source(image, mask, gamma, white_level, camera)
    ends = lines.endpoints if isinstance(lines, Lines) else as_floats(lines, "lines").reshape(-1, 2, 2)
    return Lines(*table_of([_refined(source, guide, search) for guide in ends], source.camera))


def _refined(source: Source, guide: Array, search: float) -> Measurement:
    if math.dist(*guide) >= SHORTEST_GUIDE:
        with contextlib.suppress(NoLineError):
            caliper = Caliper(source, guide)
            for margin in MARGINS:
                if inside := caliper.look(search, margin):
                    edges = caliper.edges
                    return caliper.edge(min(inside, key=lambda k: abs(edges[k].offset)))
    return unmeasured(Search(guide, search, source.camera))
