"""Tasks in threads."""

import threading
import time

import pytest

from enhdb.parallel import Workers


def test_an_error_waits_for_the_running_tasks_and_starts_few_more():
    started, finished, both_running = [], [], threading.Barrier(2)

    def task(number):
        started.append(number)
        if number < 2:
            both_running.wait(10)
        if number == 0:
            raise ValueError
        time.sleep(0.2)
        finished.append(number)

    with pytest.raises(ValueError):
        list(Workers(2).map(task, range(50)))
    assert sorted(finished) == sorted(started)[1:]
    assert 1 in finished
    assert len(started) < 50
