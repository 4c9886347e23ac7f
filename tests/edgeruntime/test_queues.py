import threading

from edgeruntime.queues import BoundedQueue
from edgeruntime.trouble import Trouble


def test_a_full_queue_drops_its_oldest_item():
    queue = BoundedQueue(2)
    assert [queue.put(item) for item in "abc"] == [False, False, True]
    assert [queue.get(0) for _ in range(3)] == ["b", "c", None]


def test_a_producer_that_may_not_drop_loses_nothing():
    def produce():
        for item in range(1, 100):
            queue.put(item, may_drop=lambda: False)
        queue.close()

    queue = BoundedQueue(2)
    threading.Thread(target=produce).start()
    assert list(iter(queue.get, None)) == list(range(1, 100))


def test_a_fault_is_logged_once_each_time_that_it_begins(caplog):
    caplog.set_level("INFO", "fernmark")
    trouble = Trouble()
    for _ in range(2):
        trouble.clear("back")
        trouble.report("gone")
        trouble.report("gone")
    assert (caplog.messages, trouble.text) == (["gone", "back", "gone"], "gone")
