"""Turn each scanned form in a folder so that its rules are level. The copies go to a new folder.

python scripts/straighten_scans.py SCANS NEW_FOLDER
"""

import sys
from pathlib import Path

import cv2
import numpy as np

import cvfit


def straighten(scan):
    rules = cvfit.detect_lines(scan, kind="ridges", angle=(-15, 15), min_length=scan.shape[1] / 4)
    if not len(rules):
        raise cvfit.NoLineError("no long, nearly level rule was found")
    skew, (height, width) = float(np.median(rules.angle)), scan.shape[:2]
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), skew, 1)
    return skew, cv2.warpAffine(scan, turn, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


if __name__ == "__main__":
    scans, target = map(Path, sys.argv[1:3])
    target.mkdir()
    for source, page, status, reason, result in cvfit.run_batch(scans, straighten):
        if status == "ok":
            skew, level = result
            data = cv2.imencode(".png", level[..., ::-1] if level.ndim == 3 else level)[1]
            (target / f"{Path(source).name}-{page}.png").write_bytes(data.tobytes())
        print(f"{source}, page {page}: {reason or f'turned by {skew:.3f} degrees'}")
