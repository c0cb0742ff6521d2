"""From a path to its bytes or its text: archives, compression, encodings and size limits."""

import bz2
import codecs
import contextlib
import dataclasses
import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, TextIO

from fairadj_jax.errors import InputError, notice, suggestion
from fairadj_jax.io.tables.table import listing

MAX_BYTES = 2 * 10**9
MAX_CELLS = 200 * 10**6
MAX_ROWS = 50 * 10**6
MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 4 * 2**20
MAX_WORKBOOK_BYTES = 500 * 10**6

_COMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_MARKED_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROL_BYTES = bytes([*range(9), *range(14, 26)])


@dataclasses.dataclass(frozen=True)
class Source:
    """A file, or a member of a zip archive. `piped` holds what a pipe gave, since we read twice."""

    name: str
    path: Path
    member: str | None = None
    piped: bytes | None = None

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The unpacked bytes."""
        with contextlib.ExitStack() as stack:
            file: Any = stack.enter_context(io.BytesIO(self.piped) if self.piped else self.path.open("rb"))
            try:
                if self.member:
                    file = stack.enter_context(zipfile.ZipFile(file).open(self.member))
                start = file.read(8)
                file.seek(0)
                unpack = next((way for mark, way in _COMPRESSORS.items() if start.startswith(mark)), None)
                yield stack.enter_context(unpack(file)) if unpack else file
            except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
                raise InputError(f"{self.name} is truncated or damaged: {error}") from None

    def start(self) -> bytes:
        with self.open() as file:
            return file.read(4096)

    def sha256(self) -> str:
        with self.open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]

    @contextlib.contextmanager
    def open_text(self, encoding: str) -> Iterator[TextIO]:
        with self.open() as file:
            yield io.TextIOWrapper(file, encoding, newline="")


def find_source(name: str) -> Source:
    """`a.zip/b.csv` names a member of an archive; `a.zip` will do if it has only one."""
    path = Path(name).expanduser()
    if path.is_dir():
        raise InputError(f"{name} is a folder, not a table. Name a file in it.")
    if path.is_file():
        return Source(name, path, _choose_member(name, path, None) if _is_archive(path) else None)
    if path.exists():
        with path.open("rb") as pipe:
            piped = pipe.read(MAX_BYTES + 1)
        if not piped:
            raise InputError(f"{name} is empty.")
        return Source(name, path, piped=piped)
    for archive in path.parents:
        if archive.is_file() and zipfile.is_zipfile(archive):
            return Source(name, archive, _choose_member(name, archive, path.relative_to(archive).as_posix()))
    neighbours = [file.name for file in path.parent.glob("*")]
    raise InputError(f"{name} does not exist.{suggestion(path.name, neighbours)}")


def _is_archive(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "mimetype"} & set(archive.namelist())


def _choose_member(name: str, path: Path, wanted: str | None) -> str:
    with zipfile.ZipFile(path) as archive:
        files = [info for info in archive.infolist() if not info.is_dir()]
    if any(info.flag_bits & 1 for info in files):
        raise InputError(f"{path} needs a password. Unpack it first.")
    members = [info.filename for info in files if not PurePosixPath(info.filename).name.startswith(".")]
    matching = [member for member in members if wanted in (None, member, PurePosixPath(member).name)]
    if wanted in members:
        return str(wanted)
    if len(matching) != 1:
        raise InputError(f"{name} does not name one file: write {path}/NAME for {listing(members, 20)}.")
    return matching[0]


def refuse_past(limit: int, amount: int, what: str, name: str) -> None:
    if amount > limit:
        raise InputError(f"{name} has more than the {limit:,} {what} that can be read. Use a part of it.")


def survey_text(source: Source, limited: bool) -> tuple[str, int]:
    """The encoding and the number of lines, from one pass that keeps nothing in memory."""
    if limited:
        refuse_past(MAX_BYTES, source.path.stat().st_size, "bytes", source.name)
    encoding = _wide_encoding(source.start(), source.name) or "utf-8-sig"
    decoder = codecs.getincrementaldecoder(encoding)()
    size = lines = 0
    with source.open() as file:
        while block := file.read(MAX_LINE_BYTES):
            size += len(block)
            line_ends = block.count(b"\n") or block.count(b"\r")
            if not line_ends and len(block) == MAX_LINE_BYTES:
                raise InputError(
                    f"{source.name} has a line of over {MAX_LINE_BYTES:,} bytes: it is no table."
                )
            if limited:
                refuse_past(MAX_BYTES, size, "bytes", source.name)
                refuse_past(MAX_ROWS, lines + line_ends, "rows", source.name)
            try:
                decoder.decode(block)
            except UnicodeDecodeError as error:
                # Windows-1252 text is all but never valid UTF-8 beyond ASCII.
                if encoding != "utf-8-sig" or len(error.object[: error.start].decode()) < error.start:
                    line = lines + block[: error.start].count(b"\n") + 1
                    raise InputError(
                        f"{source.name}, line {line}: the encoding is mixed or unknown. Save it as UTF-8."
                    ) from None
                notice(f"{source.name} is not UTF-8, so it is read as Windows-1252.")
                encoding, decoder = "cp1252", codecs.getincrementaldecoder("cp1252")()
                if any(byte in block for byte in b"\x81\x8d\x8f\x90\x9d"):
                    raise InputError(f"{source.name}: the encoding is unknown. Save it as UTF-8.") from None
            lines += line_ends
    if decoder.getstate()[0]:
        raise InputError(f"{source.name} ends in the middle of a character: is it truncated?")
    return encoding, lines


def _wide_encoding(start: bytes, name: str) -> str | None:
    for mark, encoding in _MARKED_ENCODINGS.items():
        if start.startswith(mark):
            return encoding
    for encoding, high, low in (("utf-16-le", 1, 0), ("utf-16-be", 0, 1)):
        if start[high::2].count(0) > len(start) / 3 and 0 not in start[low::2]:
            return encoding
    if len(start) - len(start.translate(None, _CONTROL_BYTES)) > max(2, len(start) / 50):
        raise InputError(f"{name} is a binary file, not a table. Save it as CSV, .xlsx or Parquet.")
    return None
