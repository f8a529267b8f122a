"""A small colour photo, and videos made of it."""

import av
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


def numbered(k, shape=(64, 96)):
    """A frame that shows its number as the bits of eight bars, over moving texture."""
    frame = np.roll(RGB[: shape[0], : shape[1]], 2 * k, axis=1)
    frame[:16] = np.repeat(255 * (k >> np.arange(8) & 1), shape[1] // 8)[:, None]
    return frame


def number_of(frame):
    bars = frame[4:12].reshape(8, 8, frame.shape[1] // 8, -1)[:, :, 3:-3].mean(axis=(0, 2, 3))
    return int((bars > frame.max() / 2) @ (1 << np.arange(8)))


def write_video(path, codec="libx264", frames=40, stamps=None, prepare=None, pixels="yuv420p", **options):
    """`stamps` count in 25ths of a second."""
    pictures = [*map(numbered, range(frames))] if isinstance(frames, int) else frames
    with av.open(path if hasattr(path, "write") else str(path), "w", options.pop("format", None)) as container:
        stream = container.add_stream(codec, 25, options={name: str(value) for name, value in options.items()})
        coder = stream.codec_context
        (coder.height, coder.width), coder.pix_fmt, coder.bit_rate = pictures[0].shape[:2], pixels, 600_000
        if prepare:
            prepare(stream)
        packets = []
        for k, picture in enumerate(pictures):
            form = pixels if picture.ndim == 2 else "rgb24" if picture.itemsize == 1 else "rgb48le"
            frame = av.VideoFrame.from_ndarray(picture, form)
            frame.pts = k if stamps is None else stamps[k]
            packets += stream.encode(frame)
        container.mux(packets + stream.encode())
    return path
