"""Run tests on Debian 12's kernels, under emulation: `boot.py [--kernel 6.1] [-- PYTEST ARGUMENTS]`.

A guest has one CPU and no network device, and sees this machine's files read-only. The kernels are unpacked
into .tools/kernels, and never installed. With no arguments it runs the tests that are marked `each_kernel`.
"""

import argparse
import compileall
import lzma
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".tools" / "kernels"
PACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
# In the order of loading. One that a kernel has built in, or does not have, is passed over.
MODULES = (
    *("virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci"),
    *("netfs", "fscache", "9pnet", "9pnet_virtio", "9p", "inet_diag", "tcp_diag"),
)
QEMU = "qemu-system-x86_64"
# The guest's clock follows its instructions, so its time-outs hold however slow or busy the host is.
MACHINE = "-accel tcg -icount shift=0 -cpu Nehalem -smp 1 -m 3072 -nodefaults -nic none -no-reboot"
COMMAND_LINE = "console=ttyS0 quiet panic=-1 tsc=reliable tsc_early_khz=3000000 mitigations=off"
SHARE = "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"
PYTEST = ("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest", "-q", "--color=no")
PYTEST += ("-p", "timeout", "-p", "no:cacheprovider")
EACH_KERNEL = ("-m", "each_kernel", "tests/sensor/test_doctor.py", "tests/sensor/test_each_kernel.py")
PASSED = "All passed on this kernel."
INIT = """#!/busybox sh
set -e
for module in {modules}; do if [ -e /$module.ko ]; then /busybox insmod /$module.ko; fi; done
/busybox mkdir /host
/busybox mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
/busybox mount -t proc none /host/proc
/busybox mount -t sysfs none /host/sys
/busybox mount -t cgroup2 none /host/sys/fs/cgroup
/busybox mount -t devtmpfs none /host/dev
/busybox mkdir /host/dev/pts /host/dev/shm
/busybox mount -t devpts none /host/dev/pts
/busybox ln -s /proc/self/fd /host/dev/fd
for folder in run var/cache var/tmp dev/shm; do /busybox mount -t tmpfs none /host/$folder; done
/busybox chmod 755 /host/run /host/var/cache
/busybox ip link set lo up
exec /busybox switch_root /host /bin/sh -c {job}
"""


def unpack(package, folder, wanted):
    """Keeps each file for whose path `wanted` gives a name. The folder appears only once it is whole."""
    if folder.exists():
        return
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        got = subprocess.run(["apt-get", "download", package], cwd=work, capture_output=True, text=True)
        if got.returncode:
            sys.exit(f"Cannot download {package}. Run `apt-get update` first.\n{got.stderr}")
        (archive,), kept = Path(work).glob("*.deb"), Path(work, "kept")
        kept.mkdir()
        with (
            subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as dpkg,
            tarfile.open(fileobj=dpkg.stdout, mode="r|") as files,
        ):
            for file in files:
                if file.isfile() and (name := wanted(file.name)):
                    content = files.extractfile(file).read()
                    (kept / name).write_bytes(
                        lzma.decompress(content) if file.name.endswith(".xz") else content
                    )
                    (kept / name).chmod(0o755)
        kept.rename(folder)


def fetch_kernel(series):
    """Debian's newest of that series, as far as apt knows."""
    depends = subprocess.run(
        ["apt-cache", "depends", PACKAGES[series]], capture_output=True, text=True
    ).stdout
    package = re.search(rf"linux-image-{re.escape(series)}\.\S+", depends)
    if not package:
        sys.exit(f"apt knows of no Linux {series}. This needs Debian 12 on x86_64, and `apt-get update`.")

    def wanted(path):
        name = Path(path).name.removesuffix(".xz")
        if name.startswith("vmlinuz-"):
            return "vmlinuz"
        return name if name.endswith(".ko") and name.removesuffix(".ko") in MODULES else ""

    unpack(package[0], CACHE / package[0], wanted)
    return CACHE / package[0]


def write_initramfs(folder, kernel, arguments):
    unpack("busybox-static", CACHE / "busybox", lambda path: "busybox" * path.endswith("bin/busybox"))
    for file in (*kernel.glob("*.ko"), CACHE / "busybox/busybox"):
        shutil.copy(file, folder)
    variables = (f"PATH={os.environ['PATH']}", "TMPDIR=/var/tmp", "HOME=/var/tmp", "LANG=C.UTF-8")
    command = shlex.join(("env", "-i", *variables, "INTERLOCK_TEST_REQUIRE_ALL=1", *PYTEST, *arguments))
    # The emulator exits when the guest resets, as it also does on a panic.
    job = f"cd {shlex.quote(str(ROOT))} && uname -sr && {command} && echo {PASSED}"
    job += "; sleep 0.2; echo 0 > /proc/sys/kernel/printk; echo b > /proc/sysrq-trigger"
    (folder / "init").write_text(INIT.format(modules=" ".join(MODULES), job=shlex.quote(job)))
    (folder / "init").chmod(0o755)
    names = "".join(f"{file.name}\n" for file in folder.iterdir())
    cpio = [folder / "busybox", "cpio", "-o", "-H", "newc", "-F", "initramfs"]
    subprocess.run(cpio, cwd=folder, input=names, text=True, check=True, capture_output=True)
    return folder / "initramfs"


def passes_on(series, arguments, minutes):
    kernel, passed = fetch_kernel(series), False
    began = os.times()
    with tempfile.TemporaryDirectory() as folder:
        initramfs = write_initramfs(Path(folder), kernel, arguments)
        command = ["nice", QEMU, *MACHINE.split(), "-display", "none", "-serial", "stdio", "-virtfs", SHARE]
        command += ["-kernel", kernel / "vmlinuz", "-initrd", initramfs, "-append", COMMAND_LINE]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as guest:
            limit = threading.Timer(60 * minutes, guest.kill)
            limit.start()
            try:
                for line in guest.stdout:
                    print(text := line.decode(errors="replace").rstrip(), flush=True)
                    passed = passed or text == PASSED
            finally:
                limit.cancel()
                guest.kill()
    ended = os.times()
    cpu = ended.children_user + ended.children_system - began.children_user - began.children_system
    verdict = "passed" if passed else "FAILED"
    print(
        f"Linux {series} {verdict} after {ended.elapsed - began.elapsed:.0f} s, and {cpu:.0f} CPU s.",
        flush=True,
    )
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kernel", choices=PACKAGES, action="append", help="default: each")
    parser.add_argument("--minutes", type=float, default=30, help="after which a guest is ended (30)")
    parser.add_argument("arguments", nargs="*", default=EACH_KERNEL)
    options = parser.parse_args()
    if not shutil.which(QEMU):
        sys.exit(f"There is no {QEMU}. Install it: apt install qemu-system-x86")
    # The guest cannot keep what it compiles.
    compileall.compile_dir(ROOT / "interlock", quiet=1)
    subprocess.run(["env", *PYTEST, "--collect-only", *options.arguments], cwd=ROOT, capture_output=True)
    results = [passes_on(series, options.arguments, options.minutes) for series in options.kernel or PACKAGES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
