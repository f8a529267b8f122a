"""The job of `cvfit measure --track`."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from cvfit.batch.columns import NUMBERS, OF_TRACKS
from cvfit.batch.findings import Finding, Stored
from cvfit.batch.work import ERROR, InOrder
from cvfit.cli.jobs import MeasureJob
from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError
from cvfit.geometry.estimate import rounded
from cvfit.inspection.tracking import Look, Pursuit, Track
from cvfit.io.images.optics import for_calipers
from cvfit.io.images.read import Frame


@dataclasses.dataclass(frozen=True)
class TrackJob(MeasureJob, InOrder):
    @property
    def extra_columns(self) -> tuple[str, ...]:
        return *super().extra_columns, *OF_TRACKS

    def after(self, earlier: Iterable[Stored], read: Callable[[int], Frame]) -> "_Follower":
        return _Follower(self, [stored for stored in earlier if stored.status != ERROR], read)


class _Follower:
    """Through one sequence. It learns only what a row holds, as rounded there, so a resumed run does the same."""

    def __init__(self, job: TrackJob, earlier: list[Stored], read: Callable[[int], Frame]) -> None:
        self.job, self.earlier, self.read = job, earlier, read
        self.track: Track | None = None
        self.before: tuple[Array, Array] | None = None  # the pictures of the first and the last sighting

    def __call__(self, frame: Frame) -> Finding:
        job, image = self.job, frame.pixels
        options = for_calipers(frame, job.options) | {"mask": job.scope.mask_for(image)}
        track = self.track = self.track or self._replayed(options.get("camera"))
        try:
            line = (
                job.measure(frame)
                if self.before is None
                else Pursuit(track, self.before, job.width, options).find(image)
            )
        except NoLineError:
            track.skip()
            raise
        (block,) = job.finding(line, frame).blocks
        shift, turn = self._note(track, dict(zip(NUMBERS, block.numbers[0], strict=True)) | dict(block.extras))
        self.before = image if self.before is None else self.before[0], image
        own = {"shift": rounded(round(shift, 4) * job.scope.pixel_size), "turn": round(turn, 5) + 0.0}
        return Finding([block._replace(extras={**block.extras, **own})], drawn=line)

    def _replayed(self, camera: Any) -> Track:
        """Not before the first frame, which says how the camera is to be stretched."""
        guide = np.array([self.job.start, self.job.end])
        track = Track(guide if camera is None else camera.undistort(guide))
        for stored in self.earlier:
            if stored.rows:
                self._note(track, stored.cells()[0])
            else:
                track.skip()
        if seen := [stored.frame for stored in self.earlier if stored.rows]:
            self.before = self.read(seen[0]).pixels, self.read(seen[-1]).pixels
        self.earlier = []
        return track

    def _note(self, track: Track, row: Mapping[str, Any]) -> tuple[float, float]:
        ends = np.array([float(row[name]) for name in ("x1", "y1", "x2", "y2")]).reshape(2, 2)
        fwhm = float(row.get("fwhm") or math.nan) / self.job.scope.pixel_size
        return track.note(ends, Look(float(row["contrast"]), fwhm))
