"""Eleven noisy samples of a sine: the line fails, the cubic fits, and the selection table says why.

python scripts/sine_example.py [PICTURE]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import cvfit

x = np.linspace(0, 1, 11)
y = [-0.0005595046, 0.6004035159, 0.9551742214, 0.9448357758, 0.6045452376, 0.0158118639]
y += [-0.6141137936, -0.9951025018, -0.9444906971, -0.5986758223, 0.0268994705]

for degree, verdict in ((1, "A line cannot turn, so most of the wave is left over"), (3, "A cubic turns twice")):
    model = cvfit.fit_polynomial(x, y, degree=degree)
    print(f"{verdict}:\n  {model}\n  rmse {model.rmse:.4f}\n")

model = cvfit.fit_polynomial(x, y, degree="auto")
print(model.candidates)
print(
    "\nrmse falls with every term, so it cannot choose. loo_rmse, from points that were left out, can:\n"
    "it is high with too few terms (bias), and rises again when terms follow the noise (variance).\n"
    f"Even degrees add nothing to this odd wave. The noise is low enough to earn degree {model.degree}."
)
figure = Figure(layout="constrained")
cvfit.plot(model, points=(x, y), figure=figure)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "out.png")
