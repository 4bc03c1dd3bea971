"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` only if the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must be written to, not replaced
        with open(path, "wb") as stream:
            yield stream
        return
    final = Path(path).resolve()
    # The draft is in the same folder, since only a rename within one file system is atomic.
    draft = final.with_name(f".whytree-{secrets.token_hex(6)}.part")
    try:
        with open(draft, "xb") as stream:
            if final.exists():
                shutil.copymode(final, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(final)
    except OSError as error:
        if error.errno is None:
            raise
        # The message should name the user's file, and not the draft.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
