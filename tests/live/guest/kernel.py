"""Debian's kernel for the guest, downloaded and unpacked once. Nothing is installed."""

import hashlib
import lzma
import pathlib
import re
import shutil
import tempfile

from lab import run

CACHE = pathlib.Path("/var/cache/headgate-guest")
MODULES = (
    "virtio_pci virtio_console 9pnet_virtio 9p overlay vfio_iommu_type1 vfio_pci sch_ingress "
    "cls_bpf virtio_net e1000e vmxnet3 igb").split()


def unpacked():
    """A folder with `kernel`, `busybox`, and in `lib/` these modules and those that they need."""
    folder = CACHE / hashlib.sha256(pathlib.Path(__file__).read_bytes()).hexdigest()[:12]
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            scratch = pathlib.Path(name)
            _download(scratch)
            for package in scratch.glob("*.deb"):
                run("dpkg-deb", "--extract", package, scratch / "root", timeout=600)
            _select(scratch / "root", scratch / "selected")
            (scratch / "selected").rename(folder)
    return folder


def make_initramfs(folder):
    tree = folder / "initramfs"
    shutil.copytree(unpacked(), tree, ignore=shutil.ignore_patterns("kernel"))
    shutil.copy(pathlib.Path(__file__).with_name("init.sh"), tree / "init")
    image = folder / "initramfs.cpio"
    run(tree / "busybox", "cpio", "-o", "-H", "newc", "-F", image, cwd=tree,
        input=run("find", ".", cwd=tree).stdout)
    return image


def _download(folder):
    def attempt(check):
        depends = run("apt-cache", "depends", "linux-image-amd64", check=check).stdout
        images = re.findall(r"Depends: (linux-image-\S+)", depends)
        return images and run("apt-get", "download", *images, "busybox-static", cwd=folder,
                              check=check, timeout=900).returncode == 0

    # Debian withdraws old kernels, so a stale index may name one that is gone.
    if not attempt(check=False):
        run("apt-get", "update", timeout=900)
        assert attempt(check=True), "APT knows no linux-image-amd64"


def _decompressed(image):
    """QEMU also boots the ELF file inside an image, which spares the guest seconds of unpacking."""
    start = image.find(b"\xfd7zXZ\0", 0, 1 << 16)
    return image if start < 0 else lzma.LZMADecompressor().decompress(image[start:])


def _select(root, folder):
    image = next(root.glob("boot/vmlinuz-*"))
    release = image.name.removeprefix("vmlinuz-")
    modules = folder / "lib/modules" / release
    modules.mkdir(parents=True)
    (folder / "kernel").write_bytes(_decompressed(image.read_bytes()))
    shutil.copy(next(root.glob("**/bin/busybox")), folder)
    files = {path.name.split(".")[0].replace("-", "_"): path for path in root.rglob("*.ko*")}
    wanted = list(MODULES)
    while wanted:
        if path := files.pop(wanted.pop().replace("-", "_"), None):  # Or else it is built in.
            wanted += run("modinfo", "-F", "depends", path).stdout.strip().split(",")
            content = path.read_bytes()
            (modules / path.name.removesuffix(".xz")).write_bytes(
                lzma.decompress(content) if path.suffix == ".xz" else content)
    run("depmod", "--basedir", folder, release)
