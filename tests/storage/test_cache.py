import os

from worldroom.storage.cache import MediaCache


def test_a_damaged_file_is_a_miss(tmp_path):
    cache = MediaCache(tmp_path)
    cache.put("mxc://a/b", b"whole")
    assert cache.get("mxc://a/b") == b"whole"
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert cache.get("mxc://a/b") is None


def test_past_its_size_it_drops_what_was_used_longest_ago(tmp_path):
    cache = MediaCache(tmp_path, max_bytes=2500)
    for name in "ab":
        cache.put(name, bytes(1000))
    for file in tmp_path.iterdir():
        os.utime(file, (0, 0))
    cache.get("a")
    cache.put("c", bytes(1000))
    assert [name for name in "abc" if cache.get(name)] == ["a", "c"]


def test_a_folder_that_cannot_be_written_costs_only_the_caching(tmp_path):
    (tmp_path / "file").touch()
    cache = MediaCache(tmp_path / "file" / "cache")
    cache.put("a", b"data")
    assert cache.get("a") is None
