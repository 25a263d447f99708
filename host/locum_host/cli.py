"""The `locum` command. Each subcommand imports only what it needs, to start quickly."""

import io
import os
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

import typer

from locum import LocumError

from .env_file import load_env_file
from .errors import HostError
from .terminal import escape_standard_streams, tell

cli = typer.Typer(
    help="Run a Python agent in a web page, or natively.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

App = Annotated[Path, typer.Argument(help="A Python file that defines `agent`.", metavar="APP")]
Port = Annotated[
    int | None,
    typer.Option(min=0, max=65535, help="By default 8765, or a free one if that is busy."),
]
Origins = Annotated[list[str] | None, typer.Option(help="A page's origin. Repeatable.")]
Auth = Annotated[str | None, typer.Option(help="MODULE:FUNCTION that gives a request's user.")]
Shell = Annotated[bool, typer.Option("--shell", help="Let the page's agent run commands here.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"locum {version('locum')}")
        raise typer.Exit


@cli.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


@cli.command()
def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Write a small working app with a test. Nothing is overwritten."""
    from .scaffold import write_starter

    write_starter(folder)


@cli.command()
def demo(port: Port = None) -> None:
    """Serve the offline demos. Their models are scripted."""
    from .demos import serve_demos

    escape_standard_streams()
    serve_demos(port, open_browser=os.isatty(1))


@cli.command()
def dev(app: App, port: Port = None, shell: Shell = False) -> None:
    """Serve an app on loopback, reload it on save, and hold the API key for it."""
    from .dev.server import serve

    serve(_prepared(app), port, shell=shell)


@cli.command()
def build(
    app: App,
    output: Annotated[Path, typer.Option("--output", "-o", help="The site's folder.")],
    page: Annotated[
        bool, typer.Option(help="--no-page writes only locum/, for a bundler's site.")
    ] = True,
) -> None:
    """Write an app as a static site, for any file server."""
    from .bundling.site import build_site

    build_site(_prepared(app), output.resolve(), with_page=page)


@cli.command()
def run(
    app: App,
    prompt: Annotated[
        str | None, typer.Argument(help="Without it, each line of stdin is a message or a command.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Approve reviews, unless untrusted content is in play.")
    ] = False,
    record: Annotated[Path | None, typer.Option(help="Write a recording for ReplayModel.")] = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="Open this stored session, or create it.")
    ] = None,
    file: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="Attach it to the message. Repeatable."),
    ] = None,
    encoding: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="The encoding of each --file. By default, detected."),
    ] = None,
) -> None:
    """Run an app natively. The exit status is 0 only if the run completed."""
    from .running.runner import read_attachment, run_app

    if encoding is not None and not file:
        raise HostError("--encoding applies to --file, and no --file was given.")
    record = record and record.resolve()
    files = [read_attachment(path, encoding) for path in file or ()]
    raise typer.Exit(
        run_app(_prepared(app), prompt, files, session, as_json=as_json, yes=yes, record=record)
    )


@cli.command()
def proxy(
    model: Annotated[list[str], typer.Option(help="A model that may be asked for. Repeatable.")],
    upstream: Annotated[
        list[str] | None,
        typer.Option(help="Read from NAME_API_KEY and NAME_BASE_URL. By default openai."),
    ] = None,
    origin: Origins = None,
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8766,
    auth: Auth = None,
    requests_per_minute: Annotated[int, typer.Option(min=1)] = 120,
    concurrent: Annotated[int, typer.Option(min=1)] = 16,
    output_tokens: Annotated[int, typer.Option(min=1)] = 16_384,
    tokens_per_day: Annotated[int, typer.Option(min=1)] = 10_000_000,
    traces: Annotated[bool, typer.Option("--traces", help="Relay pages' spans too.")] = False,
) -> None:
    """Hold the API keys for a deployed page. The limits are for each user."""
    from .proxy import Limits
    from .proxy.command import serve_proxy

    escape_standard_streams()
    load_env_file()
    limits = Limits(
        output_tokens=output_tokens,
        requests_per_minute=requests_per_minute,
        concurrent=concurrent,
        tokens_per_day=tokens_per_day,
    )
    upstreams = upstream or ["openai"]
    serve_proxy(host, port, upstreams, model, origin or [], auth, limits, traces=traces)


@cli.command()
def serve(
    app: App,
    origin: Origins = None,
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8767,
    auth: Auth = None,
    shell: Shell = False,
) -> None:
    """Run an app natively, for clients on WebSockets and for jobs that pages send."""
    from .serving.server import serve

    serve(_prepared(app), host, port, origin or [], auth, shell=shell)


@cli.command()
def worker(
    app: App, concurrent: Annotated[int, typer.Option(min=1, help="Jobs at a time.")] = 100
) -> None:
    """Run an app's Temporal jobs on this machine. It needs the `temporal` extra."""
    resolve_name("locum_host.temporal.worker:run_worker")(_prepared(app), concurrent)


def _prepared(app: Path) -> Path:
    """The app's full path. Its .env is read here, so that it is there when the app is imported."""
    if not app.is_file():
        raise HostError(f"{app} is not a file. APP is a Python file that defines `agent`.")
    app = Path(os.path.realpath(app.parent), app.name)
    escape_standard_streams()  # Not in `main`, where it would escape the colours of --help.
    load_env_file(app)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="locum")
    except (LocumError, OSError) as error:
        tell(f"Error: {error}")
        sys.exit(1)
