"""The job of `cvfit measure --recipe`: a recipe's checks as rows."""

import dataclasses
import math
from pathlib import Path
from typing import Any

from cvfit.batch.columns import OF_POSES
from cvfit.batch.findings import Block, Finding, lineless_block
from cvfit.cli.driver import misuse, scope_of, with_unit_of
from cvfit.cli.jobs import Scope, measured
from cvfit.cli.messages import announce_compiling
from cvfit.cli.shared import Shared
from cvfit.geometry.line import Line
from cvfit.inspection.poses import Pose
from cvfit.inspection.recipe_files import read_recipe
from cvfit.inspection.recipes import Recipe, recipe_from
from cvfit.inspection.results import FAIL, PASS, Check, Inspection
from cvfit.io.images.optics import gamma_for
from cvfit.io.images.read import Decoding, Frame

_OF_CHECKS = ("name", "kind", "value", "value_std", "unit", "min", "max", "verdict", "overall")
_OF_LINES = ("width", "width_std", "peak_to_valley", "straightness", "gamma")


def recipe_job(path: Path, shared: Shared, options: dict[str, Any]) -> tuple["RecipeJob", Shared, list[Path]]:
    """With the files that the recipe names. The command line's options win over the recipe's."""
    announce_compiling()
    with misuse():
        file, scale = read_recipe(path), {"pixel_size": shared.pixel_size, "unit": shared.unit} if shared.unit else {}
        recipe = recipe_from(file, options | scale, Decoding(shared.max_pixels, stretch=shared.stretch))
    shared = with_unit_of(recipe.options["camera"], shared)
    defaulted = shared.defaulted - file.settings.keys()
    shared = dataclasses.replace(
        shared, pixel_size=recipe.pixel_size if recipe.unit else None, unit=recipe.unit, defaulted=defaulted
    )
    return RecipeJob(scope_of(shared), recipe), shared, file.others


@dataclasses.dataclass(frozen=True)
class RecipeJob:
    scope: Scope
    recipe: Recipe

    @property
    def extra_columns(self) -> tuple[str, ...]:
        return *_OF_CHECKS, *_OF_LINES, "marginal", *(OF_POSES if self.recipe.locate else ())

    def __call__(self, frame: Frame) -> Finding:
        result = self.recipe.run_on(frame, self.scope.mask_for(frame.pixels))
        judged = any(check.verdict for check in result.checks)
        common: dict[str, Any] = {"overall": (PASS if result.passed else FAIL) if judged else None}
        common |= {"gamma": gamma_for(frame, self.recipe.options.get("gamma"))} | _of_pose(result.pose)
        blocks = [self._block(number, check, result, common) for number, check in enumerate(result.checks)]
        problems = "; ".join(f"{check.name}: {check.problem}" for check in result.checks if check.problem)
        remark = f"out of tolerance: {', '.join(result.failed)}" if result.failed else ""
        return Finding(blocks, result.missing or problems, remark, result)

    def _block(self, number: int, check: Check, result: Inspection, common: dict[str, Any]) -> Block:
        line, size = result.lines.get(check.name), self.scope.pixel_size
        block = (
            self.scope.block(line, number, **measured(line, size)) if isinstance(line, Line) else lineless_block(number)
        )
        low, high = (limit if math.isfinite(limit) else None for limit in check.limits)
        own = {"name": check.name, "kind": check.kind, "unit": check.unit, "min": low, "max": high}
        own |= {"value": check.estimate.value, "value_std": check.estimate.std, "dof": check.estimate.dof}
        own |= {"verdict": check.verdict, "marginal": int(check.marginal) if check.verdict else None}
        return block._replace(extras={**block.extras, **own, **common})


def _of_pose(pose: Pose | None) -> dict[str, Any]:
    if pose is None:
        return {}
    values = *pose.center.tolist(), pose.angle, pose.match
    return {name: round(value, 4) for name, value in zip(OF_POSES, values, strict=True)}
