"""The models in the workspace, and which one is in use. Only an explicit activation changes that."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from isoline.analysis.model.bundle import OUTDATED_NOTICE, Bundle, OutdatedBundle, load_bundle
from isoline.analysis.model.manifest import ComparisonRow
from isoline.common.atomic_write import write_atomically
from isoline.errors import IsolineError
from isoline.store_queries import open_store, query_store
from isoline.workspace import get_shared_store_url, get_workspace_directory
from isoline_resources import BUNDLED_MODEL

BUNDLED_NAME = "bundled"
_ACTIVATIONS_FILE_NAME = "activations.json"


@dataclass(frozen=True)
class ModelEntry:
    name: str
    directory: Path
    active: bool
    digest: str | None = None
    """None if the bundle cannot be read; `verdict` then says why."""
    created: datetime | None = None
    recommended: bool | None = None
    """None unless it is a retrained candidate."""
    verdict: str = ""
    comparison: tuple[ComparisonRow, ...] = ()
    notice: str = ""
    """Says which parts of the model this release cannot run, and what to do about it."""


def get_active_model_directory() -> Path:
    """The bundle directory that analyses use by default."""
    return _get_model_directory(_load_activations()[-1])


def load_model(model: str | Path | None = None) -> Bundle:
    """Returns the bundle with this listed name or in this directory, by default the active model's."""
    directory = find_model(model) if model and isinstance(model, str) else model
    return load_bundle(directory or get_active_model_directory())


def list_models() -> list[ModelEntry]:
    """The bundled model, then the workspace's by name."""
    active = _load_activations()[-1]
    stored_names = {
        path.name
        for path in get_workspace_directory("models").iterdir()
        if path.is_dir() and path.name[0] != "."
    }
    return [
        describe_model(_get_model_directory(name))
        for name in (BUNDLED_NAME, *sorted({*stored_names, active} - {BUNDLED_NAME}))
    ]


def describe_model(directory: Path) -> ModelEntry:
    entry = ModelEntry(
        BUNDLED_NAME if directory == BUNDLED_MODEL else directory.name,
        directory,
        directory == get_active_model_directory(),
    )
    try:
        bundle = load_bundle(directory)
    except IsolineError as error:
        return replace(entry, verdict=str(error))
    entry = replace(entry, digest=bundle.info.digest, verdict=bundle.info.validation["episodes"])
    if isinstance(bundle, OutdatedBundle):
        entry = replace(entry, verdict="", notice=OUTDATED_NOTICE)
    if (result := bundle.manifest.retraining) is None:
        return entry
    return replace(
        entry,
        created=result.created,
        recommended=result.recommended,
        verdict=result.verdict,
        comparison=result.comparison,
    )


def find_model(name_or_directory: str | Path) -> Path:
    """Returns the directory of the listed model with this name, or else the argument as a directory."""
    directories = {entry.name: entry.directory for entry in list_models()}
    if str(name_or_directory) in directories:
        return directories[str(name_or_directory)]
    if not Path(name_or_directory).is_dir():
        raise IsolineError(
            f"{name_or_directory} is neither a folder nor one of the models: {', '.join(directories)}."
        )
    return Path(name_or_directory)


def activate_model(name_or_directory: str | Path) -> str:
    """Verifies and activates the bundle, copying an external one into the workspace. Returns its name."""
    bundle = load_bundle(find_model(name_or_directory))
    bundle.verify()
    matches = [entry for entry in list_models() if entry.directory.resolve() == bundle.directory]
    if matches:
        name = matches[0].name
    elif not _get_model_directory(name := f"added-{bundle.info.digest[:8]}").exists():
        with create_model_directory(name) as directory:
            shutil.copytree(bundle.directory, directory, dirs_exist_ok=True)
    if get_shared_store_url() and name != BUNDLED_NAME and not name.endswith(bundle.info.digest[:8]):
        # Another workstation may have a different model of the same name.
        name = f"{name}-{bundle.info.digest[:8]}"
    if name != _load_activations()[-1]:
        _save_activations([*_load_activations(), name], bundle.directory)
    return name


def roll_back_activation() -> str:
    """Reactivates the model that was in use before the last activation, and returns its name."""
    earlier = _load_activations()[:-1]
    if not earlier:
        raise IsolineError("The bundled model is in use, and there is no activation to roll back.")
    while earlier[-1] != BUNDLED_NAME and not _get_model_directory(earlier[-1]).is_dir():
        earlier.pop()
    _save_activations(earlier)
    return earlier[-1]


def find_activated_directory(workspace_directory: Path) -> Path | None:
    """The active model of that workspace's embedded store; None for the bundled one."""
    name = _read_activations(workspace_directory / "models" / _ACTIVATIONS_FILE_NAME)[-1]
    return None if name == BUNDLED_NAME else workspace_directory / "models" / name


@contextmanager
def create_model_directory(name: str) -> Iterator[Path]:
    """Yields an empty directory, which is listed under `name` only if the block ends without an error."""
    with TemporaryDirectory(prefix=".unfinished-", dir=get_workspace_directory("models")) as parent:
        directory = Path(parent, name)
        directory.mkdir()
        yield directory
        directory.rename(_get_model_directory(name))


def _get_model_directory(name: str) -> Path:
    if name == BUNDLED_NAME:
        return BUNDLED_MODEL
    directory = get_workspace_directory("models") / Path(name).name
    if get_shared_store_url() and not directory.exists():
        _download_model(name, directory)
    return directory


def _download_model(name: str, directory: Path) -> None:
    if files := query_store("SELECT name, content FROM model_files WHERE model = ?", name):
        with TemporaryDirectory(prefix=".unfinished-", dir=directory.parent) as parent:
            (staging_directory := Path(parent, "model")).mkdir()
            for file_name, content in files:
                (staging_directory / Path(file_name).name).write_bytes(content)
            # Another process may have downloaded it in the meantime.
            with suppress(OSError):
                staging_directory.rename(directory)


def _get_activations_path() -> Path:
    return get_workspace_directory("models") / _ACTIVATIONS_FILE_NAME


def _load_activations() -> list[str]:
    """The stack of activated model names, oldest first. The bundled model is always the first."""
    if get_shared_store_url():
        rows = query_store("SELECT model FROM model_activations ORDER BY position")
        return [BUNDLED_NAME, *(name for (name,) in rows)]
    return _read_activations(_get_activations_path())


def _read_activations(path: Path) -> list[str]:
    if not path.exists():
        return [BUNDLED_NAME]
    try:
        return [BUNDLED_NAME, *json.loads(path.read_text(encoding="utf-8"))["activated"]]
    except (ValueError, KeyError, TypeError) as error:
        raise IsolineError(f"{path} is damaged. Delete it to return to the bundled model.") from error


def _save_activations(names: list[str], new_directory: Path = BUNDLED_MODEL) -> None:
    """`new_directory` holds the last of `names`, if that is a new activation."""
    store, detail = open_store(), f"now {names[-1]}"
    if get_shared_store_url():
        directories = {} if new_directory == BUNDLED_MODEL else {names[-1]: new_directory}
        store.models.save_activations(names[1:], directories, detail)
        return
    store.audit.record("model", detail=detail)
    with write_atomically(_get_activations_path()) as temporary_path:
        temporary_path.write_text(json.dumps({"activated": names[1:]}) + "\n", encoding="utf-8")
