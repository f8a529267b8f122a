"""The lane's two lines in each frame of a dashboard video, and where the car is between them.

python scripts/lane_lines.py VIDEO
"""

import sys

import numpy as np

import cvfit


def lane(frame):
    """The x at which each line meets the bottom of the frame, as a share of its width."""
    height, width = frame.shape[:2]
    road = np.zeros((height, width), bool)
    road[int(0.62 * height) :] = True
    paint = cvfit.find_ridges(frame, stroke="bright", max_width=width / 30, min_contrast=25, mask=road)
    feet = []
    for angle in ((-60, -25), (25, 60)):
        # Without their normals, the dashes of a broken line count together across its gaps.
        line, _ = cvfit.ransac_line(paint.points, threshold=width / 400, angle=angle)
        feet.append((height - line.intercept) / line.slope / width)
    return feet


if __name__ == "__main__":
    print("frame,left,right,offset")
    for outcome in cvfit.run_batch(sys.argv[1], lane):
        if outcome.status == "ok":
            left, right = outcome.result
            print(f"{outcome.frame},{left:.4f},{right:.4f},{(0.5 - left) / (right - left) - 0.5:.4f}")
        else:
            print(f"frame {outcome.frame}: {outcome.reason}", file=sys.stderr)
