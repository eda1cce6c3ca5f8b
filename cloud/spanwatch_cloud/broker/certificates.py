"""A private certificate authority, and the certificates of the broker and the dashboard."""

import ipaddress
import logging
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from filelock import FileLock

from spanwatch_cloud.settings import DataFolder, Settings
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.private_files import make_private_folder, write_private

log = logging.getLogger(__name__)

Service = Literal["broker", "dashboard"]

LIFETIME = timedelta(days=365)
RENEW_BEFORE = timedelta(days=120)
# A board with no clock battery boots in 1970. The authority never expires, since every device holds a copy.
_BEGINNING, _NEVER = datetime(1969, 12, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
_PEM = serialization.Encoding.PEM


def authority_file(folder: DataFolder) -> Path:
    return folder.tls / "ca.crt"


def certificate_files(folder: DataFolder, settings: Settings, service: Service) -> tuple[Path, Path]:
    """Give the paths of a service's certificate and key. Ours share one file, so that they change together."""
    if settings.certificate and settings.private_key:
        return folder.path / settings.certificate, folder.path / settings.private_key
    return (folder.tls / f"{service}.pem",) * 2


def trusted_authority(folder: DataFolder, settings: Settings) -> str | None:
    """Give the PEM that devices and workers check the broker against. None means the system's authorities."""
    if settings.ca_certificate:
        path = folder.path / settings.ca_certificate
        try:
            return "".join(
                each.public_bytes(_PEM).decode() for each in x509.load_pem_x509_certificates(path.read_bytes())
            )
        except ValueError as error:
            raise SpanwatchError(f"{path}: no PEM certificate") from error
    if settings.certificate or settings.broker == "external":
        return None
    renew(folder, settings)
    return authority_file(folder).read_text()


def renew(folder: DataFolder, settings: Settings, now: datetime | None = None) -> None:
    """Issue each certificate that is missing, is for another host, or has under 120 days left."""
    if not settings.host:
        return
    if settings.certificate:
        _check_pair(*certificate_files(folder, settings, "broker"))
        return
    now = now or datetime.now(UTC)
    names = x509.SubjectAlternativeName([_general_name(settings.host)])
    with FileLock(make_private_folder(folder.tls) / "lock", mode=0o600):
        authority, authority_key = _authority(folder)
        # Browsers refuse a certificate that is valid for more than 825 days, so the dashboard's is not backdated.
        starts: dict[Service, datetime] = {"broker": _BEGINNING, "dashboard": now - timedelta(days=1)}
        for service, start in starts.items():
            path = certificate_files(folder, settings, service)[0]
            if path.exists() and _is_good(x509.load_pem_x509_certificate(path.read_bytes()), names, authority, now):
                continue
            key = ec.generate_private_key(ec.SECP256R1())
            certificate = (
                _builder(_name(f"spanwatch {service}"), authority.subject, key, start, now + LIFETIME)
                .add_extension(names, critical=False)
                .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
                .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
                .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), False)
                .sign(authority_key, hashes.SHA256())
            )
            write_private(path, certificate.public_bytes(_PEM) + _key_bytes(key))
            log.info("issued the %s's certificate for %s, until %s", service, settings.host, (now + LIFETIME).date())


def stamp(folder: DataFolder, settings: Settings) -> bytes:
    """Give a value that changes whenever a certificate does, also one that another program renews."""
    services: tuple[Service, ...] = ("broker", "dashboard") if settings.tls else ()
    paths = [certificate_files(folder, settings, service)[0] for service in services]
    return b"".join(path.read_bytes() for path in paths if path.exists())


def _authority(folder: DataFolder) -> tuple[x509.Certificate, ec.EllipticCurvePrivateKey]:
    path, key_path = authority_file(folder), folder.tls / "ca.key"
    if not path.exists():
        new_key = ec.generate_private_key(ec.SECP256R1())
        name = _name(f"spanwatch authority {x509.random_serial_number() % 2**32:08x}")
        signing_only = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        certificate = (
            _builder(name, name, new_key, _BEGINNING, _NEVER)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signing_only, critical=True)
            .sign(new_key, hashes.SHA256())
        )
        write_private(key_path, _key_bytes(new_key))
        write_private(path, certificate.public_bytes(_PEM))
    key = serialization.load_pem_private_key(key_path.read_bytes(), None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return x509.load_pem_x509_certificate(path.read_bytes()), key


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, start: datetime, end: datetime
) -> x509.CertificateBuilder:
    builder = x509.CertificateBuilder().subject_name(subject).issuer_name(issuer).public_key(key.public_key())
    builder = builder.serial_number(x509.random_serial_number()).not_valid_before(start).not_valid_after(end)
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _is_good(
    certificate: x509.Certificate, names: x509.SubjectAlternativeName, authority: x509.Certificate, now: datetime
) -> bool:
    return (
        certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value == names
        and certificate.issuer == authority.subject
        and certificate.not_valid_before_utc <= now < certificate.not_valid_after_utc - RENEW_BEFORE
    )


def _check_pair(certificate: Path, key: Path) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise SpanwatchError(f"{certificate} and {key} are not a PEM certificate and its key: {error}") from error


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _key_bytes(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
