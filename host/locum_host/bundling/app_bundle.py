"""The app's Python modules and data, packed as the one file that the page hands to the Worker."""

import json
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from ..errors import HostError
from ..keys import refuse_configured_keys
from .assets import archived_modules
from .imports import follow_imports
from .packages.archive import Package
from .packages.resolve import cache_folder, resolve
from .settings import declared_files, read_dependencies, read_settings, refuse_env_files

MAX_BUNDLE_BYTES = 256 * 2**20
PACKAGES_FOLDER = "locum/packages/"
BROWSER_ONLY_MODULES = frozenset({"js", "micropip", "pyodide", "pyodide_js"})
HOW_TO_SHIP = (
    "A file of your own is shipped only if it is imported from the app's folder, or is declared "
    "as `data` under [tool.locum]."
)


@dataclass
class AppBundle:
    entry: str
    files: dict[str, Path]
    needs_rest: bool
    missing_packages: dict[str, str]
    """What a Worker lacks without the dependencies, and where each is imported."""
    dependencies: list[str]

    @cached_property
    def packages(self) -> list[Package]:
        """Not resolved until it is needed, since that can take a download."""
        return resolve(self.dependencies)

    @property
    def package_modules(self) -> set[str]:
        return {module for package in self.packages for module in package.modules}

    def package_files(self) -> dict[str, Path]:
        """By their path in a site."""
        names = [package.file_name for package in self.packages]
        return {f"{PACKAGES_FOLDER}{name}": cache_folder() / name for name in names}

    def encode(self, *, proxy: bool, offline: bool = False) -> bytes:
        """A line of JSON, then the files' bytes. `AppHeader` in control.ts is the reader's side."""
        if sum(path.stat().st_size for path in self.files.values()) > MAX_BUNDLE_BYTES:
            raise HostError(f"The app and its data are over {MAX_BUNDLE_BYTES // 2**20} MiB.")
        contents = {name: path.read_bytes() for name, path in self.files.items()}
        for name, content in contents.items():
            refuse_configured_keys(name, content)
        header = {
            "entry": self.entry,
            "files": [{"path": name, "size": len(content)} for name, content in contents.items()],
            "needs_rest": self.needs_rest or bool(self.packages),
            "packages": [
                {"url": name.removeprefix("locum/"), "size": path.stat().st_size}
                for name, path in self.package_files().items()
            ],
            "proxy": proxy,
            "offline": offline,
            # `locum dev` serves one app after another at the same address.
            "name": sha256(bytes(self.files[self.entry])).hexdigest()[:12] if proxy else "",
        }
        return b"".join([json.dumps(header).encode(), b"\n", *contents.values()])

    def require_packages(self) -> None:
        for package in sorted(self.missing_packages.keys() - self.package_modules):
            raise HostError(
                f"{self.missing_packages[package]} imports {package}, which the Worker does not "
                f"have. List a package under `dependencies` in the `# /// script` block of "
                f"{self.entry}. {HOW_TO_SHIP}"
            )


def site_name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix()


def bundle_app(app: Path) -> AppBundle:
    folder = app.parent
    data = declared_files(folder, read_settings(app).data)
    imports = follow_imports(app, also={path for path in data if path.suffix == ".py"})
    declared = {path.stem for path in data if path.suffix == ".py"}
    provided = map(archived_modules, ("start", "rest", "chardet", "built_in"))
    available = declared.union(BROWSER_ONLY_MODULES, *provided)
    files = {site_name(path, folder): path for path in sorted(imports.files | data)}
    refuse_env_files(files, folder)
    return AppBundle(
        entry=site_name(app, folder),
        files=files,
        needs_rest=not archived_modules("rest").isdisjoint(imports.external),
        missing_packages={
            package: place
            for package, place in imports.required.items()
            if package not in available
        },
        dependencies=read_dependencies(app),
    )
