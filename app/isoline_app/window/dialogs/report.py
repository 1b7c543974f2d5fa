"""Write the conclusion, sign the report or an amendment, and save any version as a PDF."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QWidget,
)

from isoline.analysis.results import Analysis
from isoline.common.formatting import format_clock_time, format_count
from isoline.errors import IsolineError
from isoline.recordings.recording import Recording
from isoline.review.exchange.record_systems.report_files import save_signed_report
from isoline.review.holter.referral import Referral, save_referral
from isoline.review.report_content import (
    ReportContent,
    build_report_content,
    save_conclusion,
    save_omitted_strips,
)
from isoline.review.session import ReviewSession
from isoline.review.signing import list_signing_obstacles, sign_report
from isoline.review.strip_plan import plan_strips
from isoline.review.study.settled_report import save_label_choice
from isoline_app.report.pdf import render_report, write_report
from isoline_app.report.sections import format_patient, format_timestamp, format_version
from isoline_app.window.dialogs.signed_report import create_report_file_dialog
from isoline_app.window.dialogs.store_dialog import JobDialog
from isoline_app.window.views.report_preview import ReportPreview
from isoline_app.window.widgets import make_button, make_column, make_label, make_row

REFERRAL_LABELS = {
    "institution": "&Institution",
    "referrer": "&Referrer",
    "order_number": "&Order number",
    "indication": "I&ndication",
    "medication": "&Medication",
}


class ReportDialog(JobDialog):
    """Ctrl+Enter signs, Ctrl+S saves a file. What was typed or chosen is kept on closing."""

    signed = Signal()
    saved = Signal(Path)

    def __init__(
        self, session: ReviewSession, recording: Recording, analysis: Analysis, parent: QWidget | None = None
    ) -> None:
        super().__init__("Report", (1280, 680), parent)
        session.visibility.check_report_access()
        self._session, self._recording, self._analysis = session, recording, analysis
        self._content = content = build_report_content(session.store, recording, analysis, session.reviewer)
        self._can_discard_text = self._has_chosen_strips = False
        self.conclusion = QPlainTextEdit(content.conclusion or content.summary)
        self.conclusion.setTabChangesFocus(True)
        self.conclusion.setAccessibleName("Conclusion")
        self.conclusion.moveCursor(QTextCursor.MoveOperation.End)
        self.settled = QCheckBox("List the readers’ settled episodes instead of my own")
        self.settled.setChecked(content.is_settled)
        reviewers = set(session.store.reviewers.list_for_recording(session.recording.id))
        self.settled.setHidden(not content.is_settled and reviewers <= {session.reviewer})
        self.settled.toggled.connect(self._choose_labels)
        self.must_reopen = False
        self.reason = QLineEdit(placeholderText="Reason for the amendment")
        self.reason.setAccessibleName("Reason for the amendment")
        self.versions = QComboBox()
        self.versions.setAccessibleName("Version to save")
        self.versions.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.cautions = make_label(role="warning")
        self.sign_button = make_button("", self.sign)
        self.save_button = make_button("Save…", self._choose_file)
        shortcuts = {"Ctrl+Return": self.sign, "Ctrl+Enter": self.sign, "Ctrl+S": self._choose_file}
        for keys, handler in shortcuts.items():
            QShortcut(QKeySequence(keys), self).activated.connect(handler)
        self.referral_fields = {name: QLineEdit(getattr(content.referral, name)) for name in REFERRAL_LABELS}
        self.strips = _make_strip_list(content)
        self.preview = ReportPreview(self._get_edited_content)
        form = QFormLayout()
        form.setVerticalSpacing(3)
        for name, field in self.referral_fields.items():
            form.addRow(REFERRAL_LABELS[name], field)
            field.textEdited.connect(self.preview.schedule_update)
        self.conclusion.textChanged.connect(self.preview.schedule_update)
        self.strips.itemChanged.connect(self._on_strip_toggled)
        signing_note = (
            f"Signing as {session.reviewer} freezes this version; a later change needs an amendment. "
            "Ctrl+Enter signs."
        )
        controls = make_column(
            make_label(", ".join(filter(None, format_patient(content))), "title"),
            self.cautions,
            self.settled,
            form,
            make_label("CONCLUSION", "heading"),
            self.conclusion,
            make_label("STRIPS", "heading"),
            self.strips,
            self.reason,
            make_label(signing_note, "muted"),
            self.message,
            make_row(self.versions, self.save_button, None, self.sign_button, self.close_button),
        )
        self.lay_out(make_row(controls, self.preview, spacing=12))
        self.preview.render_pages()
        self._show_state()
        self.conclusion.setFocus()

    def sign(self) -> None:
        text, reason = self.conclusion.toPlainText(), self.reason.text()
        sign = partial(sign_report, self._session, self._recording, self._analysis, text, reason)
        if self._try_saving_choices():
            self.run_job("Signing…", partial(sign, render_pdf=render_report), self._on_signed)

    def _choose_labels(self, settled: bool) -> None:
        """The summary, the strips and the cautions all depend on the episodes, so the dialog is reopened."""
        session = self._session
        save = partial(
            save_label_choice, session.store, session.recording.id, session.reviewer, settled=settled
        )
        self.run_job("Saving…", save, lambda _: self._reopen())

    def _reopen(self) -> None:
        self.must_reopen = True
        self.reject()

    def _get_edited_content(self) -> ReportContent:
        items = (self.strips.item(index) for index in range(self.strips.count()))
        return replace(
            self._content,
            conclusion=self.conclusion.toPlainText().strip(),
            referral=Referral(**{name: field.text().strip() for name, field in self.referral_fields.items()}),
            omitted_strip_keys=frozenset(
                item.data(Qt.ItemDataRole.UserRole)
                for item in items
                if item.checkState() != Qt.CheckState.Checked
            ),
        )

    def _try_saving_choices(self) -> bool:
        """Saves the referral and the choice of strips, if they have changed."""
        session, edited = self._session, self._get_edited_content()
        try:
            if edited.referral != self._content.referral:
                save_referral(session.store, session.recording.id, edited.referral, session.reviewer)
            if self._has_chosen_strips:
                save_omitted_strips(session, edited.omitted_strip_keys)
        except IsolineError as error:
            self.show_error(error)
            return False
        self._content = replace(self._content, referral=edited.referral)
        return True

    def _on_strip_toggled(self) -> None:
        self._has_chosen_strips = True
        self.preview.schedule_update()

    def update_buttons(self) -> None:
        self.conclusion.setReadOnly(self.is_busy)

    def save_to(self, path: Path) -> None:
        """Saves the chosen version exactly as signed, or the present state as a draft."""
        store, version, text = self._session.store, self.versions.currentData(), self.conclusion.toPlainText()

        def save() -> None:
            if version:
                report = self._content.earlier_versions[version - 1]
                save_signed_report(store, self._session.recording, report, path)
            else:
                content = build_report_content(store, self._recording, self._analysis, self._session.reviewer)
                write_report(replace(content, conclusion=text.strip()), path)

        if self._try_saving_choices():
            self.run_job("Saving…", save, lambda _: self._on_saved(path))

    def reject(self) -> None:
        if self.is_busy:
            return
        if not self._can_discard_text and not self._try_saving_choices():
            self._can_discard_text = True
            return
        if self.conclusion.document().isModified() and not self._can_discard_text:
            try:
                save_conclusion(self._session, self.conclusion.toPlainText(), self._content.summary)
            except IsolineError as error:
                self._can_discard_text = True
                self.show_error(IsolineError(f"{error} Copy the conclusion: closing again discards it."))
                return
        super().reject()

    def _choose_file(self) -> None:
        file_dialog = create_report_file_dialog(self, self._recording.path.stem, self.versions.currentData())
        file_dialog.fileSelected.connect(lambda path: self.save_to(Path(path)))
        file_dialog.open()

    def _on_signed(self, _: object) -> None:
        versions = self._session.store.reports.list_versions(self._session.recording.id)
        self._content = replace(self._content, earlier_versions=tuple(versions))
        self.conclusion.document().setModified(False)
        self.reason.clear()
        self._show_state()
        self.show_message("Signed, and kept in the workspace. Ctrl+S saves a copy.")
        self.save_button.setFocus()
        self.signed.emit()

    def _on_saved(self, path: Path) -> None:
        self.show_message(f"Saved {path}")
        self.saved.emit(path)

    def _show_state(self) -> None:
        content, signed = self._content, self._content.earlier_versions
        self.sign_button.setText("Sign amendment" if signed else "Sign")
        self.reason.setVisible(bool(signed))
        self.versions.clear()
        self.versions.addItem("Draft, as it is now", 0)
        for report in reversed(signed):
            self.versions.addItem(
                f"{format_version(report.version)}, {format_timestamp(report.signed_at)}", report.version
            )
        self.versions.setCurrentIndex(1 if signed and not signed[-1].outdated else 0)
        cautions = list_signing_obstacles(content)
        if content.unreviewed_count:
            cautions.append(
                "Not reviewed, and marked so in the report: "
                f"{format_count(content.unreviewed_count, 'episode')}."
            )
        if not content.patient_confirmed and not content.recording.simulated:
            cautions.append("The patient’s details come from the file and have not been confirmed.")
        if signed and signed[-1].outdated:
            cautions.append(
                "The review or its measurements have changed since signing. Check that the conclusion holds."
            )
        self.cautions.setText("\n".join(cautions))
        self.cautions.setVisible(bool(cautions))


def _make_strip_list(content: ReportContent) -> QListWidget:
    strip_list = QListWidget()
    strip_list.setAccessibleName("Strips to print")
    strip_list.setMaximumHeight(120)
    for strip in plan_strips(content):
        time_text = format_clock_time(content.recording.clock_start, strip.time_s, seconds=False)
        item = QListWidgetItem(f"{time_text}  {strip.caption}", strip_list)
        item.setData(Qt.ItemDataRole.UserRole, strip.key)
        item.setCheckState(
            Qt.CheckState.Unchecked if strip.key in content.omitted_strip_keys else Qt.CheckState.Checked
        )
    return strip_list
