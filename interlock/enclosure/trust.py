"""Make the programs inside trust the run's certificate authority, each in the store that it reads."""

import base64
import contextlib
import fcntl
import glob
import hashlib
import os
import re
import shutil
import sqlite3
import struct
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from cryptography import x509

from interlock.enclosure.files import Covers, catalog
from interlock.gateway.authority import root_files
from interlock.system.addresses import CA_VARIABLES

BUNDLE_NAME = "roots.pem"
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")
_CHROMIUM_STORES = (".pki/nssdb", ".local/share/pki/nssdb")
_JAVA_STORES = ("lib/security/cacerts", "jre/lib/security/cacerts")


def trust_by_variables(
    certificate: bytes, env: Mapping[str, str], show: Callable[[str, bytes], Path]
) -> dict[str, str]:
    """The variables to add. `show` puts a file where the programs can read it."""
    variables = _trust_in_files(certificate, env, show)
    # No variable names wget's roots, unless it was built with OpenSSL.
    system = Path(env.get("SYSTEM_WGETRC", "/etc/wgetrc"))
    settings = system.read_bytes() if os.access(system, os.R_OK) else b""
    settings += b"\nca_certificate = %s\n" % os.fsencode(variables["SSL_CERT_FILE"])
    return variables | {"SYSTEM_WGETRC": str(show("wgetrc", settings))}


def _trust_in_files(
    certificate: bytes, env: Mapping[str, str], show: Callable[[str, bytes], Path]
) -> dict[str, str]:
    bundle = show(BUNDLE_NAME, _bundle(certificate, env))
    show("sitecustomize.py", Path(__file__).with_name("sitecustomize.py").read_bytes())
    python_path = os.pathsep.join(filter(None, [str(bundle.parent), env.get("PYTHONPATH")]))
    return _variables(bundle) | {"PYTHONPATH": python_path}


def trust_inside(certificate: bytes, env: Mapping[str, str], covers: Covers, home: str) -> dict[str, str]:
    variables, bundle = _trust_in_files(certificate, env, covers.show), _bundle(certificate, env)
    if bundles := list(filter(os.path.isfile, catalog()["bundles"])):
        covers.file(bundles, bundle)
        # A sandbox inside may hide the user's home, but hardly this.
        variables |= _variables(bundles[0])
    if stores := _java_stores(env, home):
        covers.file(stores, java_store(_certificates(bundle)))
    return variables


@contextlib.contextmanager
def trust_in_chromium(certificate: bytes, covers: Covers, home: str) -> Iterator[None]:
    folders = [Path(home, each) for each in _CHROMIUM_STORES]
    files = {"cert9.db": nss_store(certificate), "key4.db": _database("nssPrivate", [])}
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            # Removing the folder would take another enclosure's cover with it, so the last one does that.
            stack.callback(os.close, lock := os.open(home, os.O_RDONLY))
            fcntl.flock(lock, fcntl.LOCK_SH)
            stack.callback(_remove_if_unused, folders[0], lock)
        if os.path.isdir(home) and not any(map(os.path.isdir, folders)):
            covers.make_folder(folders[0])
        for folder in folders:
            covers.folder(folder, files, writable=True)
        yield


def _remove_if_unused(folder: Path, lock: int) -> None:
    with contextlib.suppress(OSError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        folder.rmdir()
        folder.parent.rmdir()


def _variables(bundle: str | Path) -> dict[str, str]:
    return dict.fromkeys(CA_VARIABLES, str(bundle))


def _bundle(certificate: bytes, env: Mapping[str, str]) -> bytes:
    """The real roots stay, for the hosts that are tunnelled. A key that is kept beside them does not."""
    text = b"\n".join([*(path.read_bytes() for path in root_files(env)), certificate])
    return b"".join(dict.fromkeys(match[0] + b"\n" for match in _CERTIFICATE.finditer(text)))


def _certificates(pem: bytes) -> list[bytes]:
    return [base64.b64decode(body + b"==") for body in _CERTIFICATE.findall(pem)]


def _java_stores(env: Mapping[str, str], home: str) -> list[str]:
    """JAVA_TOOL_OPTIONS could name a store too, but every Java program would then print a line about it."""
    homes = [
        path for each in catalog()["java_homes"] for path in glob.glob(each.replace("~", glob.escape(home)))
    ]
    if java := shutil.which("java", path=env.get("PATH")):
        homes.append(str(Path(java).resolve().parent.parent))
    homes += filter(None, [env.get("JAVA_HOME")])
    return [path for each in homes for store in _JAVA_STORES if os.path.isfile(path := f"{each}/{store}")]


def java_store(certificates: list[bytes]) -> bytes:
    """In the JKS format, which every Java reads, and with the password that `cacerts` always has."""
    trusted = 2
    body = struct.pack("!III", 0xFEEDFEED, 2, len(certificates))
    for number, der in enumerate(certificates):
        body += struct.pack("!IH8sQH5sI", trusted, 8, b"root%04d" % number, 0, 5, b"X.509", len(der)) + der
    return body + hashlib.sha1("changeit".encode("utf-16-be") + b"Mighty Aphrodite" + body).digest()


def nss_store(certificate: bytes) -> bytes:
    """Chromium's: a row for the certificate and one for the trust in it, with a column for each attribute."""
    (der,), parsed = _certificates(certificate), x509.load_pem_x509_certificate(certificate)
    serial = parsed.serial_number.to_bytes(parsed.serial_number.bit_length() // 8 + 1)
    name, yes, no = parsed.subject.public_bytes(), b"\1", b"\0"
    trust_class, trusted_issuer, must_verify = (bytes.fromhex(f"ce5343{end}") for end in ("53", "52", "53"))
    # The numbers are those of PKCS #11, and NSS's own.
    both = {
        0x1: yes,
        0x2: no,
        0x3: b"Interlock",
        0x81: name,
        0x82: bytes([2, len(serial)]) + serial,
        0x170: yes,
    }
    held = {0x0: (1).to_bytes(4), 0x11: der, 0x80: bytes(4), 0x101: name, 0x102: hashlib.sha1(name).digest()}
    trust = {
        0x0: trust_class,
        0xCE536358: trusted_issuer,
        0xCE536360: no,
        0xCE5363B4: hashlib.sha1(der).digest(),
    }
    trust |= dict.fromkeys((0xCE536359, 0xCE53635A, 0xCE53635B), must_verify)
    return _database("nssPublic", [both | held, both | trust])


def _database(table: str, rows: list[dict[int, bytes]]) -> bytes:
    attributes = sorted({0x0}.union(*rows))
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        columns = ", ".join(f"a{each:x}" for each in attributes)
        database.execute(f"CREATE TABLE {table} (id PRIMARY KEY UNIQUE ON CONFLICT ABORT, {columns})")
        values = [(number, *map(row.get, attributes)) for number, row in enumerate(rows, 1)]
        database.executemany(f"INSERT INTO {table} VALUES (?{', ?' * len(attributes)})", values)
        database.commit()
        return database.serialize()
