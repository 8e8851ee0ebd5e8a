"""How to reach the API server: as a pod's service account, or by a kubeconfig file."""

import os
import ssl
import tempfile
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct

from interlock.model.errors import InterlockError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class Cluster(Struct, frozen=True):
    url: str
    tls: ssl.SSLContext
    token: str = ""
    server_name: str | None = None

    def __repr__(self) -> str:
        return f"Cluster({self.url!r})"


class _Server(Struct, rename="kebab"):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    tls_server_name: str | None = None
    insecure_skip_tls_verify: bool = False


class _User(Struct, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""


class _Context(Struct):
    cluster: str
    user: str = ""


class _Entry(Struct):
    name: str
    cluster: _Server | None = None
    user: _User | None = None
    context: _Context | None = None


class _Kubeconfig(Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None
    contexts: list[_Entry] | None = None


def load_cluster(kubeconfig: Path | None) -> Cluster:
    """Tokens and certificates rotate, so call this for every request."""
    try:
        return _from_kubeconfig(kubeconfig) if kubeconfig else _from_service_account()
    except ssl.SSLError:
        raise InterlockError(
            f"A certificate or key of {kubeconfig or SERVICE_ACCOUNT} cannot be used.",
            "Each must be PEM, and the key must be unencrypted and fit its certificate.",
        ) from None
    except OSError as error:
        raise InterlockError(
            f"Cannot read {error.filename}: {error.strerror}.",
            "Check the path."
            if kubeconfig
            else "Set automountServiceAccountToken: true on the sensor's pod.",
        ) from None


def _from_service_account() -> Cluster:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host:
        raise InterlockError("This is not a pod: KUBERNETES_SERVICE_HOST is not set.", "Give --kubeconfig.")
    url = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    tls = _trusting((SERVICE_ACCOUNT / "ca.crt").read_bytes())
    return Cluster(url, tls, _token((SERVICE_ACCOUNT / "token").read_bytes()))


def _from_kubeconfig(path: Path) -> Cluster:
    server, user = _current(path)
    if not server.server.startswith("https://") or server.insecure_skip_tls_verify:
        raise InterlockError(
            f"{path} does not verify the API server.",
            "Give it an https:// server and a certificate-authority, and drop insecure-skip-tls-verify.",
        )

    def content(data: bytes, name: str) -> bytes:
        return data or ((path.parent / name).read_bytes() if name else b"")

    tls = _trusting(content(server.certificate_authority_data, server.certificate_authority))
    token = _token(content(b"", user.token_file) or user.token.encode())
    if certificate := content(user.client_certificate_data, user.client_certificate):
        # The ssl module takes a key only from a file.
        with tempfile.NamedTemporaryFile(buffering=0) as both:
            both.write(certificate + b"\n" + content(user.client_key_data, user.client_key))
            tls.load_cert_chain(both.name, password="")
    elif not token:
        raise InterlockError(
            f"The current user of {path} has no token and no client certificate.",
            "Give it one: the sensor runs as root, so it runs no credential plugins.",
        )
    return Cluster(server.server.rstrip("/"), tls, token, server.tls_server_name)


def _current(path: Path) -> tuple[_Server, _User]:
    content = path.read_bytes()
    try:
        document = yaml.safe_load(content)
        config = msgspec.convert(document, _Kubeconfig)
    except (yaml.YAMLError, ValueError, msgspec.ValidationError) as error:
        # A YAML error quotes the file, which holds credentials.
        reason = str(error) if isinstance(error, msgspec.ValidationError) else "it is not YAML"
        raise InterlockError(
            f"{path} is not a kubeconfig ({reason}).", "Write one with `kubectl config`."
        ) from None

    def named(entries: list[_Entry] | None, name: str) -> _Entry:
        return next((entry for entry in entries or () if entry.name == name), _Entry(name))

    context = named(config.contexts, config.current_context).context
    server = named(config.clusters, context.cluster).cluster if context else None
    if context is None or server is None:
        raise InterlockError(
            f"{path} has no current context that names one of its clusters.",
            "Choose one with `kubectl config use-context`.",
        )
    return server, named(config.users, context.user).user or _User()


def _trusting(authority: bytes) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if authority:
        tls.load_verify_locations(cadata=authority.decode("ascii", "ignore") or " ")
    else:
        tls.load_default_certs()
    return tls


def _token(content: bytes) -> str:
    return "".join(content.decode("ascii", "ignore").split())
