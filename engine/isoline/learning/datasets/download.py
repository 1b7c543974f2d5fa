"""Downloads the public data sets into the layout that training reads, with resumption and verification."""

import re
import shutil
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from threading import Event
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import Request, urlopen

from isoline import __version__
from isoline.common.atomic_write import write_atomically
from isoline.common.formatting import format_duration
from isoline.common.hashing import hash_file
from isoline.errors import CancelledError, IsolineError
from isoline.learning.datasets.catalog import DATA_SETS, Database, PatientTable

CHECKSUMS_FILE = "SHA256SUMS.txt"
# No path component may be empty or start with a dot, which prevents path traversal.
CHECKSUM_LINE = re.compile(r"([0-9a-f]{64}) +\*?((?:\w[\w.-]*/)*\w[\w.-]*)", re.ASCII)
REPLACED_DIRECTORY = ".replaced"
CONNECTION_COUNT = 4
MAX_ATTEMPTS = 4
"""Consecutive attempts without progress."""
MAX_RETRY_AFTER_S = 600.0
RETRY_DELAY_S = 1.0
TIMEOUT_S = 60
BLOCK_BYTES = 1 << 16
LUDB_GAIN = re.compile(rb"^(\S+\.dat +\d+ +)[\d.]+", re.MULTILINE)

Progress = Callable[[int, int], None]
"""(completed file count, total file count)."""


def fetch_data_set(
    name: str, data_directory: Path, mirror: str | None = None, progress: Progress | None = None
) -> Path:
    """Downloads into `data_directory`/`name`. Files that match their checksum are not downloaded again."""
    if name not in DATA_SETS:
        raise IsolineError(f"There is no data set {name!r}. Choose from: {', '.join(DATA_SETS)}.")
    data_set, directory = DATA_SETS[name], data_directory / name
    url = f"{(mirror or data_set.site).rstrip('/')}/{data_set.path}"
    if urlsplit(url).scheme not in ("http", "https"):
        raise IsolineError(f"{mirror}: a mirror's address starts with https:// or http://.")
    progress = progress or (lambda _done, _total: None)
    try:
        if isinstance(data_set, Database):
            _fetch_database(data_set, url, directory, progress)
        else:
            _fetch_table(data_set, url, directory)
            progress(1, 1)
    except OSError as error:
        raise IsolineError(f"{error.filename or directory}: cannot be written ({error.strerror}).") from error
    return directory


def _fetch_database(database: Database, url: str, directory: Path, progress: Progress) -> None:
    stop_event = Event()
    _download(f"{url}/{CHECKSUMS_FILE}", directory / CHECKSUMS_FILE, None, stop_event)
    try:
        lines = (directory / CHECKSUMS_FILE).read_text(encoding="utf-8").splitlines()
    except UnicodeDecodeError as error:
        raise IsolineError(f"{url}/{CHECKSUMS_FILE}: is not UTF-8 text.") from error
    matches = filter(None, (CHECKSUM_LINE.fullmatch(line.strip()) for line in lines))
    checksums = {match[2]: match[1] for match in matches if re.fullmatch(database.file_pattern, match[2])}
    if not checksums:
        raise IsolineError(f"{url}/{CHECKSUMS_FILE}: lists none of the files of the {database.title}.")
    # LUDB's original files go in a hidden directory, and corrected copies in the other databases' layout.
    is_ludb = database is DATA_SETS["ludb"]
    target = directory / ".published" if is_ludb else directory

    def fetch_file(name: str) -> None:
        if not _has_checksum(target / name, checksums[name]):
            _download(f"{url}/{quote(name)}", target / name, checksums[name], stop_event)
        if is_ludb:
            _copy_corrected_ludb_file(target / name, directory)

    # Records are discovered by their headers, so headers are downloaded after the files that they refer to.
    headers = [name for name in checksums if name.endswith(".hea") or name == "RECORDS"]
    completed_count = 0
    with ThreadPoolExecutor(CONNECTION_COUNT) as pool:
        try:
            for names in (sorted(checksums.keys() - headers), headers):
                for _ in pool.map(fetch_file, names):
                    completed_count += 1
                    progress(completed_count, len(checksums))
        finally:
            stop_event.set()
            pool.shutdown(cancel_futures=True)


def _copy_corrected_ludb_file(original_path: Path, directory: Path) -> None:
    """LUDB's headers scale every lead to 1 mV peak to peak, although the sample values are microvolts."""
    content = original_path.read_bytes()
    if original_path.suffix == ".hea":
        content = LUDB_GAIN.sub(rb"\g<1>1000", content)
    elif original_path.name == "RECORDS":
        content = content.replace(b"data/", b"")
    with write_atomically(directory / original_path.name) as temporary_path:
        temporary_path.write_bytes(content)
        _set_aside_other_content(directory / original_path.name, temporary_path)


def _fetch_table(table: PatientTable, url: str, directory: Path) -> None:
    import pandas as pd

    original_path = directory / ".published" / Path(table.path).name
    if not original_path.exists():
        _download(url, original_path, None, Event())
    try:
        frame = _read_r_table(original_path) if original_path.suffix == ".rda" else pd.read_csv(original_path)
        counts = len(frame), int((frame[table.outcome_column].astype(float) > 0).sum())
    except (ValueError, LookupError, NotImplementedError, EOFError):
        counts = None
    if counts != (table.patient_count, table.death_count):
        shutil.rmtree(original_path.parent)
        raise IsolineError(
            f"{url}: is not the table of {table.patient_count:,} patients and {table.death_count:,} deaths."
        )
    with write_atomically(directory / table.file_name) as temporary_path:
        frame.to_csv(temporary_path, index=False, float_format="%.15g")
        _set_aside_other_content(directory / table.file_name, temporary_path)


def _set_aside_other_content(path: Path, new_path: Path) -> None:
    """A file that differs from the published one may be damaged, but it may also be the user's own."""
    if path.is_file() and (digest := hash_file(path)) != hash_file(new_path):
        (path.parent / REPLACED_DIRECTORY).mkdir(exist_ok=True)
        path.replace(path.parent / REPLACED_DIRECTORY / f"{path.name}.{digest[:8]}")


def _read_r_table(path: Path) -> Any:
    try:
        import rdata
    except ImportError:
        raise IsolineError(
            'This table is an R file. In a copy of the source, run: pip install ".[train]"'
        ) from None
    with warnings.catch_warnings():
        # rdata warns of the R classes of column labels, which are not used.
        warnings.simplefilter("ignore")
        return rdata.read_rda(path)[path.stem]


def _has_checksum(path: Path, checksum: str) -> bool:
    return path.is_file() and hash_file(path) == checksum


def _download(url: str, path: Path, checksum: str | None, stop_event: Event) -> None:
    """Resumes a partial file only if `checksum` is given. Only a complete file is renamed to `path`."""
    partial_path = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    failure_count, max_bytes, delay_s = 0, _get_size(partial_path), 0.0
    while failure_count < MAX_ATTEMPTS:
        if stop_event.wait(max(delay_s, failure_count * RETRY_DELAY_S)):
            raise CancelledError
        failure_count, delay_s = failure_count + 1, 0.0
        if checksum is None:
            partial_path.unlink(missing_ok=True)
        try:
            _append_response(url, partial_path, stop_event)
        except HTTPError as error:
            cause = f"HTTP {error.code} {error.reason}"
            if error.code < HTTPStatus.INTERNAL_SERVER_ERROR and error.code != HTTPStatus.TOO_MANY_REQUESTS:
                break
            delay_s = _parse_retry_after_s(error.headers.get("Retry-After", ""))
            if delay_s > MAX_RETRY_AFTER_S:
                cause += f"; the server asks to wait {format_duration(delay_s)}"
                break
        except (OSError, HTTPException) as error:
            cause = str(getattr(error, "reason", error))
            # Only a new maximum is progress: a server may ignore the range and send the same bytes again.
            if checksum is not None and _get_size(partial_path) > max_bytes:
                failure_count, max_bytes = 0, _get_size(partial_path)
        else:
            if checksum is None or _has_checksum(partial_path, checksum):
                _set_aside_other_content(path, partial_path)
                partial_path.replace(path)
                return
            cause = "its checksum does not match"
            partial_path.unlink()
    raise IsolineError(f"{url}: could not be fetched ({cause}). Run the command again to resume.")


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _parse_retry_after_s(text: str) -> float:
    """The header holds seconds or an HTTP date. Any other value gives 0."""
    if text.strip().isdecimal():
        return float(text)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).replace(tzinfo=UTC).timestamp() - time.time()
    return 0.0


def _append_response(url: str, partial_path: Path, stop_event: Event) -> None:
    existing_bytes = _get_size(partial_path)
    headers = {"User-Agent": f"Isoline/{__version__}"} | (
        {"Range": f"bytes={existing_bytes}-"} if existing_bytes else {}
    )
    try:
        response = urlopen(Request(url, headers=headers), timeout=TIMEOUT_S)
    except HTTPError as error:
        error.close()
        if existing_bytes and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        raise
    with response, partial_path.open("ab" if response.status == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
        while block := response.read(BLOCK_BYTES):
            if stop_event.is_set():
                raise CancelledError
            file.write(block)
        if response.length:
            raise IncompleteRead(b"", response.length)
