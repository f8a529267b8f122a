"""The two questions that every fit asks of its data: how large is the noise, and could this be chance?

Evidence is minus the logarithm of the probability that chance does as well, so that the evidence of
independent observations adds up. A finding counts when few false alarms are expected among all the tests
that were, or could have been, made (Desolneux, Moisan and Morel).
"""

import math

from cvfit.core.compiled import Array, inline, larger, step
from cvfit.core.order import kth_smallest

WIDTH_AT_HALF = 2.355  # standard deviations: a Gaussian's full width at half height
_SIGMAS_PER_MEDIAN = 1.4826  # Half of Gaussian noise lies within 1 / 1.4826 standard deviations.
# The median of residuals that a fit chose to be small understates the noise, by about this many parts in the
# degrees of freedom for each parameter. Below ten points this errs on the large side, so that none is lost.
_OPTIMISM = 3.5
# A threshold in standard deviations: the first keeps 99% of a line in any clutter, the second all but one in 100,000.
_TIGHTEST, _LOOSEST = 2.5, 4.5
_EM_ROUNDS, _SETTLED = 12, 0.0025
_POWER = 256  # (1 - x / n) ** n stands in for exp(-x), as a loop over it vectorises.
_NONE = 1e-9  # points of clutter: from none at all, a fit could never come to find any


@step
def robust_scale(sizes: Array, fitted: int) -> float:
    """The standard deviation behind absolute residuals, up to half of which may be strays. Reorders them.

    `fitted` is how many parameters were chosen to make these very residuals small: 2 for a line through them.
    Each can bring one residual to zero, so the median is taken half a rank higher for every second one.
    """
    count = len(sizes)
    if not count:
        return math.nan
    median = kth_smallest(sizes, min((count + fitted // 2) // 2, count - 1))
    return _SIGMAS_PER_MEDIAN * median * (1 + _OPTIMISM * fitted / max(count - fitted, 1))


@step
def bell_over_floor(sizes: Array, sigma: float, window: float, least: float) -> tuple[float, float]:
    """The noise of a line among any amount of clutter, from a first `sigma` and the residuals within a window.

    Fits a Gaussian and a uniform floor, by expectation maximisation. Returns its standard deviation, from
    `least` up, and the distance at which it sinks below the floor: the inlier threshold.
    """
    members, floor = 0.0, 0.0
    for i in range(len(sizes)):
        members += sizes[i] <= _TIGHTEST * sigma
    for _ in range(_EM_ROUNDS):
        clutter = max(len(sizes) - members, _NONE)
        floor, previous = clutter / (2 * window) * sigma * math.sqrt(2 * math.pi) / max(members, 1.0), sigma
        members = squares = 0.0
        for i in range(len(sizes)):
            bell = larger(1 - (sizes[i] / sigma) ** 2 / (2 * _POWER), 0.5) ** _POWER
            belief = bell / (bell + floor)
            members, squares = members + belief, squares + belief * sizes[i] ** 2
        sigma = max(math.sqrt(squares / max(members - 2, 1.0)), least)
        if abs(sigma - previous) < _SETTLED * sigma:
            break
    return sigma, sigma * min(math.sqrt(max(-2 * math.log(floor), _TIGHTEST**2)), _LOOSEST)


@inline
def count_evidence(hits: float, misses: float, chance: float) -> float:
    """For at least `hits` among `hits + misses` tries, each of which hits with this `chance`. Never too high."""
    tries = hits + misses
    if hits <= chance * tries:
        return 0.0
    evidence = hits * math.log(hits / (tries * chance))
    if misses <= 0:
        return evidence
    evidence += misses * math.log(misses / (tries * (1 - chance)))
    # That is Chernoff's bound. Stirling's formula for the tail's first term, and a geometric series for the
    # rest, is closer unless the count is near its mean.
    ratio = misses * chance / ((hits + 1) * (1 - chance))
    return evidence + max(0.5 * math.log(2 * math.pi * hits * misses / tries * (1 - ratio) ** 2), 0.0)


@inline
def gaussian_evidence(sigmas: float) -> float:
    """For a deviation of this many standard deviations, either way."""
    chance = math.erfc(abs(sigmas) / math.sqrt(2))
    return -math.log(chance) if chance > 0 else sigmas * sigmas / 2


@inline
def evidence_needed(tests: float, false_alarms: float) -> float:
    """The evidence that chance is expected to exceed `false_alarms` times in this many tests."""
    return math.log(max(tests, 1.0) / false_alarms)
