"""Drives the real window through key presses and dialog handlers."""

import time

import shiboken6
from PySide6.QtCore import QEvent, QEventLoop, QPointF, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QMessageBox

from isoline_app.window.application import MainWindow, create_application, wait_for_jobs

EPISODE_SPANS_S = ((300.0, 420.0), (1200.0, 1500.0), (2400.0, 2520.0))


def wait_until(condition, timeout_s=90):
    """Unlike QTest's wait functions, this releases the GIL for the window's background threads."""
    loop, poll, deadline = QEventLoop(), QTimer(interval=2), time.monotonic() + timeout_s
    poll.timeout.connect(lambda: (condition() or time.monotonic() > deadline) and loop.quit())
    poll.start()
    loop.exec()
    poll.stop()
    assert condition(), "the condition was not met before the timeout"


class WindowDriver:
    def __init__(self, *paths, size=(1366, 700), reviewer="Reader A", blind=False):
        """With `reviewer` None, the window asks for one."""
        create_application()
        self.window = MainWindow()
        self.window.resize(*size)
        self._dialog_handlers = []
        timer = QTimer(self.window, interval=10)
        timer.timeout.connect(self._poll_for_dialog)
        timer.start()
        self.window.start(list(paths), reviewer, blind)

    @property
    def state(self):
        return self.window.state

    @property
    def review_page(self):
        return self.window.review_page

    def wait_for_analysis(self):
        wait_until(
            lambda: self.state and self.state.job is None and (self.state.is_analysed or self.state.errors)
        )
        return self

    def set_reviewer(self, name="Reader A", blind=False):
        wait_until(lambda: self.window.app_state.is_ready)
        self.window.app_state.set_reviewer(name, blind)
        return self

    def press(self, *keys):
        for key in keys:
            if QApplication.activeWindow() is not self.window:
                self.window.activateWindow()
                wait_until(lambda: QApplication.activeWindow() is self.window)
            press_key(self.window, key)

    def handle_dialogs(self, *handlers):
        """Each handler receives the next dialog, and must close it. Returns a list of their results."""
        results = []
        self._dialog_handlers += [(handler, results) for handler in handlers]
        return results

    def _poll_for_dialog(self):
        dialog = QApplication.activeModalWidget()
        if dialog is not None and not isinstance(dialog, QMessageBox) and not dialog.property("seen"):
            dialog.setProperty("seen", True)
            QTimer.singleShot(0, dialog, lambda: self._handle_dialog(dialog))

    def _handle_dialog(self, dialog):
        """An unexpected dialog, or one that stays open, fails the test instead of blocking it."""
        try:
            assert self._dialog_handlers, f"unexpected dialog: {dialog.windowTitle()}"
            handler, results = self._dialog_handlers.pop(0)
            dialog.activateWindow()
            wait_until(dialog.isActiveWindow)
            # A dialog ignores input while it is loading.
            wait_until(lambda: not getattr(dialog, "is_busy", False))
            results.append(handler(dialog))
            assert not dialog.isVisible(), f"still open: {get_visible_text(dialog)}"
        except BaseException:
            dialog.done(0)
            raise

    def close(self):
        if not shiboken6.isValid(self.window):
            return
        self.window.close()
        wait_for_jobs()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def drag(widget, start, stop, modifier=Qt.KeyboardModifier.NoModifier):
    start, stop = (QPointF(float(x), float(y)).toPoint() for x, y in (start, stop))
    QTest.mousePress(widget, Qt.MouseButton.LeftButton, modifier, start)
    QTest.mouseMove(widget, stop)
    QTest.mouseRelease(widget, Qt.MouseButton.LeftButton, modifier, stop)


def get_visible_text(widget):
    return "\n".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


def press_key(window, key):
    combination = QKeySequence(key)[0]
    QTest.keyClick(window.focusWidget() or window, combination.key(), combination.keyboardModifiers())
    QApplication.processEvents()


def make_typing_handler(*parts):
    """A handler for `handle_dialogs`. A part in angle brackets is a key; any other part is typed."""

    def handle_dialog(dialog):
        for part in parts:
            if part.startswith("<") and part.endswith(">"):
                press_key(dialog, part[1:-1])
            else:
                QTest.keyClicks(dialog.focusWidget(), part)

    return handle_dialog
