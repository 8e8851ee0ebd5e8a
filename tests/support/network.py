"""A test network: a machine with an unprivileged user, and an internet of mock hosts with real names.

Two network namespaces are joined by a veth pair, and neither has any other way out. The machine also has a
mount namespace, with its own resolver, accounts, /run and trusted CA. Mocks run in the test's own process, on
sockets that `listen` and `bind` make in the right namespace. Building it takes root.
"""

import contextlib
import ctypes
import datetime
import os
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dns.exception
import dns.message
import dns.rdatatype
import dns.rrset
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.command import INTERLOCK
from tests.support.needs import ROOT, TOOLS

USER, UID = "tester", 61000
RESOLVER = "198.51.100.53"
MACHINE = "192.0.2.2"
"""The machine's own address, as the internet sees it."""
BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_CLONE_NEWNET = 0x40000000
_PEM = serialization.Encoding.PEM


class Network:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="net-"))
        self.folder.chmod(0o755)
        self.lookups = []
        """Every name that the resolver was asked for."""
        self._numbers, self._sockets, self._processes = {}, [], []
        self._ca_key = ec.generate_private_key(ec.SECP256R1())
        self.ca_file = self.folder / "ca.pem"
        self.ca_file.write_bytes(_certificate("Test CA", self._ca_key, self._ca_key).public_bytes(_PEM))
        self.home, self.work = self._own(self.folder / "home"), self._own(self.folder / "home" / "work")
        self.runtime = f"/run/user/{UID}"
        self._machine, self._internet = self._hold("--net", "--mount"), self._hold("--net")
        self._wire()
        self._furnish()
        threading.Thread(target=self._resolve, args=[self.bind(RESOLVER, 53)], daemon=True).start()

    def address(self, name, family=socket.AF_INET):
        """Where a host lives. Asking puts its name into the resolver, with the names under it."""
        if name == "localhost":
            return "::1" if family == socket.AF_INET6 else "127.0.0.1"
        if ":" in name or name.replace(".", "").isdigit():
            return name
        number = self._numbers.setdefault(name, 100 + len(self._numbers))
        return f"2001:db8:1::{number}" if family == socket.AF_INET6 else f"198.51.100.{number}"

    def bind(self, name, port, kind=socket.SOCK_DGRAM, family=socket.AF_INET):
        """A socket of that host. `localhost` and other loopback addresses are the machine's."""
        address = self.address(name, family)
        made = self.socket(family, kind, remote=not address.startswith(("127.", "::1")))
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.setsockopt(socket.SOL_IP, 15, 1)  # IP_FREEBIND
        made.bind((address, port))
        return made

    def listen(self, name, port, family=socket.AF_INET):
        listener = self.bind(name, port, socket.SOCK_STREAM, family)
        listener.listen(128)
        return listener

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM, *, remote=False):
        """A socket on the machine, outside any enclosure, or else on the internet."""

        def make():
            with open(f"/proc/{self._internet if remote else self._machine}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0
            return socket.socket(family, kind)

        with ThreadPoolExecutor(1) as thread:
            self._sockets.append(thread.submit(make).result())
        return self._sockets[-1]

    def tls(self, name, *, trusted=True):
        """A server's context, with a certificate that the machine trusts or that signs itself."""
        key = ec.generate_private_key(ec.SECP256R1())
        signer = (self._ca_key, "Test CA") if trusted else (key, name)
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        with tempfile.NamedTemporaryFile() as file:
            file.write(_certificate(name, key, *signer).public_bytes(_PEM) + key.private_bytes(_PEM, *plain))
            file.flush()
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(file.name)
        return context

    def write(self, path, content, mode=0o600):
        """A file of the user's. `~/` is the home, and a relative path is in the working folder."""
        path = self.home / path[2:] if str(path).startswith("~/") else self.work / path
        for folder in reversed([folder for folder in path.parents if not folder.exists()]):
            self._own(folder)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        os.chown(path, UID, UID)
        return path

    def seen_from_outside(self, path):
        """Where the test finds a path of the machine's."""
        return f"/proc/{self._machine}/root{path}"

    def command(self, argv, *, env=None, cwd=None, root=False):
        """The command line that runs `argv` on the machine. The process keeps its pid."""
        folders = [Path(sys.executable).parent, "/usr/local/bin:/usr/bin:/bin:/usr/sbin", TOOLS / "conda/bin"]
        variables = {
            "HOME": self.home,
            "USER": USER,
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "PATH": ":".join(map(str, folders)),
            "XDG_RUNTIME_DIR": self.runtime,
            **(env or {}),
        }
        user = [] if root else [f"--setuid={UID}", f"--setgid={UID}"]
        enter = ["nsenter", f"--target={self._machine}", "--net", "--mount", *user]
        settings = [f"{name}={value}" for name, value in variables.items()]
        return [*enter, "env", "-i", f"--chdir={cwd or self.work}", *settings, *map(str, argv)]

    def run(self, argv, *, env=None, cwd=None, root=False, **options):
        options = {"capture_output": True, "text": True, "timeout": 120, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run(self.command(argv, env=env, cwd=cwd, root=root), **options)

    def popen(self, argv, *, env=None, cwd=None, root=False, **options):
        """It is killed when the network closes."""
        self._processes.append(subprocess.Popen(self.command(argv, env=env, cwd=cwd, root=root), **options))
        return self._processes[-1]

    def interlock(self, *arguments, **options):
        return self.run([INTERLOCK, *arguments], **options)

    def close(self):
        for process in reversed(self._processes):
            process.kill()
            process.wait()
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _own(self, folder):
        folder.mkdir()
        os.chown(folder, UID, UID)
        return folder

    def _hold(self, *kinds):
        """The pid of a process that keeps new namespaces alive."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._processes.append(
            holder := subprocess.Popen(["unshare", *kinds, "sh", "-c", "echo; cat"], **pipes)
        )
        assert holder.stdout.readline(), "cannot make namespaces"
        return holder.pid

    def _wire(self):
        def configure(pid, *lines):
            command = ["nsenter", f"--target={pid}", "--net", "ip", "-batch", "-"]
            subprocess.run(command, input="\n".join(["link set lo up", *lines]), text=True, check=True)

        configure(
            self._internet,
            f"link add eth0 type veth peer name eth0 netns {self._machine}",
            "address add 192.0.2.1/24 dev eth0",
            "address add 2001:db8::1/64 dev eth0 nodad",
            "link set eth0 address 02:00:00:00:00:01 up",
            "neighbour add 2001:db8::2 lladdr 02:00:00:00:00:02 dev eth0",
            "route add local 198.51.100.0/24 dev lo",
            "route add local 2001:db8:1::/64 dev lo",
        )
        configure(
            self._machine,
            f"address add {MACHINE}/24 dev eth0",
            "address add 2001:db8::2/64 dev eth0 nodad",
            "link set eth0 address 02:00:00:00:00:02 up",
            "neighbour add 2001:db8::1 lladdr 02:00:00:00:00:01 dev eth0",
            "route add default via 192.0.2.1",
            "route add default via 2001:db8::1",
        )

    def _furnish(self):
        files = {
            "/etc/resolv.conf": f"nameserver {RESOLVER}\n",
            "/etc/hosts": f"127.0.0.1 localhost {socket.gethostname()}\n::1 localhost\n",
            "/etc/passwd": f"root:x:0:0::/root:/bin/sh\n{USER}:x:{UID}:{UID}::{self.home}:/bin/sh\n",
            "/etc/group": f"root:x:0:\n{USER}:x:{UID}:\n",
            BUNDLE: Path(BUNDLE).read_text() + self.ca_file.read_text(),
        }
        steps = [["mount", "-t", "tmpfs", "-o", "mode=755", "run", "/run"]]
        steps.append(["install", "-d", "-m700", f"-o{UID}", f"-g{UID}", self.runtime])
        for number, (path, text) in enumerate(files.items()):
            (copy := self.folder / f"etc{number}").write_text(text)
            steps.append(["mount", "--bind", copy, path])
        # The interpreter or the checkout may lie in a folder that is closed to other users. The machine has
        # an empty one in its place, which holds nothing but them.
        closed = {}
        for needed in {Path(path).resolve() for path in (sys.base_prefix, sys.prefix, ROOT)}:
            if shut := [folder for folder in needed.parents if not folder.stat().st_mode & 1]:
                closed.setdefault(shut[-1], []).append(needed)
        for number, (folder, kept) in enumerate(closed.items()):
            stand_in = Path(f"/run/open{number}")
            for path in sorted(kept):
                steps.append(["mkdir", "-p", place := stand_in / path.relative_to(folder)])
                steps.append(["mount", "--rbind", path, place])
            steps.append(["mount", "--rbind", stand_in, folder])
        script = "\n".join(shlex.join(map(str, step)) for step in steps)
        subprocess.run(["nsenter", f"--target={self._machine}", "--mount", "sh", "-ec", script], check=True)

    def _resolve(self, server):
        with contextlib.suppress(OSError):
            while (received := server.recvfrom(65536))[1]:
                with contextlib.suppress(dns.exception.DNSException, IndexError):
                    server.sendto(self._answer(dns.message.from_wire(received[0])), received[1])

    def _answer(self, query):
        question, reply = query.question[0], dns.message.make_response(query, recursion_available=True)
        self.lookups.append(name := question.name.to_text(omit_final_dot=True))
        known = [host for host in list(self._numbers) if f".{name.lower()}".endswith(f".{host}")]
        family = {dns.rdatatype.A: socket.AF_INET, dns.rdatatype.AAAA: socket.AF_INET6}.get(question.rdtype)
        if not known:
            reply.set_rcode(3)
        elif family:
            address = self.address(max(known, key=len), family)
            reply.answer.append(dns.rrset.from_text(question.name, 60, "IN", question.rdtype, address))
        return reply.to_wire()


def _certificate(name, key, signer, issuer=None):
    """Without an issuer it is a CA's own."""

    def named(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = (
        x509.CertificateBuilder(named(issuer or name), named(name), key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - day)
        .not_valid_after(now + day)
        .add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
    )
    if issuer:
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    else:
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        builder = builder.add_extension(usage, critical=True)
    return builder.sign(signer, hashes.SHA256())
