"""Writes one picture in many formats. Its quarters are red, green, blue and white, or transparent in place of white.

Usage: picture_files.py FOLDER
"""

import sys
from pathlib import Path

from PIL import Image

ORIENTATION = 0x112


def main(folder: Path) -> None:
    clear = Image.new("RGBA", (96, 64))
    clear.paste("red", (0, 0, 48, 32))
    clear.paste("lime", (48, 0, 96, 32))
    clear.paste("blue", (0, 32, 48, 64))
    opaque = Image.alpha_composite(Image.new("RGBA", clear.size, "white"), clear).convert("RGB")
    later = [Image.new("RGBA", clear.size, "black")]

    clear.save(folder / "clear.png")
    clear.quantize(4).save(folder / "palette.png")
    opaque.save(folder / "progressive.jpg", progressive=True)
    opaque.convert("CMYK").save(folder / "cmyk.jpg")
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    opaque.transpose(Image.Transpose.ROTATE_90).save(folder / "turned.jpg", exif=exif)
    clear.save(folder / "animated.gif", save_all=True, append_images=later)
    opaque.save(folder / "lossy.webp")
    clear.save(folder / "lossy-clear.webp")
    clear.save(folder / "lossless.webp", lossless=True)
    clear.save(folder / "animated.webp", save_all=True, append_images=later)
    clear.save(folder / "animated-lossless.webp", save_all=True, append_images=later, lossless=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
