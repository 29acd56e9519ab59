"""Pictures and videos, as the programs that people use would save them."""

import io

import av
import numpy as np
from PIL import Image

RED, GREEN, BLUE, CLEAR = (200, 30, 40, 255), (20, 180, 60, 255), (30, 60, 220, 255), (0, 0, 0, 0)


def picture(kind, size=(64, 32), halves=(RED, BLUE), **options):
    """One colour on the left and one on the right."""
    image = Image.new("RGBA", size, halves[0])
    image.paste(halves[1], (size[0] // 2, 0, *size))
    (image.convert("RGB") if kind in ("JPEG", "BMP") else image).save(
        file := io.BytesIO(), kind, **options
    )
    return file.getvalue()


def upright_photo():
    """Stored 64 by 32. Its Exif says to turn it clockwise, which puts the red half on top."""
    exif = Image.Exif()
    exif[0x0112] = 6
    return picture("JPEG", exif=exif, quality=95)


def animation(colors):
    first, *rest = (Image.new("RGB", (16, 16), color[:3]) for color in colors)
    first.save(file := io.BytesIO(), "GIF", save_all=True, append_images=rest, duration=100, loop=0)
    return file.getvalue()


def video(colors, kind="webm", codec="libvpx"):
    """64 by 32, with a second of each colour."""
    with av.open(file := io.BytesIO(), "w", format=kind) as container:
        stream = container.add_stream(codec, rate=5, width=64, height=32, pix_fmt="yuv420p")
        for color in np.repeat(np.array(colors, np.uint8)[:, :3], 5, axis=0):
            frame = av.VideoFrame.from_ndarray(np.tile(color, (32, 64, 1)), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def svg(attributes, content='<rect width="40" height="20" fill="rgb(20,180,60)"/>'):
    return f'<svg xmlns="http://www.w3.org/2000/svg" {attributes}>{content}</svg>'.encode()
