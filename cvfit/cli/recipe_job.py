"""The job of `cvfit measure --recipe`: every caliper and check of a recipe, and a verdict."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import cvfit
from cvfit.batch.findings import Finding, lineless_block
from cvfit.cli.driver import camera_of, misuse, scope_of
from cvfit.cli.jobs import MeasureJob, Scope, gamma_for, measured
from cvfit.cli.shared import Shared
from cvfit.core.errors import NoLineError
from cvfit.geometry.estimate import Estimate
from cvfit.inspection.recipes import Entry, read_recipe
from cvfit.io.images.read import Frame

_SKEW = 10.0  # degrees between two lines, beyond which they have no one distance


def recipe_job(path: Path, shared: Shared, options: dict[str, Any]) -> tuple["RecipeJob", Shared]:
    """The command line's options win over the recipe's."""
    with misuse():
        settings, entries = read_recipe(path)
    if shared.unit is None:
        shared = dataclasses.replace(shared, pixel_size=settings.get("pixel_size"), unit=settings.get("unit"))
    shared = dataclasses.replace(shared, defaulted=shared.defaulted - settings.keys())
    own = {name: settings[name] for name in ("gamma", "white_level") if name in settings}
    return RecipeJob(scope_of(shared), entries, own | {"camera": camera_of(settings.get("camera"))} | options), shared


@dataclasses.dataclass(frozen=True)
class RecipeJob:
    scope: Scope
    entries: list[Entry]
    options: dict[str, Any]

    @property
    def extra_columns(self) -> tuple[str, ...]:
        return (
            "name",
            "kind",
            "value",
            "value_std",
            "unit",
            "min",
            "max",
            "verdict",
            "overall",
            "width",
            "width_std",
            "peak_to_valley",
            "straightness",
            "gamma",
        )

    def __call__(self, frame: Frame) -> Finding:
        lines: dict[str, Any] = {}
        blocks, problems, failed, notes = [], [], [], {}
        for number, entry in enumerate(self.entries):
            try:
                if entry.kind in ("edge", "width"):
                    lines[entry.name] = self._measure(entry, frame)
                estimate = self._estimate(entry, lines)
            except NoLineError as error:
                problems.append(f"{entry.name}: {error}")
                estimate = Estimate(math.nan, math.nan)
                if "from" in entry.values:
                    lines.setdefault(entry.name, error)
            extras = self._judged(entry, estimate, lines)
            if extras["verdict"] and not math.isnan(extras["value"]):
                shown = Estimate(extras["value"], extras["value_std"], estimate.dof)
                notes[f"{extras['verdict'].upper()} {entry.name}"] = f"{shown} {extras['unit']}"
            failed += [entry.name] if extras["verdict"] == "fail" else []
            if isinstance(line := lines.get(entry.name), cvfit.Line):
                block = self.scope.block(line, number, **measured(line, self.scope.pixel_size))
            else:
                block = lineless_block(number)
            blocks.append(block._replace(extras={**block.extras, **extras, "dof": estimate.dof}))
        overall = "fail" if failed else "pass" if any(block.extras["verdict"] for block in blocks) else None
        common = {"overall": overall, "gamma": gamma_for(frame, self.options.get("gamma"))}
        blocks = [block._replace(extras={**block.extras, **common}) for block in blocks]
        return Finding(
            blocks, "; ".join(problems), f"out of tolerance: {', '.join(failed)}" if failed else "", lines | notes
        )

    def _measure(self, entry: Entry, frame: Frame) -> "cvfit.Measurement":
        own = {key: entry.values[key] for key in ("search", "polarity", "select", "stroke") if key in entry.values}
        try:
            return MeasureJob(
                self.scope, entry.values["from"], entry.values["to"], entry.kind == "width", self.options | own
            ).measure(frame)
        except NoLineError:
            raise
        except ValueError as error:
            raise ValueError(f"{entry.kind}.{entry.name}: {error}") from None

    def _estimate(self, entry: Entry, lines: dict[str, Any]) -> Estimate:
        """An edge's value is its angle, a width's its width."""
        if entry.kind == "edge":
            line, middle = lines[entry.name], sum(entry.limits) / 2
            turns = round((middle - line.angle) / 180) if math.isfinite(middle) else 0  # -89.9 is 90.1
            return Estimate(line.angle + 180 * turns, line.angle_std, line.dof)
        if entry.kind == "width":
            stripe = lines[entry.name]
            if math.isnan(stripe.width) and any(map(math.isfinite, entry.limits)):
                raise NoLineError("the stripe is too thin for its blur to show a width")
            return Estimate(stripe.width, stripe.width_std, stripe.width_dof)
        first, second = (lines[name] for name in entry.values["between"])
        if isinstance(first, NoLineError) or isinstance(second, NoLineError):
            raise NoLineError("one of its lines was not found")
        angle: Estimate = first.angle_to(second)
        if entry.kind == "distance" and angle.value > _SKEW:
            raise NoLineError(f"its lines are {angle.value:.0f} degrees apart, so they have no one distance")
        return angle if entry.kind == "angle" else first.gap_to(second)

    def _judged(self, entry: Entry, estimate: Estimate, lines: dict[str, Any]) -> dict[str, Any]:
        is_length, (low, high) = entry.kind in ("width", "distance"), entry.limits
        value, std = (
            float(f"{x * (self.scope.pixel_size if is_length else 1):.8g}") for x in (estimate.value, estimate.std)
        )
        limits = {
            name: float(f"{limit:.12g}") if math.isfinite(limit) else None
            for name, limit in (("min", low), ("max", high))
        }
        limited = math.isfinite(low) or math.isfinite(high)
        found = isinstance(lines.get(entry.name), cvfit.Line) or not math.isnan(value)
        verdict = None if found and not limited else "pass" if low <= value <= high else "fail"
        unit = (self.scope.unit or "px") if is_length else "deg"
        return {
            "name": entry.name,
            "kind": entry.kind,
            "value": value,
            "value_std": std,
            "unit": unit,
            "verdict": verdict,
        } | limits
