"""Studies, what each reviewer has been shown, settings in the history, and the key to exported reviewers."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def _create_key_column(name: str, table_name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), sa.ForeignKey(f"{table_name}.id"), primary_key=True)


def upgrade() -> None:
    op.add_column("decisions", sa.Column("settings_change", sa.JSON(none_as_null=True)))
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("uid", sa.Text(), nullable=False, unique=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("tolerance_s", sa.Float(), nullable=False),
        sa.Column("adjudicator_sees_model", sa.Boolean(), nullable=False),
        sa.Column("adjudicator_sees_names", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "study_closures",
        _create_key_column("study_id", "studies"),
        sa.Column("closed_at", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "study_members",
        _create_key_column("study_id", "studies"),
        _create_key_column("reviewer_id", "reviewers"),
        sa.Column("role", sa.Text(), nullable=False),
    )
    op.create_table(
        "study_assignments",
        _create_key_column("recording_id", "recordings"),
        _create_key_column("study_id", "studies"),
        _create_key_column("reviewer_id", "reviewers"),
    )
    op.create_table(
        "exposures",
        _create_key_column("recording_id", "recordings"),
        _create_key_column("reviewer_id", "reviewers"),
        sa.Column("subject", sa.Text(), primary_key=True),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
    )
    # Whoever decided outside blind mode had the model's output on screen.
    op.execute(
        "INSERT INTO exposures SELECT recording_id, reviewer_id, 'model', min(made_at) FROM decisions "
        "WHERE NOT blind AND action != 'import' GROUP BY recording_id, reviewer_id"
    )
    op.create_table(
        "export_keys",
        sa.Column("export", sa.Text(), primary_key=True),
        sa.Column("pseudonym", sa.Text(), primary_key=True),
        sa.Column("reviewer_id", sa.Integer(), sa.ForeignKey("reviewers.id"), nullable=False),
        sa.Column("made_at", sa.DateTime(), nullable=False),
    )
