"""The textbook comparison: TLS shortens perpendicular residuals, OLS vertical ones.

python scripts/compare_tls_ols.py [PICTURE]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import cvfit

x = np.linspace(0, 10, 20)
points = np.column_stack([x, 2 * x + 1 + np.random.RandomState(0).normal(scale=2, size=20)])
lines = [cvfit.fit_line(points, method=method) for method in ("tls", "ols")]
for line in lines:
    print(f"{line.method.upper()}: y = {line.slope:.6f} x + {line.intercept:.6f}, rms {line.rms:.4f}")

figure = Figure((6, 7), layout="constrained")
cvfit.plot(lines, points=points, magnify=1, figure=figure).set(xlabel="x", ylabel="y")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "out.png")
