"""The certificate with which the relay stands in for Zerodha's hosts. Only the shim of one run trusts it."""

import ssl
from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sandbox.backtest.shim.hosts import SERVED

_ALWAYS = datetime.fromisoformat("2000-01-01T00:00:00Z"), datetime.fromisoformat("9999-12-31T23:59:59Z")


def make(folder: Path) -> tuple[ssl.SSLContext, str]:
    """Returns a server's context with a new key, and its certificate as PEM."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Kite relay")
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *_ALWAYS)
    builder = builder.add_extension(x509.SubjectAlternativeName(map(x509.DNSName, SERVED)), critical=False)
    pem = serialization.Encoding.PEM
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    path = folder / "relay.pem"  # `ssl` reads a key only from a file
    path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()) + certificate
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    path.unlink()
    return context, certificate.decode()
