"""The one Python image reader: a path, bytes or an array becomes upright 8-bit RGB."""

import contextlib
import io
import os
import re
import warnings
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from earkit.core.errors import ImageError
from earkit.core.limits import MAX_MEGAPIXELS

ImageLike = str | os.PathLike[str] | bytes | np.ndarray

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff"}
    | {".ppm", ".pgm", ".pnm", ".heic", ".heif", ".avif"}
)
# Named, because some of Pillow's other formats run outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "PPM", "AVIF", "HEIF")
_STRIP_PIXELS = 250_000
# By EXIF orientation, the code of the `cv2.flip` that follows any transposition.
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}

# Pillow may keep eight freed blocks of 16 MB. Asking the system for them again takes longer than decoding a JPEG.
Image.core.set_blocks_max(max(8, Image.core.get_blocks_max()))
pillow_heif.register_heif_opener()
# Pillow warns below our own limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def image_name(image: ImageLike) -> str | None:
    """The path of an image that has one."""
    return os.fspath(image) if isinstance(image, str | os.PathLike) else None


def is_image_file(path: str) -> bool:
    """Whether a file met while searching a folder is a photo, and not macOS's `._` companion of one."""
    name = Path(path)
    return name.suffix.lower() in IMAGE_SUFFIXES and not name.name.startswith("._")


def read_image(image: ImageLike) -> np.ndarray:
    """Returns uint8 RGB pixels `[height, width, 3]` with the EXIF orientation applied.

    Raises:
        ImageError: naming the file, if there is one, and the cause.
    """
    try:
        if isinstance(image, np.ndarray):
            return _checked_array(image)
        if isinstance(image, bytes):
            return _decode(io.BufferedReader(io.BytesIO(image)))
        if not isinstance(image, str | os.PathLike):
            raise ImageError(f"expected a path, bytes or an RGB array, got {type(image).__name__}")
        with open(image, "rb") as file:
            return _decode(file)
    except ImageError as error:
        raise ImageError(error.cause, image_name(image)) from None
    except OSError as error:
        raise ImageError((error.strerror or str(error)).lower(), image_name(image)) from None


def count_pixels(path: str) -> int:
    """From the header alone, and 0 for what `read_image` will refuse or can read only once, such as a pipe."""
    if os.path.isfile(path):
        with contextlib.suppress(Exception), Image.open(path, formats=_FORMATS) as photo:
            return photo.width * photo.height
    return 0


def encode_image(pixels: np.ndarray, image_format: str = "JPEG") -> bytes:
    """Encodes RGB pixels as PNG, or as a JPEG that loses next to nothing."""
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, image_format, quality=95, subsampling=0, compress_level=1)
    return encoded.getvalue()


def shrink(pixels: np.ndarray, max_side: int) -> np.ndarray:
    """A copy of RGB pixels that is at most `max_side` wide and high."""
    photo = Image.fromarray(pixels)
    photo.thumbnail((max_side, max_side))
    return np.array(photo)


def _checked_array(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype != np.uint8:
        raise ImageError(f"expected a uint8 array with values from 0 to 255, got {pixels.dtype}")
    if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.size == 0:
        raise ImageError(f"expected an RGB array of shape (height, width, 3), got {pixels.shape}")
    _check_pixel_count(pixels.shape[0] * pixels.shape[1])
    return pixels


def _check_pixel_count(count: int) -> None:
    if count > MAX_MEGAPIXELS * 1e6:
        raise ImageError(f"{count / 1e6:,.0f} megapixels is past the limit of {MAX_MEGAPIXELS}")


def _decode(file: io.BufferedReader) -> np.ndarray:
    if not file.peek(1):
        raise ImageError("the file is empty")
    try:
        photo: Image.Image = Image.open(file, formats=_FORMATS)
        _check_pixel_count(photo.width * photo.height)
        photo.load()
        return _upright_pixels(photo)
    except ImageError:
        raise
    except Image.DecompressionBombError as error:
        _check_pixel_count(int(re.findall(r"\d+", str(error))[0]))
        raise ImageError(str(error)) from None
    except Image.UnidentifiedImageError:
        raise ImageError("not an image") from None
    except Exception as error:  # Each decoder has its own exceptions for damaged files.
        ends_early = re.search("truncated|end of file", str(error), re.IGNORECASE)
        raise ImageError("the file ends early" if ends_early else f"the file is damaged: {error}") from None


def _upright_pixels(photo: Image.Image) -> np.ndarray:
    """Strips fit the CPU's cache. Pillow would copy the whole photo once to turn it, and twice to hand it over."""
    orientation = photo.getexif().get(ExifTags.Base.Orientation, 1)
    transposed = orientation in (5, 6, 7, 8)
    pixels = _aligned_pixels(*(photo.size if transposed else photo.size[::-1]))
    rows = max(_STRIP_PIXELS // photo.width, 1)
    for top in range(0, photo.height, rows):
        strip = _rgb(photo.crop((0, top, photo.width, min(top + rows, photo.height))))
        if transposed:
            cv2.transpose(strip, pixels[:, top : top + rows])
        else:
            pixels[top : top + rows] = strip
    if orientation in _FLIPS:
        cv2.flip(pixels, _FLIPS[orientation], pixels)
    return pixels


def _aligned_pixels(height: int, width: int) -> np.ndarray:
    """TensorFlow copies an array unless it starts at a multiple of 64 bytes."""
    memory = np.empty(height * width * 3 + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start - 64].reshape(height, width, 3)


def _rgb(photo: Image.Image) -> np.ndarray:
    if photo.mode.startswith("I"):
        # Pillow would clip 16-bit grey to white.
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    return np.asarray(photo if photo.mode == "RGB" else photo.convert("RGB"))
