"""The names of a batch's results, and the files that they must not replace."""

import contextlib
import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from unbabble.errors import UnbabbleError
from unbabble.jobs import names


def files_under(root: Path, leave_out: Path | None = None) -> Iterator[Path]:
    """Every file that is not hidden, in order, but for those in one folder."""

    def refuse(error: OSError) -> None:
        raise UnbabbleError(f"cannot list {error.filename}: {str(error.strerror).lower()}; check the name and access")

    left_out = leave_out and leave_out.resolve()
    for folder, inner, files in os.walk(root, onerror=refuse):
        inner[:] = sorted(name for name in inner if name[0] != "." and Path(folder, name).resolve() != left_out)
        yield from (Path(folder, name) for name in sorted(files) if name[0] != ".")


def distinct(wanted: Mapping[Path, Path], taken: Iterable[Path], residual: bool) -> dict[Path, Path]:
    """Each input's result, under the name that it wants where that is free, even on a disk that ignores case.

    Inputs that want one name keep their old extension in it, as a.wma.wav, and past that get a number, as a.2.wav.
    """

    def claims(path: Path) -> list[str]:
        return [str(each.absolute()).casefold() for each in (path, *([names.residual_name(path)] if residual else []))]

    def candidates(source: Path, path: Path) -> Iterator[Path]:
        contested = any(asked[claim] > 1 for claim in claims(path))
        if not contested or source.suffix == path.suffix:
            yield path
        elif source.suffix.lower() != path.suffix.lower() and source.name != names.stem(source):
            yield path.with_name(path.name.replace(names.stem(source), source.name, 1))
        yield from (path.with_stem(f"{path.stem}.{k}") for k in itertools.count(2))

    asked = Counter(claim for path in wanted.values() for claim in claims(path))
    plan, used = {}, {str(path.absolute()).casefold() for path in taken}
    for source, path in wanted.items():
        plan[source] = next(
            each
            for each in candidates(source, path)
            if used.isdisjoint(claims(each)) and (each == path or not any(asked[claim] for claim in claims(each)))
        )
        used.update(claims(plan[source]))
    return plan


def in_the_way(results: Iterable[Path], originals: Iterable[Path]) -> dict[Path, tuple[Path, ...]]:
    """For each result, the files beside it that begin like it and that are, through any link, one of `originals`."""
    results, protected = list(results), set(map(_identity, originals)) - {None}
    found = defaultdict(list)
    for folder in {result.parent for result in results}:
        with contextlib.suppress(OSError):
            for path in folder.iterdir():
                if _identity(path) in protected:
                    found[_family(path)].append(path)
    return {result: tuple(found[_family(result)]) for result in results}


def _family(path: Path) -> tuple[Path, str]:
    return path.parent, path.name.partition(".")[0].casefold()


def _identity(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
