"""One self-contained HTML page about a release."""

import json
from collections.abc import Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path
from string import Template

from whyrec.io import filesystem
from whyrec.report.chunks import Chunks, encode_base64
from whyrec.store.exclusions import list_exclusion_files, read_exclusions
from whyrec.store.releases import Release, Store
from whyrec.util.digests import digest_text


def write_report(store: Store, release: Release, items: Sequence[str] = ()) -> Path:
    """Write the report of `release` and return its path. With `items`, include only those item pages.

    The file is in the release's directory, so it is deleted with the release.
    """
    directory = store.get_release_directory(release.number)
    _remove_outdated_reports(store, directory)
    name = f"report-{digest_text(repr(sorted(items)))}.html" if items else "report.html"
    target = directory / name
    if items or not target.exists():
        from whyrec.exclusions.pulled_sentences import resolve_pulled_quotes
        from whyrec.report.contents import build_chunks

        # The report shows sentences that no stage quotes, so no stage may have matched the pulls against them yet.
        exclude = resolve_pulled_quotes(store, read_exclusions(store), release.tables)
        chunks = build_chunks(release, store.read_preceding_release(release), exclude, items)
        filesystem.write_text(target, _render_page(chunks))
    return target


def _remove_outdated_reports(store: Store, directory: Path) -> None:
    """Delete the reports in `directory` that predate a change of the exclusions. A pull may need no new release."""
    for exclusions_path in list_exclusion_files(store)[-1:]:
        for report_path in directory.glob("report*.html"):
            with suppress(FileNotFoundError):  # a concurrent job has replaced one of the files
                if filesystem.get_modified_time(report_path) < filesystem.get_modified_time(exclusions_path):
                    filesystem.try_remove_path(report_path)


def _render_page(chunks: Chunks) -> str:
    assets = resources.files(__name__) / "page"
    # Browsers do not let a file:// page fetch modules, so each is a data URL.
    modules = {
        f"report/{module.name}": f"data:text/javascript;base64,{encode_base64(module.read_bytes())}"
        for module in sorted(assets.iterdir(), key=lambda file: file.name)
        if module.name.endswith(".js")
    }
    scripts = (f'<script type="application/gzip" id="chunk-{name}">{text}</script>' for name, text in chunks.items())
    style = (assets / "style.css").read_text(encoding="utf-8")
    template = Template((assets / "index.html").read_text(encoding="utf-8"))
    return template.substitute(style=style, modules=json.dumps({"imports": modules}), data="\n".join(scripts))
