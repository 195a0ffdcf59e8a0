"""`python -m benchmarks.bits [COMMIT]` says whether this checkout simulates the same bits as a commit, by default HEAD.

The corpus is that commit's: its examples and its generated models, alone and under interventions, from a few people
to enough for two threads, and continued from a copy that diverges.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
SIZES = {9: range(120), 700: range(120, 180), 40_000: range(180, 192)}  # people, and the seeds of their models


def main(commit: str = "HEAD") -> None:
    earlier = _exported(commit)
    before, after = (_digests_by(source, earlier) for source in (earlier, ROOT))
    differing = [name for name in before if before[name] != after[name]]
    print(f"{len(before) - len(differing)} of {len(before)} runs have the same bits as at {commit}.")
    if differing:
        raise SystemExit("These differ: " + ", ".join(differing))


def _exported(commit: str) -> Path:
    """Kept between calls, with the kernels that it has compiled."""
    name = subprocess.check_output(["git", "rev-parse", commit], cwd=ROOT, text=True).strip()
    folder = Path(tempfile.gettempdir(), f"paribus-{name}")
    if not folder.is_dir():
        archive = subprocess.check_output(["git", "archive", name, "src", "tests"], cwd=ROOT)
        folder.mkdir(mode=0o700)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def _digests_by(source: Path, corpus: Path) -> dict[str, str]:
    paths = os.pathsep.join(map(str, [source / "src", corpus / "tests", ROOT]))
    code = f"from benchmarks.bits import print_digests; print_digests({str(corpus)!r})"
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": paths}))


def print_digests(corpus: str) -> None:
    print(json.dumps({name: _digest(model, options) for name, model, options in _corpus(Path(corpus))}))


def _corpus(folder: Path) -> Iterator[tuple[str, object, dict]]:
    from generated import Generator, networks, population

    import paribus as pb

    for size, seeds in SIZES.items():
        people = population(size)
        options = {"population": people, "contacts": networks(people), "steps": 7, "replicates": 1 + (size < 1000)}
        for seed in seeds:
            generator = Generator(seed, random_layers=seed % 2 == 1)
            model = pb.Model(generator.text)
            for _ in range(seed % 3):
                model = model.do(generator.intervention())
            yield f"generated {seed}", model, options
    for path in sorted(folder.glob("src/paribus/examples/*.model")):
        model = pb.load(path)
        sizing = {"population": pb.county(3000, seed=1)} if path.stem == "county_flu" else {"n": 3000}
        yield path.stem, model, sizing | {"replicates": 2}


def _digest(model, options: dict) -> str:
    import pandas as pd

    import paribus as pb

    try:
        paused = model.start(seed=1, **options).advance(3)
        diverged = paused.copy(range(5, 5 + options["replicates"]))
        runs = model.simulate(seed=1, people=True, **options), diverged.finish()
    except pb.ParibusError as error:
        return f"refused: {error}"
    tables = [table for run in runs for table in (run.people, run.series, run.outcomes)]
    return hashlib.sha256(
        b"".join(pd.util.hash_pandas_object(each).to_numpy().tobytes() for each in tables)
    ).hexdigest()


if __name__ == "__main__":
    main(*sys.argv[1:])
