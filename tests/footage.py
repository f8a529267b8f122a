"""A small colour photo, and videos made of it."""

import cv2
import numpy as np
import skimage.data
import tifffile

RGB = skimage.data.astronaut()[:96, 150:278]


def write_frames(path, count=20):
    frames = [np.roll(RGB, 4 * k, axis=1) for k in range(count)]
    if path.suffix == ".tif":
        for frame in frames:
            tifffile.imwrite(path, frame, append=True)
    else:
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, RGB.shape[1::-1])
        for frame in frames:
            writer.write(frame[..., ::-1].copy())
        writer.release()
    return frames
