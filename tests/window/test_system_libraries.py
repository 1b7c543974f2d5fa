import sys

import pytest

from isoline.errors import IsolineError
from isoline_app.window import system_libraries


def test_check_libraries_missing_library_names_packages(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    with pytest.raises(IsolineError, match=r"(?s)apt install libabsent0\n.*dnf install absent$"):
        system_libraries.check_libraries({"libabsent.so.0": ("libabsent0", "absent")})


def test_check_window_can_open_without_display_raises(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(system_libraries, "check_libraries", lambda _: None)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(IsolineError, match="no display"):
        system_libraries.check_window_can_open()
