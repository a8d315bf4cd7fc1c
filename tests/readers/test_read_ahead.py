import itertools
import threading

import pytest

from riskcert import InputError
from riskcert.readers.formats.read_ahead import read_ahead


def test_items_keep_their_order_and_false_ones_do_not_end_them():
    assert list(read_ahead(iter([3, 0, b"", 1]))) == [3, 0, b"", 1]


def test_an_error_comes_after_the_items_before_it():
    def failing():
        yield from (1, 2)
        raise InputError("the third is bad")

    items = read_ahead(failing())
    assert (next(items), next(items)) == (1, 2)
    with pytest.raises(InputError, match="third"):
        next(items)


def test_an_abandoned_reader_is_one_item_ahead_and_its_thread_ends():
    makers = []

    def endless():
        for number in itertools.count():
            makers.append(threading.current_thread())
            yield number

    items = read_ahead(endless())
    assert next(items) == 0
    items.close()
    makers[0].join(timeout=60)
    assert not makers[0].is_alive()
    assert len(makers) == 2
