"""What a still's EXIF and colour profile say about its orientation, its pixels' shape and its gamma."""

import contextlib
import functools
import io
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

from cvfit.features.tones import Gamma, decoded
from cvfit.io.images.pixels import aspect_of

_SRGB, _ADOBE_INDEX, _ADOBE_GAMMA = 1, "R03", 2.2  # in EXIF and the DCF standard
_UNSPECIFIED_CODE, _SRGB_CODE = 2, 13  # of transfer curves, in ITU-T H.273
_CURVES: tuple[Gamma, ...] = ("srgb", 2.2, 1.8, 1.0)  # of sRGB and Display P3, Adobe RGB, ProPhoto, and linear data
_SAME_CURVE = 0.01  # of white, on average. The powers 1.8 and 2.2 differ by 0.045.


def stated_by(image: Image.Image) -> dict[str, Any]:
    """Fields of `Stored`. EXIF that was blanked or broken says nothing, and the picture is still good."""
    densities = image.info.get("jfif_density") or image.info.get("dpi") or image.info.get("aspect") or (1, 1)
    stated: dict[str, Any] = {"aspect": aspect_of(*densities[::-1])}
    with contextlib.suppress(Exception):
        exif = Image.Image.getexif(image)  # A PNG's own method would decode the picture.
        stated["orientation"] = exif.get(Base.Orientation, 1)
        if stated["aspect"] == 1:
            stated["aspect"] = aspect_of(exif.get(Base.YResolution), exif.get(Base.XResolution))
        stated["gamma"] = photo_gamma(exif, image.info.get("icc_profile"), image.info.get("nclx_profile"))
    return stated


def photo_gamma(exif: Image.Exif, profile: bytes | None, codes: dict[str, Any] | None = None) -> Gamma | None:
    """Only of a picture that names its camera: Windows calls linear data sRGB too.

    A profile, or HEIC's `codes` in its place, goes first, as an editor that converts a photo leaves its EXIF alone.
    """
    if not (exif.get(Base.Make) or exif.get(Base.Model)):
        return None
    if profile:
        with contextlib.suppress(OSError):
            return _curve_of(profile)
    if codes and codes["transfer_characteristics"] != _UNSPECIFIED_CODE:
        return "srgb" if codes["transfer_characteristics"] == _SRGB_CODE else None
    settings = exif.get_ifd(IFD.Exif)
    if settings.get(Base.ColorSpace) == _SRGB:
        return "srgb"
    return _ADOBE_GAMMA if IFD.Interop in settings and exif.get_ifd(IFD.Interop).get(1) == _ADOBE_INDEX else None


@functools.lru_cache(maxsize=8)
def _curve_of(profile: bytes) -> Gamma | None:
    """The known curve that gives the same light for greys as the profile does, if it is not linear."""
    from PIL import ImageCms

    levels, own = np.arange(256, dtype=np.uint8), ImageCms.ImageCmsProfile(io.BytesIO(profile))
    ramp = Image.fromarray(levels[None]).convert("L" if own.profile.xcolor_space == "GRAY" else "RGB")
    try:
        shown = ImageCms.profileToProfile(ramp, own, ImageCms.createProfile("sRGB"), outputMode="RGB")
    except ImageCms.PyCMSError:
        return None
    light = decoded(np.asarray(shown)[0, :, 1] / 255, "srgb")
    misses = {curve: np.abs(decoded(levels / 255, curve) - light).mean() for curve in _CURVES}
    best = min(misses, key=misses.__getitem__)
    return best if misses[best] < _SAME_CURVE and best != 1 else None
