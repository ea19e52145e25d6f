"""Merges a document's parts into one PDF, encrypted with AES-256 and signed, in a single write."""

# mypy: allow-untyped-calls

import secrets
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from asn1crypto import cms
from asn1crypto import x509 as asn1
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.serialization import Encoding
from pyhanko.pdf_utils.generic import NumberObject
from pyhanko.pdf_utils.reader import PdfFileReader
from pyhanko.pdf_utils.writer import PdfFileWriter, copy_into_new_writer
from pyhanko.sign.fields import MDPPerm, SigSeedSubFilter
from pyhanko.sign.signers.pdf_cms import Signer
from pyhanko.sign.signers.pdf_signer import PdfSignatureMetadata, PdfSigner
from pyhanko_certvalidator.registry import SimpleCertificateStore

from settlement.documents.certificate import SigningIdentity

# Room in a signature for all but its certificates.
SIGNATURE_BYTES = 3072


class _KeySigner(Signer):
    """Signs with a key loaded once. pyHanko's signer parses it each time, which takes longer than all the rest."""

    def __init__(self, identity: SigningIdentity) -> None:
        chain = SimpleCertificateStore.from_certs(map(_as_asn1, identity.chain))
        super().__init__(signing_cert=_as_asn1(identity.certificate), cert_registry=chain)
        self._key = identity.key
        self._constant_attributes: list[bytes] = []

    async def signed_attrs(self, data_digest: bytes, *args: Any, **kwargs: Any) -> cms.CMSAttributes:
        """Returns the signed attributes. In PAdES only the digest varies, so the rest are encoded once."""
        if not self._constant_attributes:
            first = await super().signed_attrs(data_digest, *args, **kwargs)
            self._constant_attributes = [each.dump() for each in first if each["type"].native != "message_digest"]
        digest = cms.CMSAttribute({"type": "message_digest", "values": [data_digest]})
        attributes = cms.CMSAttributes([digest, *map(cms.CMSAttribute.load, self._constant_attributes)])
        return cms.CMSAttributes.load(attributes.dump())

    async def async_sign_raw(self, data: bytes, digest_algorithm: str, dry_run: bool = False) -> bytes:
        return self._key.sign(data, PKCS1v15(), hashes.SHA256())


class DocumentSigner:
    def __init__(self, identity: SigningIdentity) -> None:
        terms = PdfSignatureMetadata(
            field_name="Broker",
            md_algorithm="sha256",
            subfilter=SigSeedSubFilter.PADES,
            certify=True,
            docmdp_permissions=MDPPerm.NO_CHANGES,
        )
        self._signer = PdfSigner(terms, _KeySigner(identity))
        certificates = sum(len(each.public_bytes(Encoding.DER)) for each in (identity.certificate, *identity.chain))
        self._hex_digits = 2 * (SIGNATURE_BYTES + certificates)

    def __call__(self, parts: Iterator[PdfFileReader], password: str) -> bytes:
        writer = copy_into_new_writer(next(parts))
        for part in parts:
            _append(writer, part)
        # Nobody needs the owner's password. The signature does the work of a MAC, which few readers know.
        writer.encrypt(secrets.token_hex(16), password, pdf_mac=False)
        output = BytesIO()
        self._signer.sign_pdf(writer, bytes_reserved=self._hex_digits, output=output)
        return output.getvalue()


def _append(writer: PdfFileWriter, part: PdfFileReader) -> None:
    """Appends the part's whole page tree as a branch, so that its pages still share their fonts."""
    root, branch = writer.root["/Pages"], writer.import_object(part.root.raw_get("/Pages"))
    branch.get_object()["/Parent"] = writer.root.raw_get("/Pages")
    root["/Kids"].append(branch)
    root["/Count"] = NumberObject(root["/Count"] + branch.get_object()["/Count"])


def _as_asn1(certificate: x509.Certificate) -> asn1.Certificate:
    return asn1.Certificate.load(certificate.public_bytes(Encoding.DER))
