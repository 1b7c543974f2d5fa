"""The store's tables. A change here needs a migration in `migrations/versions` and a new REVISION.

Erasure and merging follow the foreign keys, so a table about a recording needs one that leads to it. Two keys
of `info` guide a merge: a column's `cursor_of` names the table whose last id it holds, and a table that
`is_local` is not copied.
"""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Date,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

REVISION = "0005"

metadata = MetaData()


class UtcDateTime(TypeDecorator[datetime]):
    """Stored in UTC, and returned in the local time zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC).astimezone()


def _create_id_column() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _create_foreign_key_column(name: str) -> Column[int]:
    return Column(f"{name}_id", ForeignKey(f"{name}s.id"), nullable=False, index=name != "reviewer")


patients = Table(
    "patients",
    metadata,
    _create_id_column(),
    Column("pseudonym", Text, nullable=False, unique=True),
    Column("number", Text),
    Column("name", Text),
    Column("birth_date", Date),
    Column("sex", Text),
)

reviewers = Table(
    "reviewers",
    metadata,
    _create_id_column(),
    Column("name", Text, nullable=False),
    Column("folded_name", Text, nullable=False, unique=True),
    Column("blind", Boolean, nullable=False),
    Column("chosen_at", UtcDateTime),
)

recordings = Table(
    "recordings",
    metadata,
    _create_id_column(),
    _create_foreign_key_column("patient"),
    Column("patient_confirmed", Boolean, nullable=False),
    Column("fingerprint", Text, nullable=False, index=True),
    Column("path", JSON, nullable=False),
    Column("start", Text),
    Column("duration_s", Float, nullable=False),
    Column("gaps_s", JSON, nullable=False),
    Column("lead_names", JSON, nullable=False),
    Column("simulated", Boolean, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("read_options", Text, nullable=False),
    Column("listed", Boolean, nullable=False),
    Column("problem", Text),
    Column("opened_at", UtcDateTime, nullable=False),
    # The two JSON columns are NULL in a row of release 0.1.0 until its file is next opened.
    Column("accepted_headers", JSON(none_as_null=True)),
    Column("signal_content", JSON(none_as_null=True)),
    Column("signal_version", Integer, nullable=False, server_default="0"),
    Column("signal_note", Text),
    Column("order_number", Text),
)

# One row for each length at which a recording was opened. `recordings.fingerprint` stays the first.
fingerprints = Table(
    "fingerprints",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    Column("recording_id", ForeignKey("recordings.id"), primary_key=True),
    Column("duration_s", Float, nullable=False),
)

# `options` is the text of `ReadOptions.to_json`.
saved_read_options = Table(
    "saved_read_options",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    Column("options", Text, nullable=False),
)

analyses = Table(
    "analyses",
    metadata,
    _create_id_column(),
    _create_foreign_key_column("recording"),
    Column("made_at", UtcDateTime, nullable=False),
    Column("model_name", Text, nullable=False),
    Column("model_digest", Text, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("episode_count", Integer, nullable=False),
    Column("episodes", JSON, nullable=False),
    Column("readable_s", JSON, nullable=False),
)

decisions = Table(
    "decisions",
    metadata,
    _create_id_column(),
    _create_foreign_key_column("recording"),
    _create_foreign_key_column("reviewer"),
    Column("step", Integer, nullable=False),
    Column("made_at", UtcDateTime, nullable=False),
    Column("action", Text, nullable=False),
    Column("blind", Boolean, nullable=False),
    Column("model", Text, nullable=False),
    Column("removed", Boolean, nullable=False),
    Column("key", Text, nullable=False),
    Column("onset_s", Float, nullable=False),
    Column("extremum_s", Float, nullable=False),
    Column("offset_s", Float, nullable=False),
    Column("kind", Text, nullable=False),
    Column("leads", JSON, nullable=False),
    Column("peak_uv", Float),
    Column("probability", Float),
    Column("heart_rate_bpm", Float),
    Column("meets_1x1x1", Boolean, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("reason", Text),
    Column("comment", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("replaces", JSON, nullable=False),
    Column("own_extremum", Boolean, nullable=False),
    Column("adjudicates", Boolean, nullable=False),
    # NULL except in a row that changes the measurement points or the reference beat.
    Column("settings_change", JSON(none_as_null=True)),
)

# Counts for the worklist, so that listing it replays no history.
progress = Table(
    "progress",
    metadata,
    Column("recording_id", ForeignKey("recordings.id"), primary_key=True),
    Column("reviewer_id", ForeignKey("reviewers.id"), primary_key=True),
    Column("decided_count", Integer, nullable=False),
    Column("episode_count", Integer, nullable=False),
)

entries = Table(
    "entries",
    metadata,
    _create_id_column(),
    _create_foreign_key_column("recording"),
    _create_foreign_key_column("reviewer"),
    Column("made_at", UtcDateTime, nullable=False),
    Column("topic", Text, nullable=False),
    Column("payload", JSON),
)

reports = Table(
    "reports",
    metadata,
    _create_id_column(),
    _create_foreign_key_column("recording"),
    _create_foreign_key_column("reviewer"),
    Column("version", Integer, nullable=False),
    Column("signed_at", UtcDateTime, nullable=False),
    Column("amendment_reason", Text, nullable=False),
    Column("content", JSON, nullable=False),
    Column("pdf_sha256", Text, nullable=False),
    Column("last_decision_id", Integer, nullable=False, info={"cursor_of": "decisions"}),
    Column("last_entry_id", Integer, nullable=False, info={"cursor_of": "entries"}),
    Column("settings", JSON, nullable=False),
    Column("read_options", Text, nullable=False),
    Column("signal_version", Integer, nullable=False, server_default="0"),
    Column("account", Text),
    Index("ix_reports_version", "recording_id", "version", unique=True),
)

# It has no foreign key, so that it outlives an erasure. `uid` identifies an event across stores.
audit_events = Table(
    "audit_events",
    metadata,
    _create_id_column(),
    Column("uid", Text, nullable=False, unique=True),
    Column("made_at", UtcDateTime, nullable=False),
    Column("account", Text, nullable=False),
    Column("reviewer", Text, nullable=False),
    Column("action", Text, nullable=False, index=True),
    Column("recording", Text, nullable=False),
    Column("detail", Text, nullable=False),
)

reviewer_accounts = Table(
    "reviewer_accounts",
    metadata,
    Column("reviewer_id", ForeignKey("reviewers.id"), primary_key=True),
    Column("account", Text, primary_key=True),
)

# A row never changes: it is the protocol, and a merge recognises it by its content.
studies = Table(
    "studies",
    metadata,
    _create_id_column(),
    Column("uid", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("tolerance_s", Float, nullable=False),
    Column("adjudicator_sees_model", Boolean, nullable=False),
    Column("adjudicator_sees_names", Boolean, nullable=False),
)

study_closures = Table(
    "study_closures",
    metadata,
    Column("study_id", ForeignKey("studies.id"), primary_key=True),
    Column("closed_at", UtcDateTime, nullable=False),
)

study_members = Table(
    "study_members",
    metadata,
    Column("study_id", ForeignKey("studies.id"), primary_key=True),
    Column("reviewer_id", ForeignKey("reviewers.id"), primary_key=True),
    Column("role", Text, nullable=False),
)

study_assignments = Table(
    "study_assignments",
    metadata,
    Column("recording_id", ForeignKey("recordings.id"), primary_key=True),
    Column("study_id", ForeignKey("studies.id"), primary_key=True),
    Column("reviewer_id", ForeignKey("reviewers.id"), primary_key=True),
)

# When a reviewer was first shown the model's output, or other reviewers' marks, on a recording.
exposures = Table(
    "exposures",
    metadata,
    Column("recording_id", ForeignKey("recordings.id"), primary_key=True),
    Column("reviewer_id", ForeignKey("reviewers.id"), primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("seen_at", UtcDateTime, nullable=False),
)

# Who `reviewer1` and so on are. `export` is the identifier in an export's manifest.
export_keys = Table(
    "export_keys",
    metadata,
    Column("export", Text, primary_key=True),
    Column("pseudonym", Text, primary_key=True),
    Column("reviewer_id", ForeignKey("reviewers.id"), nullable=False),
    Column("made_at", UtcDateTime, nullable=False),
)

# The current reviewer of each workstation.
workstations = Table(
    "workstations",
    metadata,
    Column("key", Text, primary_key=True),
    Column("reviewer_id", ForeignKey("reviewers.id"), nullable=False),
    info={"is_local": True},
)

# The next four are empty in an embedded store, which keeps its PDFs and models in files.
open_recordings = Table(
    "open_recordings",
    metadata,
    Column("window_key", Text, primary_key=True),
    Column("recording_id", ForeignKey("recordings.id"), nullable=False),
    Column("reviewer", Text, nullable=False),
    Column("seen_at", UtcDateTime, nullable=False),
    info={"is_local": True},
)

report_pdfs = Table(
    "report_pdfs",
    metadata,
    Column("report_id", ForeignKey("reports.id"), primary_key=True),
    Column("pdf", LargeBinary, nullable=False),
    info={"is_local": True},
)

model_files = Table(
    "model_files",
    metadata,
    Column("model", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
    info={"is_local": True},
)

model_activations = Table(
    "model_activations",
    metadata,
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("model", Text, nullable=False),
    info={"is_local": True},
)
