"""`Runner`: the one way in which every many-run job runs its simulator."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from typing import Any, Unpack

import numpy as np

from ..engine.data.setting import Options
from ..errors import ModelError, listing, suggest
from ..limits import MAX_REPLICATES
from ..model import Model
from ..progress import Progress
from ..tables import read_table
from ..uncertainty.remembering import with_tables_read
from ..validation import replicate_numbers, seed_or_fresh, whole_number
from .batching import ModelJob
from .command import Command
from .outputs import names_in
from .rechecking import Recheck
from .runs import Design, Outputs, Runs, as_column
from .simulators import CRASHED, FunctionJob, Simulator, fixed_params
from .store import Store, run_keys
from .workers import Workers

__all__ = ["FOR_ANY_SIMULATOR", "Runner", "RunnerOptions"]

_RUNS_IN_HAND = 32_768  # runs whose keys and records are in memory at once


class RunnerOptions(Options, total=False):
    """The keywords of everything that makes many runs: `Model.simulate`'s, and those that `Runner` describes."""

    store: str | os.PathLike[str] | None
    trust_store: bool | None
    executor: Any
    isolate: bool | None
    progress: Progress | None


FOR_ANY_SIMULATOR = "seed", "params", "threads", "store", "trust_store", "executor", "isolate", "progress"


class Runner(AbstractContextManager["Runner"]):
    """Runs a simulator as often as asked, on all cores or a cluster. A result depends on neither.

    Args:
        simulator: A `Model`, a function `f(params, seed) -> dict`, or a `Command` or its list of arguments.
        outcomes: The numbers to keep; by default, all. For a model, each is a variable or an expression, and
            one that each person has gives its mean.
        series: The time series to keep. For a model, they are named as in `Run.series`.
        params: Values that every run shares.
        store: An SQLite file that keeps each finished run, so that a job can resume.
        trust_store: Reuse its runs without making a few of them again to check them.
        executor: A Dask client, a Dask scheduler's address, or a `concurrent.futures` executor.
        isolate: Make every run of a function in a worker process, so that no crash can end this one.
        progress: Called with the share that is done: of `expected` runs if that is set, else of each round.

    >>> with Runner(lambda params, seed: {"y": 2 * params["x"]}, seed=1) as runner:
    ...     runner.run({"x": [1, 2, 3]}).values["y"]
    array([2., 4., 6.])
    """

    def __init__(
        self,
        simulator: Simulator,
        outcomes: Sequence[str] | str | None = None,
        series: Sequence[str] | str = (),
        **options: Unpack[RunnerOptions],
    ) -> None:
        for name in options.keys() - RunnerOptions.__annotations__.keys():
            hint = suggest(name, RunnerOptions.__annotations__, "keywords, beside the function's own,")
            if isinstance(simulator, Model) and name in simulator.params:
                hint = f'It is a parameter: write `params={{"{name}": ...}}`.'
            raise TypeError(f"Unknown keyword `{name}`. {hint}")
        given: Any = {name: value for name, value in options.items() if value is not None}
        store, executor, self._progress = (given.pop(name, None) for name in ("store", "executor", "progress"))
        trusted, isolate = given.pop("trust_store", False), given.pop("isolate", False)
        if self._progress and not callable(self._progress):
            raise ModelError("`progress` must be a function, such as `print`. It gets the share that is done.")
        if "replicates" in given:
            raise ModelError("`replicates` has no meaning here, since the method chooses its own runs.")
        self._outcomes = None if outcomes is None else names_in(outcomes)
        self._series = names_in(series)
        self.expected = 0  # how many runs the whole job should take, for `progress`
        self.runs = self.failed = self.reused = 0  # how many so far; `reused` came from the store
        self._fresh, self._share = 0, 0.0
        with ExitStack() as stack:
            self._store = None if store is None else stack.enter_context(closing(Store(store)))
            stored = self._store.seed if self._store else None
            self.seed = given["seed"] = seed_or_fresh(given.get("seed", stored))
            self._job = _make_job(
                simulator, self._outcomes, self._series, given, executor is not None, store is not None
            )
            self._recheck: Recheck | None = None
            if self._store:
                self._identity = self._job.identity()
                edited = self._store.claim(self.seed, self._identity)
                wanted = None if self._outcomes is None else [*self._outcomes, *self._series]
                self._recheck = None if trusted else Recheck(self._store, self._made_afresh, wanted, edited)
                isolate = isolate or self._store.has_error(CRASHED)  # those runs will be tried again
            crashed = self._job.crashed if isinstance(self._job, FunctionJob) else None
            workers = Workers(self._job, self._job.parallelism, given.get("threads"), executor, crashed, isolate)
            self._workers: Workers[Outputs] = stack.enter_context(workers)
            if isinstance(self._job, FunctionJob):
                stack.callback(self._job.stop)
            self._open = stack.pop_all()

    def run(
        self,
        params: Any = None,
        replicates: int | Sequence[int] | np.ndarray | None = None,
        do: str | Sequence[str] | np.ndarray | None = None,
    ) -> Runs:
        """Make one round of runs.

        Args:
            params: A table with a row for each run, or a mapping to one value or to one for each run.
            replicates: Each run's number, where repeats share noise. A count, or nothing, takes numbers that this
                runner has not yet used.
            do: For a model, an intervention, or one for each run.
        """
        design = self._job.checked(self._design(params, replicates, do))
        outputs, before = Outputs(len(design.replicates)), self.runs
        order = self._job.order(design)
        for first in range(0, len(outputs), _RUNS_IN_HAND):
            hand = np.arange(first, min(first + _RUNS_IN_HAND, len(outputs)))
            hand = hand if order is None else order[hand]
            with closing(self._made(design.take(hand))) as pieces:
                for rows, done in pieces:
                    outputs.put(hand[rows], done)
                    self._count(len(done), before, len(outputs))
        runs = self._judged(design, outputs)
        self.failed += len(runs.errors)
        return runs

    def finish(self) -> None:
        """Tell `progress` that the job is done, however many runs were `expected`."""
        if self._progress:
            self._progress(1.0)

    def close(self) -> None:
        self._open.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _made(self, design: Design) -> Generator[tuple[np.ndarray, Outputs], None, None]:
        """Some rows and their outputs at a time: first from the store, then as they finish."""
        rows, keys = np.arange(len(design.replicates)), []
        if self._store:
            keys = run_keys(design, as_floats=isinstance(self._job, ModelJob))
            if self._recheck:
                self._recheck.before(design, keys)
            self._store.adopt(self.seed, self._identity)
            found, stored = self._store.find(keys)
            self.reused += len(stored)
            yield rows[found], stored
            rows = rows[~found]
        first = self._job.first_piece(design)
        with closing(self._workers.spread(len(rows), lambda a, b: design.take(rows[a:b]), first)) as pieces:
            for start, done in pieces:
                finished = rows[start : start + len(done)]
                if self._store:
                    self._store.add([keys[row] for row in finished.tolist()], done)
                yield finished, done

    def _made_afresh(self, design: Design) -> Outputs:
        design, outputs = self._job.checked(design), Outputs(len(design.replicates))
        with closing(self._workers.spread(len(outputs), lambda a, b: design.take(slice(a, b)))) as pieces:
            for start, done in pieces:
                outputs.put(slice(start, start + len(done)), done)
        return outputs

    def _count(self, runs: int, before: int, asked: int) -> None:
        self.runs += runs
        if self._progress and runs:
            self._share = max(self._share, self.runs / max(self.expected, before + asked)) if self.expected else 0
            self._progress(self._share or (self.runs - before) / asked)

    def _design(self, params: Any, replicates: Any, do: Any) -> Design:
        table = (
            {} if params is None else params if hasattr(params, "items") else read_table(params, "table of runs", ())
        )
        columns = {str(name): as_column(values) for name, values in table.items()}
        texts = None if do is None else np.asarray(do, object)
        sizes = {f"`{name}`": len(values) for name, values in columns.items() if values.ndim}
        sizes |= {"`do`": len(texts)} if texts is not None and texts.ndim else {}
        if replicates is None or np.ndim(replicates) == 0:
            count = max(sizes.values(), default=1) if replicates is None else replicates
            numbers = replicate_numbers(np.arange(whole_number("replicates", count, 1, MAX_REPLICATES)) + self._fresh)
        else:
            numbers = replicate_numbers(np.asarray(replicates))
        for name, size in sizes.items():
            if size != len(numbers):
                raise ModelError(f"{name} has {size:,} values, for {len(numbers):,} runs.")
        self._fresh = max(self._fresh, int(numbers.max()) + 1)
        columns = {name: each if each.ndim else np.full(len(numbers), each) for name, each in columns.items()}
        return Design(columns, numbers, None if texts is None else np.broadcast_to(texts, len(numbers)))

    def _judged(self, design: Design, outputs: Outputs) -> Runs:
        """Keep what was asked for, and count a run that lacks any of it as failed."""
        values, errors = {}, outputs.errors
        for name in outputs.values if self._outcomes is None else self._outcomes:
            values[name] = outputs.values[name] if name in outputs.values else np.full(len(outputs), np.nan)
            for row in np.flatnonzero(~np.isfinite(values[name])).tolist():
                if row not in errors:
                    errors[row] = _lacking(name, values[name][row], outputs.values)
        for name in self._series:
            if name not in outputs.series:
                outputs.series[name] = np.empty((len(outputs), 0))
            for row in np.flatnonzero(np.isnan(outputs.series[name]).all(axis=1)).tolist():
                errors.setdefault(row, f"It gave no series `{name}`.")
        steps = outputs.series.get("t") if "t" in self._series else outputs.series.pop("t", None)
        return Runs(design, values, outputs.series, dict(sorted(errors.items())), self.seed, steps)


def _lacking(name: str, value: float, given: Mapping[str, Any]) -> str:
    if name in given:
        return f"`{name}` is {'missing (NaN)' if np.isnan(value) else 'infinite'}."
    return f"It gave no number `{name}`. {suggest(name, given, 'numbers')}"


def _make_job(
    simulator: Any, outcomes: Sequence[str] | None, series: Sequence[str], options: Any, remote: bool, stored: bool
) -> ModelJob | FunctionJob:
    fixed = fixed_params(simulator, options)
    if isinstance(simulator, Model):
        options = with_tables_read(simulator, options) if remote or stored else options
        return ModelJob(simulator, outcomes, series, (options | {"threads": 1}) if remote else options)
    if unused := sorted(options.keys() - {"seed", "params", "threads"}):
        raise ModelError(f"Only a `Model` takes {listing(unused)}.", hint="Pass a function's settings in `params`.")
    if isinstance(simulator, list | tuple | str):
        simulator = Command(simulator)
    if not callable(simulator):
        hint = "Pass a `Model`, a function `f(params, seed) -> dict`, or a command as a list of arguments."
        raise ModelError(f"A {type(simulator).__name__} is not a simulator.", hint=hint)
    if isinstance(simulator, Command) and not remote:
        simulator.require_program()
    return FunctionJob(simulator, series, options["seed"], fixed)
