"""The words and defaults that options take, for the functions, the command line and recipes alike.

A kernel receives a word as its position here. This imports nothing heavy, as `cvfit --help` needs it.
"""

from typing import Literal, get_args

Method = Literal["tls", "ols"]
Solver = Literal["svd", "evd"]
Loss = Literal["huber", "cauchy", "tukey"]
LineKind = Literal["edges", "ridges"]
KeypointKind = Literal["corners", "blobs"]
Stroke = Literal["auto", "dark", "bright", "both"]
Polarity = Literal["any", "dark_to_light", "light_to_dark"]
Selection = Literal["strongest", "first", "last", "nearest"]
DecimalMark = Literal[".", ","]

METHODS, SOLVERS, LOSSES = get_args(Method), get_args(Solver), get_args(Loss)
LINE_KINDS, KEYPOINT_KINDS, STROKES = get_args(LineKind), get_args(KeypointKind), get_args(Stroke)
POLARITIES, SELECTIONS, DECIMAL_MARKS = get_args(Polarity), get_args(Selection), get_args(DecimalMark)
AUTO, DARK, BRIGHT = map(STROKES.index, ("auto", "dark", "bright"))
MIN_AREA = 50  # pixels of a region: a smaller one is 7 across, too few to tell a square from a disc
