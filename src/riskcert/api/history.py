"""A history of attempts on one set of sealed rows, of which only passed or not is ever shown.

Each attempt's share of δ follows from the verdicts before it. That pays for all that its maker
can have learnt, so nothing else may leave: results that are refused, and a crash, do not pass.
"""

import hashlib
import os
import pickle
import secrets
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from filelock import FileLock

from riskcert.atomic import write_atomically
from riskcert.certificate.document import Certificate
from riskcert.certificate.ledger import History
from riskcert.certificate.protocol import Protocol, text_hash
from riskcert.certificate.records import Record
from riskcert.chance import fresh_seed
from riskcert.errors import InputError, refusal
from riskcert.evidence.blocks import LossBlock
from riskcert.evidence.fingerprint import RowHasher, table_hash
from riskcert.evidence.table import LossTable
from riskcert.rules.budget import Budget

_Hash = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]


@dataclass(frozen=True)
class Attempt:
    """All that is shown of an attempt in a history. It is true if it `passed`.

    Attributes:
        passed: Whether every requirement is certified.
        number: Which attempt these results were, from 1.
        left: How many more the protocol allows.
    """

    passed: bool
    number: int
    left: int

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return (
            f"{'Passed' if self else 'Not passed'}: attempt {self.number}, with {self.left} left."
        )


class _Rows(NamedTuple):
    """How many there are, and a hash of their ids. Results that were not read have none."""

    size: int = 0
    ids: int = 0


class _Entry(Record, frozen=True):
    """An attempt. Its two hashes look alike whatever the results were, or if none were read."""

    results: _Hash
    rows: _Hash
    passed: bool = False

    @classmethod
    def of(cls, results: str, rows: _Rows) -> "_Entry":
        return cls(results, f"{(rows.size << 128 | rows.ids) ^ _mask(results):064x}")

    def unmasked(self) -> _Rows:
        return _Rows(*divmod(int(self.rows, 16) ^ _mask(self.results), 2**128))


def _mask(results: str) -> int:
    return int(text_hash(results), 16)


class _Stored(Record, frozen=True, kw_only=True):
    """The file. `seed` salts the hashes and keys any deal, so equal results get one verdict."""

    history_version: Literal[1]
    protocol_sha256: _Hash
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**53)]
    revealed: bool
    attempts: tuple[_Entry, ...]

    def rows(self) -> _Rows | None:
        """Those of the first results that could be read."""
        return next((rows for each in self.attempts if (rows := each.unmasked()).size), None)


class _NotAnAttemptError(InputError):
    """A refusal that no candidate's results can cause. It is shown, and costs nothing."""


class HistoryFile:
    """One run of a gate on a history. `read` gives the table, and `judge` its certificate."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        text: str,
        plan: Protocol,
        read: Callable[[], LossTable],
        judge: Callable[[Protocol, LossTable, History], Certificate],
    ) -> None:
        if plan.block_on == "regression":
            raise refusal(
                "A history shows only passed or not, so it cannot tell a regression from an "
                "undecided result. Leave out {block_on=} or {history=}."
            )
        self._path, self._sha256, self._plan = Path(path), text_hash(text), plan
        self._read, self._judge = read, judge

    def attempt(self, source: Any) -> Attempt:
        with self._locked(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                self._run(source, reveal=False)
            except _NotAnAttemptError:
                raise
            except Exception:  # its words would tell of the results
                pass
            entries = self._stored.attempts
            left = 0 if self._stored.revealed else self._plan.attempts - len(entries)
            return Attempt(entries[self._at].passed, self._at + 1, left)

    def reveal(self, source: Any) -> Certificate:
        """The certificate of these results, or why they are refused. Either closes the history."""
        with self._locked():
            certificate = self._run(source, reveal=True)
        assert certificate is not None
        return certificate

    def _run(self, source: Any, *, reveal: bool) -> Certificate | None:
        """The attempt is on file, as not passed, before any result is read."""
        before, spent = self._stored, self._why_spent()
        earlier = before.attempts + (_Entry.of(secrets.token_hex(32), _Rows()),) * (not spent)
        self._save(attempts=earlier, revealed=before.revealed or reveal)
        files: list[Path] = []
        try:
            files = self._files(source)
            table, entry = self._identified(before)
        except _NotAnAttemptError:
            self._save(attempts=before.attempts, revealed=before.revealed)
            raise
        except Exception:
            # Were a second try of these to cost an attempt, that would tell that they are refused.
            entry = self._entry(_raw_hash(source, files), _Rows())
            if not self._recalls(entry, before):
                if not spent:
                    self._save(attempts=(*before.attempts, entry))
                elif not reveal:
                    raise _NotAnAttemptError(spent) from None
            raise
        if self._recalls(entry, before):
            return self._certificate(table) if reveal else None
        if spent:
            self._save(revealed=before.revealed)
            raise _NotAnAttemptError(spent)
        try:
            certificate = self._certificate(table)
        except InputError:
            self._save(attempts=(*before.attempts, _Entry.of(entry.results, _Rows())))
            raise
        assert certificate.gate is not None
        entry = msgspec.structs.replace(entry, passed=certificate.gate.passed)
        self._save(attempts=(*before.attempts, entry))
        return certificate

    def _recalls(self, entry: _Entry, before: _Stored) -> bool:
        """Results that were tried before are that attempt again, and cost nothing."""
        if entry.results not in (known := [each.results for each in before.attempts]):
            return False
        self._at = known.index(entry.results)
        self._save(attempts=before.attempts)
        return True

    def _why_spent(self) -> str | None:
        advice = "Seal fresh rows, and begin another history on them."
        if self._stored.revealed:
            return f"A certificate of {self._path} was revealed, which closed it. {advice}"
        if self._at >= self._plan.attempts:
            allowed = f"attempts = {self._plan.attempts}"
            return f"{self._path} holds all that the protocol allows, with {allowed}. {advice}"
        try:
            Budget(self._plan.delta, self._plan.attempts, self._history())
        except InputError:
            return f"{self._path} leaves too little of δ for another attempt. {advice}"
        return None

    def _history(self) -> History:
        return History(tuple(each.passed for each in self._stored.attempts[: self._at]))

    def _certificate(self, table: LossTable) -> Certificate:
        seed = self._stored.seed if self._plan.seed is None else self._plan.seed
        return self._judge(msgspec.structs.replace(self._plan, seed=seed), table, self._history())

    def _identified(self, stored: _Stored) -> tuple[LossTable, _Entry]:
        table, bound = self._read(), stored.rows()
        rows, results = _hashes(table)
        # A candidate can lose rows, but it cannot make others up.
        if bound and rows.size < bound.size:
            raise InputError(f"The results lack some rows of the first attempt in {self._path}.")
        if bound and rows != bound:
            raise _NotAnAttemptError(
                f"{self._path} is a history of other rows: the ids differ. Give results on its "
                "rows, or begin another history for fresh ones."
            )
        return table, self._entry(results, rows)

    def _entry(self, results: str, rows: _Rows) -> _Entry:
        """A slow hash, since results with very few errors could be found by trying them all."""
        slow = hashlib.scrypt(results.encode(), salt=b"%d" % self._stored.seed, n=2**14, r=8, p=1)
        return _Entry.of(slow[:32].hex(), rows)

    def _files(self, source: Any) -> list[Path]:
        """A wrong path would otherwise pass for a failed attempt."""
        from riskcert.readers.formats.sources import find_sources

        items = source if isinstance(source, list | tuple) else [source]
        names = [each for each in items if isinstance(each, str | os.PathLike) and each != "-"]
        # A pipe can be read only once.
        names = [n for n in names if Path(n).is_file() or Path(n).is_dir() or not Path(n).exists()]
        try:
            found = find_sources(names)
        except InputError as error:
            raise _NotAnAttemptError(error.wording) from None
        if any(each.path.samefile(self._path) for each in found):
            raise _NotAnAttemptError(f"{self._path} lies among the results. Keep it elsewhere.")
        return [each.path for each in found]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Another gate waits its turn, since its δ depends on this verdict. A kill frees it."""
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(f"{os.path.realpath(self._path)}.lock"))
                self._stored = self._loaded()
            except OSError as error:
                raise InputError(
                    f"Cannot use the history {self._path}: {error.strerror}. Give a file in a "
                    "folder that can be written to."
                ) from error
            self._at = len(self._stored.attempts)
            yield

    def _loaded(self) -> _Stored:
        try:
            stored = msgspec.json.decode(self._path.read_text("utf-8-sig"), type=_Stored)
        except FileNotFoundError:
            stored = None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(
                f"{self._path} is damaged or is not a history: {error}. Restore its latest copy, "
                "since an earlier one forgets attempts. If a newer riskcert wrote it, upgrade."
            ) from error
        if stored is None or not (stored.attempts or stored.revealed):
            return _Stored(
                history_version=1,
                protocol_sha256=self._sha256,
                seed=fresh_seed(),
                revealed=False,
                attempts=(),
            )
        if stored.protocol_sha256 != self._sha256:
            raise InputError(
                f"{self._path} is the history of another protocol, whose SHA-256 is "
                f"{stored.protocol_sha256}. Use that one. A changed protocol needs fresh rows."
            )
        return stored

    def _save(self, **changes: Any) -> None:
        """Nothing is shown that is not on file."""
        stored = msgspec.structs.replace(self._stored, **changes)
        try:
            write_atomically(self._path, msgspec.json.format(msgspec.json.encode(stored)) + b"\n")
        except InputError as error:
            raise _NotAnAttemptError(error.wording) from None
        self._stored = stored


def _raw_hash(source: Any, files: list[Path]) -> str:
    """Of results that make no table: their bytes. What cannot be had again is never recalled."""
    items = source if isinstance(source, list | tuple) else [source]
    with suppress(Exception):
        if files:
            return text_hash(repr([hashlib.sha256(each.read_bytes()).digest() for each in files]))
        if not any(isinstance(each, str | os.PathLike) for each in items):
            return hashlib.sha256(pickle.dumps(source)).hexdigest()
    return secrets.token_hex(32)


def _hashes(table: LossTable) -> tuple[_Rows, str]:
    """Of the ids, and of the results with their ids. Neither depends on the order of the rows."""
    names = table.names
    hash_rows = RowHasher(names)

    def of_block(block: LossBlock) -> Any:
        if block.ids is None:
            raise _NotAnAttemptError(
                "A history knows its rows by their ids, and these results have none. Add a column "
                "of them, and name it with id in the protocol's [read]."
            )
        keys = block.keys()
        return np.array([len(keys), keys.sum(), *hash_rows(block, keys)], dtype=np.uint64)

    total = table.rows.total(of_block)
    rows = _Rows(*total[:2].tolist())
    return rows, table_hash(names, rows.size, total[2:])
