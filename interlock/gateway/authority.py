"""The certificate authority of one run, and the roots by which real servers are verified.

The authority's key exists only in this process's memory. Nothing outside the run trusts it.
"""

import contextlib
import datetime
import ipaddress
import os
import ssl
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from interlock.system.addresses import CA_VARIABLES

_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_CACHED_CONTEXTS = 1024
_SLACK = datetime.timedelta(days=1)
_LIFETIME = datetime.timedelta(days=365)
"""Browsers refuse a server's certificate that lasts much longer."""


def root_files(env: Mapping[str, str]) -> list[Path]:
    """The files of roots that clients with this environment trust: the system's, and the user's own."""
    system = next((path for path in _SYSTEM_BUNDLES if os.path.isfile(path)), None)
    named = (system or ssl.get_default_verify_paths().openssl_cafile, *map(env.get, CA_VARIABLES))
    readable = (path for path in named if path and os.path.isfile(path) and os.access(path, os.R_OK))
    return list(dict.fromkeys(Path(path).resolve() for path in readable))


class Authority:
    """Signs a certificate for each host that a client inside asks for."""

    def __init__(self, name: str = "Interlock gateway") -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._server_key = ec.generate_private_key(ec.SECP256R1())
        # Clients look roots up by name, so one run's must not be taken for another's.
        self._name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"{name} {os.urandom(4).hex()}")])
        may_sign = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        self.certificate = self._sign(
            self._draft(self._name, self._key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(may_sign, critical=True)
        )
        """In PEM. This is what the inside must trust."""
        self.context = lru_cache(_CACHED_CONTEXTS)(self._context)

    @cached_property
    def untrusted(self) -> "Authority":
        """Signs for servers whose own certificates do not verify. Nobody is told to trust it."""
        return Authority("Interlock: the real certificate did not verify")

    def issue(self, host: str) -> tuple[bytes, bytes]:
        """A server's certificate and key, in PEM."""
        try:
            name: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, host[:64])])
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        certificate = self._sign(
            self._draft(subject, self._server_key)
            .add_extension(x509.SubjectAlternativeName([name]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(issuer, critical=False)
        )
        key = self._server_key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return certificate, key

    def _context(self, host: str, protocols: tuple[str, ...] = ()) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate, key = self.issue(host)
        with _as_file(certificate) as chain_file, _as_file(key) as key_file:
            context.load_cert_chain(chain_file, key_file)
        context.set_alpn_protocols(protocols)
        context.num_tickets = 0
        return context

    def _draft(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now = datetime.datetime.now(datetime.UTC)
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - _SLACK)
            .not_valid_after(now + _LIFETIME)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        )

    def _sign(self, draft: x509.CertificateBuilder) -> bytes:
        return draft.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


@contextlib.contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """`ssl` loads keys only by path. This is the path of a pipe, so the key touches no disk."""
    reading, writing = os.pipe()
    try:
        with open(writing, "wb") as pipe:
            pipe.write(content)
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)
