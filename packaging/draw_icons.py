"""Draw the PNG and Windows icons from the SVG. Needs PySide6 and Pillow."""

from PIL import Image
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader
from targets import ICONS


def main() -> None:
    reader = QImageReader(str(ICONS / "isoline.svg"))
    reader.setScaledSize(QSize(256, 256))
    reader.read().save(str(ICONS / "isoline.png"))
    sizes = [(side, side) for side in (16, 24, 32, 48, 64, 256)]
    Image.open(ICONS / "isoline.png").save(ICONS / "isoline.ico", sizes=sizes)


if __name__ == "__main__":
    main()
