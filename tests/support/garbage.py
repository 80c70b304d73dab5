"""With our libraries loaded, looking for garbage as often as usual takes a tenth of the time."""

import gc


def pytest_configure():
    gc.set_threshold(20_000)


def pytest_collection_finish():
    gc.freeze()
