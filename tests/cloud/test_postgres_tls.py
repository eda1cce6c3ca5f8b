"""TLS to a real PostgreSQL. `hostaddr` leads every name here to the test's own server."""

from contextlib import closing

import pytest
from sqlalchemy import text

from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.actions.setup import set_up
from spanwatch_cloud.broker.certificates import authority_file, certificate_files
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store import postgres_tls
from spanwatch_cloud.store.database import Store, StoreUnavailableError, postgres_url
from tests.support.services import Postgres

HOST = "db.example.invalid"


@pytest.fixture(scope="module")
def tls_postgres(tmp_path_factory):
    folder = DataFolder(tmp_path_factory.mktemp("authority"))
    with closing(Postgres(*certificate_files(folder, set_up(OPERATOR, folder, {"host": HOST}), "broker"))) as cluster:
        cluster.authority = authority_file(folder)
        yield cluster


@pytest.fixture(autouse=True)
def _home_that_cannot_be_searched(tmp_path, monkeypatch):
    """As under ProtectHome. A loop of links stops root too, which permissions do not."""
    (tmp_path / ".postgresql").symlink_to(".postgresql")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(postgres_tls, "_CONTAINER_MARKS", [tmp_path / "container"])


def is_encrypted(cluster, host=HOST, **options):
    server = postgres_url(f"postgresql://spanwatch:{cluster.password}@{host}:{cluster.port}/postgres")
    with closing(Store(server.set(query={"hostaddr": "127.0.0.1", **options}))) as store, store.reading() as session:
        return session.scalar(text("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"))


@pytest.mark.parametrize("host", [HOST, "localhost"])
def test_tls_is_used_with_no_home_folder(tls_postgres, host):
    assert is_encrypted(tls_postgres, host)


def test_verify_full_trusts_the_named_authority_or_else_the_system_s(tls_postgres, monkeypatch):
    assert is_encrypted(tls_postgres, sslmode="verify-full", sslrootcert=str(tls_postgres.authority))
    with pytest.raises(StoreUnavailableError, match=r"certificate verify failed.*sslrootcert=FILE"):
        is_encrypted(tls_postgres, sslmode="verify-full")
    monkeypatch.setenv("SSL_CERT_FILE", str(tls_postgres.authority))
    assert is_encrypted(tls_postgres, sslmode="verify-full")
    with pytest.raises(StoreUnavailableError, match="does not match host name"):
        is_encrypted(tls_postgres, "other.example.invalid", sslmode="verify-full")


def test_authority_in_a_home_folder_that_can_be_read_is_used(tls_postgres, tmp_path):
    (tmp_path / ".postgresql").unlink()
    (tmp_path / ".postgresql").mkdir()
    (tmp_path / ".postgresql/root.crt").symlink_to(tls_postgres.authority)
    assert is_encrypted(tls_postgres, sslmode="verify-full")


@pytest.mark.parametrize("host", [HOST, "192.0.2.7", "postgres"])
def test_plain_text_beyond_this_machine_is_refused_unless_it_is_asked_for(postgres, host, monkeypatch):
    with pytest.raises(StoreUnavailableError, match=r"switch on TLS in PostgreSQL, or add \?sslmode=disable"):
        is_encrypted(postgres, host)
    assert not is_encrypted(postgres, host, sslmode="disable")
    monkeypatch.setenv("PGSSLMODE", "disable")
    assert not is_encrypted(postgres, host)


def test_container_reaches_only_its_neighbours_in_plain_text(postgres, tmp_path):
    (tmp_path / "container").touch()
    assert not is_encrypted(postgres, "postgres")
    with pytest.raises(StoreUnavailableError, match="switch on TLS"):
        is_encrypted(postgres)
