"""Keeps a study's blind members from the commands that run below the layer that knows about reviewers."""

REVEALING_COMMANDS = ("analyze", "explain", "audit")


def check_command_access(command_name: str | None) -> None:
    """The plain query comes first, since importing the store would slow down everyone who has no study."""
    if command_name not in REVEALING_COMMANDS:
        return
    from isoline.store_queries import open_store, query_store

    if query_store("SELECT id FROM studies WHERE id NOT IN (SELECT study_id FROM study_closures)"):
        open_store().studies.check_access(f"`isoline {command_name}`")
