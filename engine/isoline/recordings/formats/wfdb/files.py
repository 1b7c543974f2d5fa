"""Locates the files of a WFDB record: next to its header, or in a .wfdb archive."""

import io
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isoline.common.file_reading import FileFormatError, read_bytes

ZIP_MAGIC = b"PK\x03\x04"
ZIP_LOCAL_HEADER = struct.Struct("<26xHH")


@dataclass(frozen=True)
class Extent:
    """A whole file, or one member of an archive. `open` and `file_size` are wfdb's archive interface."""

    path: Path
    offset: int
    size: int

    def read(self, offset: int, count: int) -> bytes:
        return read_bytes(self.path, self.offset + offset, max(0, min(count, self.size - offset)))

    def open(self, _file_name: str = "") -> "ExtentStream":
        return ExtentStream(self)

    def file_size(self, _file_name: str) -> int:
        return self.size


class ExtentStream(io.RawIOBase):
    def __init__(self, extent: Extent) -> None:
        self._extent, self._position = extent, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._extent.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._extent.read(self._position, len(buffer))
        if data and len(data) == len(buffer) - 1:
            data += b"\0"  # Format 310 needs whole 4-byte groups, and a truncated file may end after 3.
        memoryview(buffer)[: len(data)] = data
        self._position += len(data)
        return len(data)


class RecordDirectory:
    def __init__(self, header_path: Path) -> None:
        self._directory = header_path.parent
        self.header = Extent(header_path, 0, header_path.stat().st_size)

    def find(self, name: str) -> Extent:
        """A header may only name files in its own directory or below it."""
        if "\0" in name or Path(name).anchor or ".." in Path(name).parts:
            raise FileFormatError(f"names a file outside its own folder, {name!r}")
        path = self._directory / name
        if not path.is_file():
            # Copying through another file system may have changed the letter case.
            siblings = self._directory.iterdir()
            path = next((sibling for sibling in siblings if sibling.name.lower() == name.lower()), path)
        if not path.is_file():
            raise FileFormatError(f"needs the file {name!r}, which is not in the same folder")
        return Extent(path, 0, path.stat().st_size)


class RecordArchive:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with zipfile.ZipFile(path) as archive:
                self._members = {member.filename: member for member in archive.infolist()}
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise FileFormatError("is a damaged ZIP archive") from None
        headers = [name for name in self._members if name.endswith(".hea") and "/" not in name]
        if not headers:
            raise FileFormatError("is a ZIP archive or a workbook; unpack it, or save it as CSV")
        self.header = self.find(headers[0] if len(headers) == 1 else f"{path.stem}.hea")

    def find(self, name: str) -> Extent:
        if name not in self._members:
            raise FileFormatError(f"is an archive without the file {name!r}")
        member = self._members[name]
        if member.compress_type != zipfile.ZIP_STORED or member.flag_bits & 1:
            raise FileFormatError("is a compressed or encrypted archive; unpack it first")
        header_offset, header_size = member.header_offset, ZIP_LOCAL_HEADER.size
        if not 0 <= header_offset <= self._path.stat().st_size - member.file_size - header_size:
            raise FileFormatError("is a damaged ZIP archive")
        field_lengths = ZIP_LOCAL_HEADER.unpack(read_bytes(self._path, header_offset, header_size))
        return Extent(self._path, header_offset + header_size + sum(field_lengths), member.file_size)


RecordFiles = RecordDirectory | RecordArchive


def open_record_files(path: Path) -> RecordFiles:
    with path.open("rb") as file:
        return RecordArchive(path) if file.read(len(ZIP_MAGIC)) == ZIP_MAGIC else RecordDirectory(path)
