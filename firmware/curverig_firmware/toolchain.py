"""Clang and lld, from the pinned ziglang wheel."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import ziglang

from curverig_common.errors import InputError
from curverig_firmware.cache import cached
from curverig_firmware.recipe import Target
from curverig_firmware.sources import INCLUDE_FOLDERS, LINK_SCRIPT, Tree, write_files

_ZIG_FOLDER = Path(ziglang.__file__).parent
_HEADERS = _ZIG_FOLDER / "lib/include"
VERSION = version("ziglang")

CLANG = (str(_ZIG_FOLDER / "zig"), "clang", "-nostdinc", f"-isystem{_HEADERS}")
COMMON_FLAGS = ("-gdwarf-4", "-ffreestanding", "-ffunction-sections", "-fdata-sections")
OUR_FLAGS = (
    *("-std=gnu11", "-O2", "-Wall", "-Wextra", "-Werror", "-Wno-unused-command-line-argument"),
    *("-fno-strict-aliasing", "-fomit-frame-pointer", "-fno-unwind-tables"),
    *(f"-I{folder}" for folder in INCLUDE_FOLDERS),
)


def run(command: Sequence[str], folder: Path | None = None) -> str:
    """Gives the tool's warnings, or raises with its errors."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise InputError(f"the build failed:\n{done.stderr.strip()}")
    return done.stderr


def compile_file(tree: Tree, name: str, target: Target, flags: Sequence[str] = ()) -> bytes:
    """Compiles in a folder that holds only the files in the cache key, so that no input can be missed."""
    files = tree.closure(name)
    arguments = [*target.clang_flags, *COMMON_FLAGS, *OUR_FLAGS, *flags, "-c", name, "-o", "out.o"]

    def produce() -> bytes:
        with tempfile.TemporaryDirectory(prefix="curverig-") as folder:
            write_files(Path(folder), files)
            no_paths = ["-fdebug-compilation-dir=.", f"-fdebug-prefix-map={_HEADERS}=include"]
            (target.run_clang or run)([*CLANG, *no_paths, *arguments], Path(folder))
            return Path(folder, "out.o").read_bytes()

    return cached((VERSION, arguments, files), produce)


def link(tree: Tree, objects: Mapping[str, bytes], target: Target, flags: Sequence[str] = ()) -> bytes:
    """Links objects, given by the names of their sources."""
    scripts = tree.closure(LINK_SCRIPT)
    names = [f"{number}-{Path(source).name}.o" for number, source in enumerate(objects)]
    arguments = [*flags, "--gc-sections", "--nmagic", "-T", LINK_SCRIPT, *names]
    arguments += ["-z", "dead-reloc-in-nonalloc=.curverig_*=0", "-o", "out.elf"]

    def produce() -> bytes:
        with tempfile.TemporaryDirectory(prefix="curverig-") as folder:
            write_files(Path(folder), scripts)
            for name, data in zip(names, objects.values(), strict=True):
                Path(folder, name).write_bytes(data)
            run([CLANG[0], "ld.lld", *arguments], Path(folder))
            return Path(folder, "out.elf").read_bytes()

    return cached((VERSION, arguments, scripts, objects), produce)
