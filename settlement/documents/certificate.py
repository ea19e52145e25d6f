"""The key and the certificate that sign the broker's documents."""

import os
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12
from django.conf import settings
from django.utils import timezone

from common.errors import UnavailableError

SANDBOX_FILE = "note-certificate.p12"
SANDBOX_SUBJECT = "CN=Kite sandbox (not a real broker)"
SANDBOX_LIFE = timedelta(days=3650)


class SigningIdentity(NamedTuple):
    key: rsa.RSAPrivateKey
    certificate: x509.Certificate
    chain: list[x509.Certificate]


def load() -> SigningIdentity:
    """Loads the signing key and certificate. Only a sandbox generates its own when none is configured."""
    if settings.NOTE_CERTIFICATE:
        return _read(Path(settings.NOTE_CERTIFICATE), settings.NOTE_CERTIFICATE_PASSWORD)
    if not settings.SANDBOX:
        raise _refusal("KITE_NOTE_CERTIFICATE is not set. It must name a PKCS#12 file with the broker's signing key")
    path = settings.FILES_DIR / SANDBOX_FILE
    if not path.exists():
        _make_own(path)
    return _read(path, "")


def _read(path: Path, password: str) -> SigningIdentity:
    try:
        key, certificate, chain = pkcs12.load_key_and_certificates(path.read_bytes(), password.encode() or None)
    except OSError as error:
        raise _refusal(f"{path} cannot be read ({error.strerror})") from None
    except ValueError:
        raise _refusal(f"{path} is not a PKCS#12 file, or KITE_NOTE_CERTIFICATE_PASSWORD does not open it") from None
    if certificate is None or not isinstance(key, rsa.RSAPrivateKey):
        raise _refusal(f"{path} must hold a certificate and its RSA key")
    first, last = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if not first <= timezone.now() <= last:
        raise _refusal(f"the certificate in {path} is valid only from {first.date()} to {last.date()}")
    return SigningIdentity(key, certificate, chain)


def _refusal(cause: str) -> UnavailableError:
    return UnavailableError("NO_CERTIFICATE", f"Contract notes cannot be signed: {cause}.")


def _make_own(path: Path) -> None:
    key, now = rsa.generate_private_key(65537, 2048), timezone.now()
    name = x509.Name.from_rfc4514_string(SANDBOX_SUBJECT)
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=True,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + SANDBOX_LIFE)
        .add_extension(usage, critical=True)
        .sign(key, hashes.SHA256())
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    # Only its owner can read a temporary file. The link makes it appear whole, and the first of two makers wins.
    with NamedTemporaryFile(dir=path.parent) as file, suppress(FileExistsError):
        file.write(pkcs12.serialize_key_and_certificates(None, key, certificate, None, serialization.NoEncryption()))
        file.flush()
        os.link(file.name, path)
