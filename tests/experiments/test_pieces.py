"""The sizes of pieces of work, on a made-up clock."""

import pytest

from paribus.experiments import workers


def seconds_of_pieces(monkeypatch, parallelism, fixed, each):
    monkeypatch.setattr(workers, "timed", lambda job, piece: (piece, fixed + each * len(piece)))
    with workers.Workers(list, parallelism, threads=1) as pool:
        return [fixed + each * len(done) for _, done in pool.spread(2000, range)]


@pytest.mark.parametrize("fixed", [0.01, 0.2, 0.3, 1])
def test_batches_that_are_slow_at_any_size_are_not_cut_down_to_one_run(fixed, monkeypatch):
    seconds = seconds_of_pieces(monkeypatch, "own", fixed, 0.02)
    assert sum(seconds) < 2 * 2000 * 0.02
    assert max(seconds) <= 5


def test_slow_runs_of_a_function_go_one_at_a_time(monkeypatch):
    assert set(seconds_of_pieces(monkeypatch, "processes", 0, 1)) == {1}
