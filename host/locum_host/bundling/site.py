"""`locum build`: writes an app as a static site."""

import json
from pathlib import Path

from ..errors import HostError
from ..keys import refuse_configured_keys
from .app_bundle import bundle_app
from .assets import runtime_files
from .notices import NOTICES, package_notices
from .offline import SCRIPT, service_worker
from .page import page_files, require_relative_urls
from .settings import BUILD_RECORD, read_settings
from .trial import try_importing


def build_site(app: Path, output: Path, *, with_page: bool = True) -> None:
    sizes = write_site(app, output, with_page=with_page)
    print(f"Built {output}\n\nThese files are public. Anyone who opens the page can read them:")
    for name, size in sizes:
        print(f"  {size:>11,} B  {name}")


def write_site(
    app: Path, output: Path, *, with_page: bool = True, try_import: bool = True
) -> list[tuple[str, int]]:
    """Everything is checked before anything is written. Returns each part's name and size."""
    offline = read_settings(app).offline
    if offline and not with_page:
        raise HostError("`offline = true` stores the page too, so it cannot go with --no-page.")
    bundle = bundle_app(app)
    bundle.require_packages()
    page = page_files(app) if with_page else {}
    require_relative_urls(page, app.parent)
    own_files = [*bundle.files.items(), *page.items()]
    if inside := [name for name, path in own_files if path.resolve().is_relative_to(output)]:
        raise HostError(f"{output} holds the app's own {inside[0]}. Choose another folder.")

    site = {name: path.read_bytes() for name, path in page.items()}
    for name, content in site.items():
        refuse_configured_keys(name, content)
    site["locum/app.bundle"] = bundle.encode(proxy=False, offline=offline)
    site |= {name: path.read_bytes() for name, path in bundle.package_files().items()}
    own_files += bundle.package_files().items()
    runtime = {name: path.read_bytes() for name, path in runtime_files().items()}
    runtime[NOTICES] += package_notices(bundle.packages).encode()
    if try_import:
        try_importing(app, bundle)
    if offline:
        site[SCRIPT] = service_worker(site | runtime)
    _write(output, site | runtime)
    sizes = [(name, path.stat().st_size) for name, path in own_files]
    return [*sizes, ("locum/ (Locum, Pyodide and pydantic)", sum(map(len, runtime.values())))]


def _write(output: Path, files: dict[str, bytes]) -> None:
    """Replaces an earlier build, and leaves any other file in the folder alone."""
    record = output / BUILD_RECORD
    try:
        earlier = set(json.loads(record.read_bytes())["files"]) if record.exists() else set()
    except (ValueError, KeyError, TypeError):
        raise HostError(f"{record} is damaged. Empty {output}, and build again.") from None
    for name in files.keys() - earlier:
        if (output / name).exists():
            raise HostError(f"{output / name} exists and is not from a build, so it is left alone.")
    for name in earlier - files.keys():
        if (output / name).parent.resolve().is_relative_to(output):
            (output / name).unlink(missing_ok=True)
    # The record goes first, so that a build that is cut short can be repeated.
    listing = json.dumps({"version": 1, "files": sorted(files)}, indent=1).encode()
    for name, content in {BUILD_RECORD: listing, **files}.items():
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        (output / name).write_bytes(content)
