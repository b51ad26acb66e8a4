"""Files that are downloaded once, checked and kept."""

import tempfile
from pathlib import Path

from facedl.errors import DataError


def cache_folder() -> Path:
    """facedl's folder in the user's cache."""
    import pooch

    return Path(pooch.os_cache("facedl"))


def download(url: str, sha256: str, path: Path, remedy: str) -> Path:
    """The checked copy of `url` at `path`. `remedy` names another way to supply the file.

    `pooch.retrieve` would print, and replace a user's own file.
    """
    import pooch

    try:
        if path.exists():
            if pooch.file_hash(path) != sha256:
                raise DataError(f"{path} has the wrong checksum: delete it to download it again")
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            part = Path(scratch, path.name)
            pooch.HTTPDownloader()(url, str(part), None)
            if pooch.file_hash(part) != sha256:
                raise DataError(f"{url} sent a file with the wrong checksum: try again")
            return part.replace(path)
    except OSError as error:  # which includes every error of requests
        raise DataError(
            f"cannot download {url} ({type(error).__name__}): fetch it some other way and save it "
            f"as {path}, or {remedy}"
        ) from error
