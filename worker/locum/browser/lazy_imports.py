"""Finds the modules that the start archive leaves out, and downloads them on first use."""

import zipimport
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.machinery import ModuleSpec


class LazyArchiveFinder:
    def __init__(self, archives: Mapping[str, str], download: Callable[[str], str]) -> None:
        """`archives` maps an archive's name to its modules' names, separated by spaces."""
        self._archive_names = {
            module: archive for archive, modules in archives.items() for module in modules.split()
        }
        self._download = cache(download)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name not in self._archive_names:
            return None
        try:
            archive_path = self._download(self._archive_names[name])
        except Exception as error:
            raise ImportError(f"{name} could not be downloaded: {error}", name=name) from None
        folder = "/".join([archive_path, *name.split(".")[:-1]])
        return zipimport.zipimporter(folder).find_spec(name)
