"""Reports a missing Linux library or display, on which Qt would abort the process. It does not import Qt."""

import ctypes
import os
import sys

from isoline.errors import IsolineError

# Library: (Debian and Ubuntu package, Fedora package).
QT_LIBRARIES = {
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
}
X11_LIBRARIES = {
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb"),
}
HEADLESS_HINT = "`isoline analyze` and the other commands need no display."


def check_window_can_open() -> None:
    if sys.platform != "linux":
        return
    platform = os.environ.get("QT_QPA_PLATFORM") or (
        "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    )
    uses_x11 = platform == "xcb"
    check_libraries(QT_LIBRARIES | X11_LIBRARIES if uses_x11 else QT_LIBRARIES)
    if uses_x11:
        _check_display()


def check_libraries(libraries: dict[str, tuple[str, str]] = QT_LIBRARIES) -> None:
    """By default, those that Qt needs even to draw a PDF."""
    missing = [
        packages
        for name, packages in libraries.items()
        if sys.platform == "linux" and not _can_load_library(name)
    ]
    if missing:
        debian, fedora = (" ".join(dict.fromkeys(names)) for names in zip(*missing, strict=True))
        raise IsolineError(
            "System libraries that Qt needs are missing. Install them with\n"
            f"  Debian, Ubuntu:  sudo apt install {debian}\n"
            f"  Fedora:          sudo dnf install {fedora}"
        )


def _can_load_library(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _check_display() -> None:
    display = os.environ.get("DISPLAY")
    if not display:
        raise IsolineError(
            "There is no display to open the window on. Start Isoline from a desktop, or connect with "
            f"`ssh -X`. {HEADLESS_HINT}"
        )
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    has_error = xcb.xcb_connection_has_error(connection)
    if has_error:
        xcb.xcb_disconnect(connection)
        raise IsolineError(f"The display {display} (set in DISPLAY) does not respond. {HEADLESS_HINT}")
    # The connection stays open, because some X servers restart when their last client disconnects.
