"""Open the database, bring its tables up to date, and hand out transactions."""

import os
import secrets
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, ExceptionContext, create_engine, event, inspect, make_url, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError
from sqlalchemy.orm import Session

from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.postgres_tls import tls_defaults, with_advice
from spanwatch_cloud.store.tables import Row, SiteRow
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.private_files import make_private_folder

MIGRATIONS = Path(__file__).with_name("migrations")
_WRITERS_LOCK = 0x5350414E02  # a PostgreSQL advisory lock


class StoreUnavailableError(SpanwatchError):
    """The database is down, locked, full or damaged. The same work may succeed later."""


class StoreDamagedError(StoreUnavailableError):
    pass


class Store:
    def __init__(self, url: URL, folder: DataFolder | None = None) -> None:
        self.folder = folder
        """Where the originals of its photos are. Each session has it too, in its `info`."""
        self.name = url.render_as_string(hide_password=True).partition("?")[0]
        self.engine = _sqlite_engine(url) if url.get_backend_name() == "sqlite" else _postgres_engine(url)
        event.listen(self.engine, "handle_error", self._explain, retval=True)

    def reading(self) -> AbstractContextManager[Session]:
        """Open one consistent snapshot."""
        return self._transaction(write=False)

    @contextmanager
    def browsing(self) -> Iterator[Session]:
        """Open a snapshot that holds on to its rows, so that asking for one again by its id costs no query."""
        with self.reading() as session:
            rows: list[Row] = []
            event.listen(session, "loaded_as_persistent", lambda _, row: rows.append(row))
            yield session

    def writing(self, alone: bool = False) -> AbstractContextManager[Session]:
        """Open a transaction that commits at the end. With `alone` it waits for all other writers, and they for it."""
        return self._transaction(write=True, alone=alone)

    def migrate(self) -> None:
        """Bring the tables up to date in one transaction, so that an interrupted upgrade changes nothing."""
        known = sorted((path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py")), reverse=True)
        with self.reading() as session:  # so that a command which only reads never waits for a worker
            is_made = inspect(session.connection()).has_table("alembic_version")
            revision = session.scalar(text("SELECT version_num FROM alembic_version")) if is_made else None
            if revision and revision not in known:
                raise SpanwatchError(f"{self.name} was written by a newer spanwatch; upgrade this one")
            if revision == known[0] and session.scalar(select(SiteRow.id)):
                return
        from alembic import command
        from alembic.config import Config

        (config := Config()).set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self._changing_schema() as session:
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")
            if not session.scalar(select(SiteRow.id)):
                group = secrets.token_hex(16)
                session.add(SiteRow(id=secrets.token_hex(4), epoch=new_epoch(), worker_group=group, access_version=0))

    def close(self) -> None:
        self.engine.dispose()
        self.engine.clear_compiled_cache()

    @contextmanager
    def _transaction(self, write: bool, alone: bool = False) -> Iterator[Session]:
        options: dict[str, Any] = {"write": write}
        if self.engine.name == "postgresql" and not write:
            options["isolation_level"] = "REPEATABLE READ"
        with Session(self.engine, expire_on_commit=False, info={"folder": self.folder}) as session, session.begin():
            connection = session.connection(execution_options=options)
            if write and self.engine.name == "postgresql":
                connection.execute(text(f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({_WRITERS_LOCK})"))
            yield session

    @contextmanager
    def _changing_schema(self) -> Iterator[Session]:
        if self.engine.name == "postgresql":
            with self.writing(alone=True) as session:
                yield session
            return
        # SQLite alters a table by copying it and dropping the old one. With foreign keys on, the drop fails or
        # cascades, and they can be switched off only outside a transaction.
        with self.engine.connect().execution_options(write=True) as connection:
            connection.detach()  # so that it never returns to the pool with its foreign keys off
            connection.connection.cursor().execute("PRAGMA foreign_keys=OFF")
            with Session(connection) as session, session.begin():
                orphans = _orphans(session)
                yield session
                if broken := ", ".join(sorted(_orphans(session) - orphans)):
                    raise SpanwatchError(
                        f"{self.name}: the upgrade would break references {broken}; nothing was changed"
                    )

    def _explain(self, context: ExceptionContext) -> Exception | None:
        error, original = context.sqlalchemy_exception, context.original_exception
        cause = " ".join(str(original).partition("\n")[0].split())
        if context.is_pre_ping:
            return None
        if type(original) is sqlite3.DatabaseError:
            return StoreDamagedError(f"{self.name}: {cause}; `spanwatch restore` brings back a backup")
        if isinstance(error, OperationalError | InterfaceError) or (error and context.is_disconnect):
            return StoreUnavailableError(f"{self.name}: {with_advice(cause)}")
        return None


def open_store(folder: DataFolder) -> Store:
    """Open a data folder's database, and make both on first use."""
    make_private_folder(folder.path)
    store = Store(database_url(folder), folder)
    # Switching a new SQLite file to WAL does not wait for a lock, so first uses take turns here.
    with FileLock(folder.path / "schema.lock", mode=0o600):
        store.migrate()
    return store


def database_url(folder: DataFolder) -> URL:
    if not (setting := os.environ.get("SPANWATCH_DATABASE_URL") or folder.settings().database_url):
        return sqlite_url(folder.database_file)
    return postgres_url(setting)


def postgres_url(setting: str) -> URL:
    try:
        url = make_url(setting)
    except (ArgumentError, ValueError):
        url = None
    # An unescaped @ would leave part of the password in the host's name, and so in error messages.
    if url is None or url.get_backend_name() not in ("postgresql", "postgres") or setting.count("@") > 1:
        raise SpanwatchError("the database URL must look like postgresql://user:password@host/name, with @ as %40")
    return url.set(drivername="postgresql+psycopg")


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path.absolute()))


def new_epoch() -> str:
    return secrets.token_hex(8)


def site(session: Session) -> SiteRow:
    return session.scalars(select(SiteRow)).one()


def insert(session: Session, table: type[Row]) -> sqlite.Insert | postgresql.Insert:
    """Begin an INSERT that can say what to do on a conflict."""
    return sqlite.insert(table) if session.get_bind().dialect.name == "sqlite" else postgresql.insert(table)


def upsert(session: Session, table: type[Row], rows: Sequence[Mapping[str, Any]], but: str = "") -> None:
    """Add rows, or overwrite those with the same key, all `but` one column."""
    if rows:
        session.flush()
        adding, key = insert(session, table), [column.name for column in table.__table__.primary_key]
        changes = {name: adding.excluded[name] for name in rows[0] if name not in (*key, but)}
        session.connection().execute(adding.on_conflict_do_update(index_elements=key, set_=changes), rows)


def _orphans(session: Session) -> Counter[str]:
    """Count SQLite's rows that refer to a missing row, by pair of tables."""
    return Counter(f"from {row.table} to {row.parent}" for row in session.execute(text("PRAGMA foreign_key_check")))


def _sqlite_engine(url: URL) -> Engine:
    if not (path := Path(url.database or "")).exists():
        path.touch(0o600)  # SQLite gives its journals the same mode
    engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.isolation_level = None  # transactions are begun below
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "journal_size_limit=67108864"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("write") else "BEGIN")

    return engine


def _postgres_engine(url: URL) -> Engine:
    timeouts = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
    try:
        engine = create_engine(url, connect_args=timeouts, hide_parameters=True, pool_pre_ping=True, max_overflow=20)
    except ImportError as error:
        raise SpanwatchError("PostgreSQL needs the postgres extra: pip install '.[postgres]' in the source") from error

    @event.listens_for(engine, "do_connect")
    def secure(_dialect: Any, _record: Any, _arguments: Any, options: dict[str, Any]) -> None:
        options.update(tls_defaults(options))

    return engine
