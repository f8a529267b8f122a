"""Where EVD loses digits: the table in docs/fitting.md, against mpmath at 60 digits."""

import mpmath
import numpy as np

import cvfit

mpmath.mp.dps = 60
print("| thickness / length | rms, true | rms, SVD | rms, EVD | angle error, SVD | angle error, EVD |")
print("| --- " * 6 + "|")
for thickness in (1e-2, 1e-5, 1e-7, 1e-9, 1e-12):
    points = np.outer(np.linspace(0, 1, 50), (0.8, 0.6)) + np.random.default_rng(0).normal(0, thickness, (50, 2))
    exact = mpmath.matrix(points.tolist())
    _, values, vectors = mpmath.svd_r(exact - mpmath.ones(50, 50) * exact / 50)
    lines = [cvfit.fit_line(points, solver=solver) for solver in ("svd", "evd")]
    errors = [abs(line.direction[0] * vectors[1, 0] + line.direction[1] * vectors[1, 1]) for line in lines]
    sizes = [float(values[1] / mpmath.sqrt(50)), *(line.rms for line in lines)]
    cells = [f"{thickness:.0e}", *(f"{size:.5e}" for size in sizes), *(f"{float(error):.0e}" for error in errors)]
    print(f"| {' | '.join(cells)} |")
