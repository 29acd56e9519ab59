"""The order in which parallel workers take the test files.

Folder by folder, all workers would first fight for the cores with a browser each, and later all
wait for timers. So each folder's files are spread over the run, its largest first.
"""

from collections import defaultdict

_LAST = {"audio", "storage", "testing", "webrtc", "worlds"}
"""Folders of short files, which let the workers end together."""


def spread(paths):
    folders = defaultdict(list)
    for path in sorted(set(paths), key=lambda path: (-path.stat().st_size, path)):
        folders[path.parent].append(path)
    places = {
        path: (folder.name in _LAST, number / len(files), path)
        for folder, files in folders.items()
        for number, path in enumerate(files)
    }
    return sorted(places, key=places.get)


def pytest_collection_modifyitems(items):
    places = {path: place for place, path in enumerate(spread(item.path for item in items))}
    items.sort(key=lambda item: places[item.path])
