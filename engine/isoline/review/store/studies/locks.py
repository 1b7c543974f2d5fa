"""The blinding that the open studies impose on a reviewer."""

from sqlalchemy import Connection, select

from isoline.review.store.reviewers import is_blind_reviewer, select_reviewer_id
from isoline.review.store.schema import recordings, studies, study_assignments, study_closures, study_members
from isoline.review.visibility import Role, StudyLock, Visibility


def load_locks(connection: Connection, reviewer: str, only_id: int | None = None) -> dict[int, StudyLock]:
    """By recording id. A lock covers all of a patient's recordings, since reports compare them."""
    assigned = recordings.alias()
    query = (
        select(
            recordings.c.id,
            studies.c.name,
            study_members.c.role,
            studies.c.adjudicator_sees_model,
            studies.c.adjudicator_sees_names,
        )
        .select_from(study_members.join(studies).join(study_assignments))
        .join(assigned, assigned.c.id == study_assignments.c.recording_id)
        .join(recordings, recordings.c.patient_id == assigned.c.patient_id)
        .where(
            study_members.c.reviewer_id == select_reviewer_id(reviewer),
            studies.c.id.not_in(select(study_closures.c.study_id)),
        )
        .distinct()
    )
    if only_id is not None:
        query = query.where(recordings.c.id == only_id)
    locks = [
        (
            recording_id,
            StudyLock(name, Role.READER)
            if role == Role.READER
            else StudyLock(name, Role.ADJUDICATOR, not sees_model, not sees_names),
        )
        for recording_id, name, role, sees_model, sees_names in connection.execute(query)
    ]
    return dict(sorted(locks, key=lambda item: item[1].strictness))


def load_visibility(connection: Connection, reviewer: str, recording_id: int | None = None) -> Visibility:
    """Without `recording_id`, the strictest over all recordings."""
    locks = load_locks(connection, reviewer, recording_id).values()
    lock = max(locks, key=lambda lock: lock.strictness, default=None)
    return Visibility(is_blind_reviewer(connection, reviewer), lock)
