"""A host's settings, from files as people write them and from the environment."""

import codecs
import os
import re
import tomllib
from pathlib import Path

import pytest

from worldroom import WorldroomError
from worldroom.hosting.config.loading import KEYS, load_settings, read_given
from worldroom.hosting.config.sample import sample_text, write_sample
from worldroom.hosting.settings import Settings
from worldroom.storage.folders import data_folder

SECRET = "hunter2-hunter2"
CLEAN = """\
behaviors = ["café"]
[web]
listen = "[::1]:8080"
announce = true
public_url = "https://example.org/worlds"
[ice]
ports = "50000-50010"
[worlds]
rooms = [
    "#a:example.org",
    "#b:example.org",
]
[log]
format = "json"
"""


@pytest.fixture
def path(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("WORLDROOM_")]:
        monkeypatch.delenv(name)
    (tmp_path / "the hôst").mkdir()
    return tmp_path / "the hôst" / "host.toml"


@pytest.fixture
def load(path):
    def load(text, flags=None):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(path, flags)

    return load


@pytest.fixture
def refusal(load, path):
    def refusal(text):
        with pytest.raises(WorldroomError) as raised:
            load(text)
        assert SECRET not in str(raised.value)
        return str(raised.value).removeprefix(f"{path}, ")

    return refusal


def test_the_generated_file_is_private_sets_nothing_and_has_a_working_line_for_every_key(path):
    write_sample(path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert load_settings(path) == Settings()

    text = re.sub(r"(?m)^#(?=\w)", "", sample_text()).replace("192.168.1.10", "127.0.0.1")
    path.write_text(text)
    for name in re.findall(r'_file = "(.*)"', text):
        (path.parent / name).write_text(SECRET)
    assert set(read_given(path)) == set(map(str, KEYS))
    assert SECRET not in repr(load_settings(path)) + repr(read_given(path))

    with pytest.raises(WorldroomError, match="exists, and is left as it is"):
        write_sample(path)
    assert path.read_text() == text


def test_every_key_has_a_description_a_range_if_it_is_a_number_and_a_row_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    for key in KEYS:
        assert key.description and f"`{key}`" in manual, key
        if key.kind in (int, float):
            assert key.low <= key.default <= key.high, key
    for example in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL):
        assert tomllib.loads(example)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode("utf-16-be"),
        CLEAN.replace("[web]", "[ Web ]").replace("listen", "LISTEN").replace("json", "JSON"),
        CLEAN.replace("public_url", "public-url").replace("true", '"Yes"'),
        CLEAN.replace("https://example.org/worlds", " HTTPS://Example.org:443/worlds/"),
        'log.format = "json"\n' + CLEAN.partition("[log]")[0].rstrip(),
    ],
    ids=["bom", "notepad", "cr", "case", "dash", "url", "dotted"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, path, saved):
    clean = load(CLEAN)
    assert clean.behaviors == (path.parent / "café",) and clean.ice.ports == range(50000, 50011)
    assert load(saved) == clean


@pytest.mark.parametrize(
    ("text", "where", "advice"),
    [
        ("[worlds]\n\nmax_awake = 0", "line 3, worlds.max_awake", "whole number from 1 to"),
        ("[worlds]\nmax_awake = true", "line 2, worlds.max_awake", "whole number"),
        ("[worlds]\nsleep_after_s = nan", "line 2, worlds.sleep_after_s", "number from 0"),
        ('[worlds]\nrooms = [\n"#a:b",\n"plaza"]', "line 4, worlds.rooms[1]", "alias such as"),
        ("[web]\nlisten = 8080", "line 2, web.listen", '"127.0.0.1:8080"'),
        ("[web]\nannounce = true", "line 2, web.announce", "needs web.public_url"),
        ('[ice]\nports = "9-1"', "line 2, ice.ports", "from low to high"),
        ('[ice]\naddresses = ["203.0.113.5"]', "line 2, ice.addresses[0]", "ice.public_address"),
        ('[log]\nlevel = "loud"', "line 2, log.level", "one of: debug, info"),
        ('[invitations]\nusers = ["ada"]', "line 2, invitations.users[0]", "whole user ID"),
        ('[invitations]\nservers = "https://a.b"', "line 2, invitations.servers", "IDs end in"),
        ('[web]\nlistn = "a:1"', "line 2, web.listn", "Did you mean listen?"),
        ('[web]\nurl = "a"', "line 2, web.url", "Did you mean public_url?"),
        ('#\n[wbe]\nlisten = "a:1"', "line 2, wbe", "Did you mean [web]?"),
        ("[quota]", "line 1, quota", "Did you mean [quotas]?"),
        ('[web]\nports = "1-2"', "line 2, web.ports", "belongs under [ice]"),
        ('[log]\ndata_dir = "d"', "line 2, log.data_dir", "belongs above the first section"),
        ('lisen = "a:1"', "line 1, lisen", "Did you mean listen, under [web]?"),
        ("[[web]]", "line 1, web", "Write [web]"),
        ('[web]\nlisten = "a:1"\nListen = "a:2"', "line 3, web.Listen", "line 2"),
        ("[web]\n[log]\n[web]", "line 3, [web]", "given before"),
        ("[web]\nannounce = True", "line 2, announce", "lower case"),
        ("[ice]\nports = 50000-50100", "line 2, ports", "in quotes"),
        ("web:\n  listen: a:1", "line 1", "not YAML"),
        ("[web]\nlisten\xa0= 'a:1'", "line 2, listen", "no-break space"),
        ('data_dir = "C:\\Users"', "line 1, data_dir", "Write /"),
        ('data_dir = "C:\\temp"', "line 1, data_dir", "Write /"),
        ("#\n# café".encode("cp1252"), "line 2", "not UTF-8"),
        ("a = " + "[" * 5000, "line 1", "nested too deep"),
        (f"[matrix]\npassword = \u201c{SECRET}\u201d", "line 2, password", "curly"),
        (f"[matrix]\npassword = {SECRET}", "line 2, password", "in quotes"),
        (f"[matrix]\n{SECRET}", "line 2", "not valid TOML"),
        (f"[matrix]\npassword = {SECRET * 40}", "line 2", "needs quotes"),
        (f'[matrix]\npasword = "{SECRET}"', "line 2, matrix.pasword", "Did you mean password?"),
        (f'[matrix]\npassword = "{SECRET}"', "line 2, matrix.password", "needs matrix.user_id"),
        (f'[matrix]\npassword_file = "{SECRET}"', "line 2, matrix.password_file", "No such file"),
        (f'[matrix]\naccess_token = "Bearer {SECRET}"', "line 2, matrix.access_token", "alone"),
        (f'[matrix]\nhomeserver = "https://a:{SECRET}@b"', "line 2, matrix.homeserver", "such as"),
    ],
    ids=lambda each: repr(each[:30]),
)
def test_a_mistake_is_named_by_its_line_and_key_and_no_secret_is_shown(
    refusal, text, where, advice
):
    message = refusal(text)
    assert message.startswith(f"{where}: ") and advice in message


def test_a_file_that_is_missing_or_huge_is_refused(path, refusal):
    with pytest.raises(WorldroomError, match="No such file"):
        load_settings(path)
    assert "over 4 MiB" in refusal("#" * 5_000_000)


def test_flags_outrank_variables_and_variables_the_file(load, refusal, monkeypatch, caplog):
    monkeypatch.setenv("WORLDROOM_WEB_LISTEN", "127.0.0.1:2")
    monkeypatch.setenv("WORLDROOM_WORLDS_ROOMS", "#c:example.org, #d:example.org")
    monkeypatch.setenv("WORLDROOM_RELAY_ONLY", "1")
    monkeypatch.setenv("WORLDROOM_ICE_PORTS", "")
    monkeypatch.setenv("WORLDROOM_BEHAVIORS", f"a b{os.pathsep}c")
    monkeypatch.setenv("WORLDROOM_LOG_LEVL", "info")
    monkeypatch.setenv("WORLDROOM_SERVICE_HOST", "as Kubernetes sets it")
    settings = load(CLEAN)
    assert caplog.messages == [
        "WORLDROOM_LOG_LEVL is no setting. Did you mean WORLDROOM_LOG_LEVEL?"
    ]
    assert (settings.web.listen, settings.log.format) == ("127.0.0.1:2", "json")
    assert settings.worlds.rooms == ("#c:example.org", "#d:example.org")
    assert settings.behaviors == (Path("a b"), Path("c"))
    assert settings.ice.for_links.relay_only and settings.ice.for_links.ports[0] == 50000
    assert load(CLEAN, {"web.listen": "127.0.0.1:3"}).web.listen == "127.0.0.1:3"
    monkeypatch.setenv("WORLDROOM_WORLDS_MAX_AWAKE", "many")
    assert refusal(CLEAN).startswith("WORLDROOM_WORLDS_MAX_AWAKE: Give a whole number")


def test_a_secret_comes_from_a_file_a_credential_or_a_variable(load, refusal, path, monkeypatch):
    text = '[matrix]\nuser_id = "@a:b"\npassword_file = "secret"\n'
    for saved in (
        b" p\xc3\xa4ss \n",
        codecs.BOM_UTF8 + " päss \r\n".encode(),
        " päss ".encode("utf-16"),
    ):
        (path.parent / "secret").write_bytes(saved)
        assert load(text).matrix.password == " päss "
    assert "sets it too" in refusal(f'{text}password = "{SECRET}"')

    (path.parent / "matrix.password").write_text("credential\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(path.parent))
    assert load(text).matrix.password == "credential"
    monkeypatch.setenv("WORLDROOM_MATRIX_PASSWORD_FILE", str(path.parent / "secret"))
    assert load(text).matrix.password == " päss "

    for saved, advice in (("\n", "is empty"), (f"user\n{SECRET}\n", "several lines")):
        (path.parent / "secret").write_text(saved)
        assert advice in refusal(text)


def test_every_command_finds_the_data_folder_of_the_file(load, path, monkeypatch):
    assert load('Data-Dir = "state"').data_dir == data_folder(config=path) == path.parent / "state"
    monkeypatch.setenv("WORLDROOM_CONFIG", str(path))
    assert load_settings().data_dir == data_folder() == path.parent / "state"
    monkeypatch.setenv("WORLDROOM_DATA_DIR", "/elsewhere")
    assert load_settings().data_dir == data_folder() == Path("/elsewhere")
