import time

import cloudpickle
import psutil
import pytest

from littlebang.deploy.profile import Limits
from littlebang.deploy.slots import SlotLost, Slots


@pytest.fixture
def new_slots():
    def evaluate(request):
        import os
        import subprocess
        import sys
        import time

        yield b"ready"
        yield repr(eval(request, {"os": os, "subprocess": subprocess, "sys": sys, "time": time})).encode()

    made = []

    def make(memory=1e12, **limits):
        made.append(
            Slots(cloudpickle.dumps(evaluate), preload=["numpy"], limits=Limits(**limits), memory=memory)
        )
        return lambda code: eval(*made[-1].run(code.encode()))

    yield make
    for slots in made:
        slots.close()


def test_a_slot_lives_long_has_one_thread_and_is_replaced_after_a_crash(new_slots):
    run = new_slots()
    first = run("os.getpid()")
    assert run("os.getpid()") == first
    assert run("{each['num_threads'] for each in __import__('threadpoolctl').threadpool_info()}") == {1}
    with pytest.raises(SlotLost, match="SIGABRT") as lost:
        run("print('last words'), os.abort()")
    assert ("last words" in lost.value.log, lost.value.interrupted) == (True, False)
    assert run("os.getpid()") != first


@pytest.mark.parametrize("apart", ["", "process_group=0", "start_new_session=True"])
def test_a_hang_ends_with_all_that_the_task_has_started(new_slots, apart):
    run = new_slots(time_limit=1)
    child = psutil.Process(run(f"subprocess.Popen(['sleep', '1000'], {apart}).pid"))
    time.sleep(1.5)  # Idle time does not count.
    assert run("1") == 1
    with pytest.raises(SlotLost, match="time_limit"):
        run("sum(range(10**15))")
    psutil.wait_procs([child], timeout=5)
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("limits", "message"), [({"memory_limit": "300 MB"}, "memory_limit"), ({"memory": 3e8}, "ran out")]
)
def test_the_memory_of_a_tasks_programs_counts(new_slots, limits, message):
    hog = "import time; hoard = b'x' * 400_000_000; time.sleep(60)"
    with pytest.raises(SlotLost, match=message):
        new_slots(**limits)(f"subprocess.call([sys.executable, '-c', {hog!r}])")


def test_memory_that_forks_share_counts_once(new_slots):
    forks = (
        "(b'x' * 150_000_000, [os.fork() or (time.sleep(2), os._exit(0)) for _ in range(4)], time.sleep(2))"
    )
    assert new_slots(memory_limit="450 MB")(f"len({forks})") == 3
