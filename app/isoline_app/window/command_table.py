"""The table of commands, from which the menus, shortcuts, buttons and help sheet are built."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QSizePolicy, QToolButton

from isoline_app.window.state.jobs import is_alive


class Requirement(Flag):
    NONE = 0
    STORE = auto()
    RECORDING = auto()
    REVIEW = auto()
    ANALYSIS = auto()
    EPISODE = auto()
    MODEL_OUTPUT = auto()
    """Of the open recording. It and the next three are granted by the reviewer's `Visibility`."""
    ALL_RESULTS = auto()
    """The model's output and every reviewer's marks, on all recordings."""
    DISPUTES = auto()
    UNLOCKED = auto()


@dataclass(frozen=True)
class Command:
    name: str
    text: str
    keys: str = ""
    """Alternatives are separated by spaces."""
    requirements: Requirement = Requirement.NONE
    checkable: bool = False


STORE = Requirement.STORE
RECORDING = Requirement.RECORDING
REVIEW = Requirement.REVIEW
ANALYSIS = Requirement.ANALYSIS
EPISODE = Requirement.EPISODE
MODEL_OUTPUT = Requirement.MODEL_OUTPUT
ALL_RESULTS = Requirement.ALL_RESULTS

MENUS: dict[str, list[Command | None]] = {
    "&File": [
        Command("open", "Open recordings…", "Ctrl+O"),
        Command("open_directory", "Open a folder as one recording…", "Ctrl+Shift+O"),
        Command("recent", "Open recent"),
        Command("demo", "Open the simulated demo"),
        Command("worklist", "Worklist, or back to the recording", "Ctrl+L"),
        None,
        Command("patient", "Confirm the patient…", "Ctrl+I", REVIEW),
        Command("diary", "Symptom diary…", "Shift+E", REVIEW),
        Command("read_options", "Unit, rate, start and channels…", "", RECORDING),
        Command("report", "Report and sign…", "Ctrl+P", REVIEW | ANALYSIS | MODEL_OUTPUT),
        None,
        Command("import_labels", "Import labels…", "", REVIEW),
        Command("export", "Export episodes…", "Ctrl+E", STORE | ALL_RESULTS),
        Command("backups", "Backups…"),
        None,
        Command("close", "Close the recording", "Ctrl+W", RECORDING),
        Command("quit", "Quit", "Ctrl+Q"),
    ],
    "&Review": [
        Command("confirm", "Confirm as listed", "C", EPISODE),
        Command("confirm_ischemic", "Confirm as ischemic, or as another finding", "Shift+C", EPISODE),
        Command("reject_rate", "Reject: rate-related", "R", EPISODE),
        Command("reject_posture", "Reject: posture", "P", EPISODE),
        Command("reject_artifact", "Reject: artifact", "A", EPISODE),
        Command("reject_conduction", "Reject: conduction", "D", EPISODE),
        Command("uncertain", "Mark as uncertain", "U", EPISODE),
        Command("comment", "Comment…", "T", REVIEW),
        Command("withdraw", "Withdraw my decision", "Del", EPISODE),
        None,
        Command("decide_group", "Decide all that look alike…", "Shift+G", EPISODE | ANALYSIS | MODEL_OUTPUT),
        Command(
            "decide_visible", "Decide all that the lanes show…", "Ctrl+G", REVIEW | ANALYSIS | MODEL_OUTPUT
        ),
        None,
        Command("undo", "Undo", "Ctrl+Z", REVIEW),
        Command("redo", "Redo", "Ctrl+Shift+Z Ctrl+Y", REVIEW),
        None,
        Command("more_candidates", "Show weaker candidates", "Ctrl+Up", ANALYSIS | MODEL_OUTPUT),
        Command("fewer_candidates", "Show fewer candidates", "Ctrl+Down", ANALYSIS | MODEL_OUTPUT),
        Command("history", "History of this episode or finding…", "H", EPISODE),
    ],
    "&Annotate": [
        Command("new_episode", "Begin a new episode here", "N", REVIEW),
        Command("set_onset", "Set the onset here", "I [", REVIEW),
        Command("set_extremum", "Set the extremum here", "X", REVIEW),
        Command("set_end", "Set the end here", "O ]", REVIEW),
        Command("add_finding", "End here, as a rhythm event or shift…", "Shift+O", REVIEW | ANALYSIS),
        Command("relabel_beat", "Relabel this beat…", "Shift+B", REVIEW | ANALYSIS),
        Command("split", "Split here", "S", EPISODE),
        Command("merge", "Merge with the next", "M", EPISODE),
        None,
        Command("mark_clear", "Begin or end “read, no ischemia”", "K", REVIEW),
        Command("clear_visible", "Mark all that the lanes show as read", "Shift+K", REVIEW),
        Command("unmark_clear", "Remove “read, no ischemia” here", "Ctrl+K", REVIEW),
        Command("escape", "Drop the selection or the calipers", "Esc", RECORDING),
        None,
        Command("reviewer", "Change reviewer…", "Ctrl+U", STORE),
        Command("blind", "Blind mode", "Ctrl+B", STORE | Requirement.UNLOCKED, checkable=True),
        Command("studies", "Studies…", "", STORE),
        Command("agreement", "Agreement…", "", STORE | ALL_RESULTS),
        Command("adjudicate", "Settle disagreements…", "", STORE | Requirement.DISPUTES),
    ],
    "&Go": [
        Command("next_episode", "Next episode", "Down", REVIEW),
        Command("previous_episode", "Previous episode", "Up", REVIEW),
        Command("next_undecided", "Next undecided episode", "Space", REVIEW),
        Command("to_onset", "To the onset", "1", EPISODE),
        Command("to_extremum", "To the extremum", "2", EPISODE),
        Command("to_end", "To the end", "3", EPISODE),
        Command("previous_edge", "Previous crossing of 50 µV", "4", ANALYSIS),
        Command("next_edge", "Next crossing of 50 µV", "5", ANALYSIS),
        Command("previous_threshold", "Previous crossing of 100 µV", "6", ANALYSIS),
        Command("next_threshold", "Next crossing of 100 µV", "7", ANALYSIS),
        Command("next_finding", "Next finding", "F", RECORDING),
        Command("next_event", "Next symptom, button press or event", "E", RECORDING),
        None,
        Command("next_page", "Next strip", "Right", RECORDING),
        Command("previous_page", "Previous strip", "Left", RECORDING),
        Command("next_beat", "Next beat", "Shift+Right .", RECORDING),
        Command("previous_beat", "Previous beat", "Shift+Left ,", RECORDING),
        Command("next_minute", "One minute later", "Ctrl+Right", RECORDING),
        Command("previous_minute", "One minute earlier", "Ctrl+Left", RECORDING),
        Command("next_span", "Page the lanes forward", "PgDown", RECORDING),
        Command("previous_span", "Page the lanes back", "PgUp", RECORDING),
        Command("to_start", "Start of the recording", "Home", RECORDING),
        Command("to_finish", "End of the recording", "End", RECORDING),
        Command("to_time", "Go to a time…", "G", RECORDING),
    ],
    "&Measure": [
        Command("calipers", "Calipers on this beat", "Q", RECORDING),
        Command("calipers_wider", "Calipers’ end later", "Alt+Right", RECORDING),
        Command("calipers_narrower", "Calipers’ end earlier", "Alt+Left", RECORDING),
        Command("calipers_later", "Calipers’ start later", "Alt+Shift+Right", RECORDING),
        Command("calipers_earlier", "Calipers’ start earlier", "Alt+Shift+Left", RECORDING),
        None,
        Command("points", "Isoelectric, J and ST points…", "J", ANALYSIS | REVIEW),
        Command("set_reference", "Use this beat as the reference", "Ctrl+R", ANALYSIS | REVIEW),
        Command("measure_st", "Measure ST where the rhythm was corrected", "Shift+J", ANALYSIS | REVIEW),
        Command("reset_measuring", "Automatic points and reference", "Ctrl+Shift+R", REVIEW),
        None,
        Command("reperfusion", "Reperfusion and risk…", "Ctrl+M", REVIEW | ANALYSIS | MODEL_OUTPUT),
        Command("explain", "Explain this time", "Y", ANALYSIS | MODEL_OUTPUT),
        Command("analyse", "Start or cancel the analysis", "F5", RECORDING),
        Command("scores", "Score a model…", "", STORE | ALL_RESULTS),
        Command("models", "Models and retraining…", "", STORE | ALL_RESULTS),
    ],
    "&View": [
        Command("holter", "Holter tables, full disclosure, templates…", "Shift+H", ANALYSIS),
        None,
        Command("zoom_in", "Zoom the lanes in", "+ =", RECORDING),
        Command("zoom_out", "Zoom the lanes out", "-", RECORDING),
        Command("zoom_all", "Whole recording, or one hour", "0", RECORDING),
        None,
        Command("speed", "Speed: 25 or 50 mm/s", "V", RECORDING),
        Command("gain", "Gain: 5, 10 or 20 mm/mV", "Z", RECORDING),
        Command("next_lead", "Next lead", "L", RECORDING),
        Command("one_lead", "Only this lead in the strip", "Shift+L", RECORDING, checkable=True),
        Command("shading", "Shading: gradients, attention, none", "W", RECORDING | MODEL_OUTPUT),
        Command("forecast", "Forecast lane", "", RECORDING | MODEL_OUTPUT, checkable=True),
        Command("beat_levels", "ST of each beat", "Shift+S", RECORDING, checkable=True),
        Command("tall_strip", "Strip without the lanes", "B", RECORDING, checkable=True),
        None,
        Command("next_filter", "Next filter of the episode list", "Ctrl+F", RECORDING),
        Command("next_sort", "Next order of the episode list", "Ctrl+Shift+F", RECORDING),
        Command("next_tab", "Episode, burden or risk panel", "Ctrl+T", RECORDING),
        Command("dark", "Dark theme", "Ctrl+D", checkable=True),
        Command("screen_scale", "True scale on this screen…"),
        Command("reset_layout", "Reset the layout", "", RECORDING),
    ],
    "&Help": [
        Command("keys", "Keys", "F1 ?"),
        Command("about", "About Isoline and its model"),
    ],
}
COMMANDS = {command.name: command for menu in MENUS.values() for command in menu if command}


def format_shortcuts(name: str, *, first_only: bool = False) -> str:
    keys = COMMANDS[name].keys.split()[: 1 if first_only else None]
    return "  or  ".join(QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText) for key in keys)


class ActionRegistry:
    def __init__(self, window: QMainWindow) -> None:
        self._actions: dict[str, QAction] = {}
        self.recent_menu = QMenu(COMMANDS["recent"].text, window)
        for title, commands in MENUS.items():
            menu = window.menuBar().addMenu(title)
            for command in commands:
                if command is None:
                    menu.addSeparator()
                elif command.name == "recent":
                    menu.addMenu(self.recent_menu)
                else:
                    self._actions[command.name] = action = QAction(command.text, window)
                    action.setShortcuts([QKeySequence(key) for key in command.keys.split()])
                    action.setCheckable(command.checkable)
                    # Key repeat must not decide episodes that the reviewer has not seen.
                    action.setAutoRepeat(title in ("&Go", "&Measure", "&View"))
                    menu.addAction(action)

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def bind_handlers(self, owner: QObject, **handlers: Callable[[], object]) -> None:
        """The handlers are disconnected when `owner` is deleted."""
        for name, handler in handlers.items():
            self[name].triggered.connect(_Handler(owner, handler).run)

    def update_enabled(self, satisfied: Requirement) -> None:
        for name, action in self._actions.items():
            action.setEnabled(COMMANDS[name].requirements in satisfied)

    def create_button(
        self, name: str, text: str, *, wide: bool = False, primary: bool = False
    ) -> QToolButton:
        """The button takes no focus, since the command has a shortcut."""
        button = _ActionButton(self[name])
        button.setText(text)
        keys = format_shortcuts(name)
        button.setToolTip(COMMANDS[name].text + (f"  ({keys})" if keys else ""))
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.setProperty("role", "primary" if primary else "")
        if wide:
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        return button


class _Handler(QObject):
    def __init__(self, owner: QObject, handler: Callable[[], object]) -> None:
        super().__init__(owner)
        self._handler = handler

    def run(self) -> None:
        if is_alive(self):
            self._handler()


class _ActionButton(QToolButton):
    """Unlike `setDefaultAction`, keeps a text of its own."""

    def __init__(self, action: QAction) -> None:
        super().__init__()
        self.setEnabled(action.isEnabled())
        action.enabledChanged.connect(self.setEnabled)
        self.clicked.connect(action.trigger)
