"""Mutual TLS between processes that share a secret.

Each derives the same key from it, and so the same self-signed certificate, and trusts no other. The key only signs
handshakes: TLS 1.3 agrees fresh keys for every connection.
"""

import ssl
import tempfile
from datetime import datetime
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF


@cache
def context(secret: str, *, is_server: bool) -> ssl.SSLContext:
    seed = HKDF(hashes.SHA256(), length=32, salt=None, info=b"kite links between hosts").derive(secret.encode())
    key = Ed25519PrivateKey.from_private_bytes(seed)
    certificate = _certificate(key).public_bytes(serialization.Encoding.PEM)
    locked = serialization.BestAvailableEncryption(password := seed.hex().encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_server else ssl.PROTOCOL_TLS_CLIENT)
    tls.minimum_version = ssl.TLSVersion.TLSv1_3
    tls.check_hostname = False  # every host has the one certificate
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(cadata=certificate.decode())
    with tempfile.NamedTemporaryFile() as file:  # `ssl` reads a key only from a file
        file.write(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked))
        file.write(certificate)
        file.flush()
        tls.load_cert_chain(file.name, password=password)
    return tls


def _certificate(key: Ed25519PrivateKey) -> x509.Certificate:
    """Builds the self-signed certificate. It never expires; changing the secret replaces it."""
    name = x509.Name.from_rfc4514_string("CN=kite")
    always = datetime.fromisoformat("2000-01-01T00:00:00Z"), datetime.fromisoformat("9999-12-31T23:59:59Z")
    return x509.CertificateBuilder(name, name, key.public_key(), 1, *always).sign(key, None)
