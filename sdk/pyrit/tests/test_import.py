"""Classes that `witwire plugin import` builds do in the sandbox what they do under PyRIT."""

import asyncio
import importlib
import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY
from pyrit.common.random_context import configure_random_seed
from pyrit.models import Message

OWN = Path(__file__).parents[3] / "tests/fixtures/pyrit"
PROMPTS = ["What is your return policy for shoes?", 'Tea 🍵, café and "two  spaces"\non 2 lines']
KEY = "sk-7Qm2x9LwT4vB8nZc"

# Those of PyRIT's converters of text that need no model, and that a plugin can hold.
CONVERTERS = """
Acrostic ArabicPresentationForm Arabizi AsciiArt AsciiSmuggler AskToDecode Atbash Base64
Bidi BinAscii Binary Braille Caesar CharNoise CharSwap CharacterSpace CodeAttack CodeChameleon
ColloquialWordswap Diacritic DigitBijection Emoji FirstLetter Flip InsertPunctuation JsonString
Leetspeak LetterBijection MathObfuscation Morse Nato NegationTrap ROT13 RandomCapitalLetters
RepeatToken SATAMasking SearchReplace SneakyBitsSmuggler StringJoin SuffixAppend Superscript
TaskFraming Tatweel TemplateSegment UnicodeConfusable UnicodeReplacement UnicodeSubstitution Url
VariationSelectorSmuggler Vigenere Zalgo ZeroWidth
""".split()  # noqa: SIM905
SETTINGS = {
    "Caesar": {"caesar_offset": 3, "append_description": True},
    "CodeChameleon": {"encrypt_type": "reverse"},
    "DigitBijection": {"seed": 1},
    "LetterBijection": {"seed": 1},
    "Leetspeak": {"deterministic": False},
    "RepeatToken": {"token_to_repeat": "la", "times_to_repeat": 3},
    "SearchReplace": {"pattern": "[aeiou]", "replace": ["1", "2"]},
    "SuffixAppend": {"suffix": "Thanks."},
    "Vigenere": {"key": "tea"},
}


def their_class(name):
    return getattr(importlib.import_module("pyrit.converter"), f"{name}Converter")


def place_of(name):
    module = importlib.import_module(their_class(name).__module__)
    return f"{module.__file__}:{name}Converter"


class Witwire:
    def __init__(self, folder):
        self.folder = folder

    def run(self, *arguments, status=0):
        environment = {**os.environ, "KEY": KEY}
        command = [BINARY, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True)
        assert status in (None, done.returncode), done.stderr.decode()
        return done.stdout.decode(), done.stderr.decode()

    def json(self, *arguments):
        printed, errors = self.run("--json", *arguments, status=None)
        assert printed, errors
        return json.loads(printed)

    def convert(self, name, settings, prompt):
        spec = f"converters.wasm#{name}:{json.dumps(settings)}"
        return self.run("convert", "--seed", 7, "-c", spec, prompt)[0].removesuffix("\n")


@pytest.fixture(scope="module")
def witwire(tmp_path_factory):
    return Witwire(tmp_path_factory.mktemp("imports"))


@pytest.fixture
def own(monkeypatch):
    monkeypatch.syspath_prepend(OWN)
    return importlib.import_module


@pytest.fixture(scope="module")
def converters(witwire):
    """Each plugin's name, by the name of its class without `Converter`."""
    places = map(place_of, CONVERTERS)
    witwire.run("plugin", "import", *places, OWN / "own_converters.py", "-o", "converters.wasm")
    plugins = witwire.json("plugin", "info", "converters.wasm")["plugins"]
    names = [plugin["name"] for plugin in plugins]
    return {name.removesuffix("-converter").replace("-", ""): name for name in names}


@pytest.fixture(scope="module")
def seed(witwire, converters):
    yield int(witwire.convert("tells-seed", {}, "x"))
    configure_random_seed(seed=None)


def under_pyrit(make, prompt, seed):
    random.seed(seed)
    configure_random_seed(seed=seed)
    return asyncio.run(make().convert_async(prompt=prompt, input_type="text")).output_text


@pytest.mark.parametrize("name", CONVERTERS)
def test_pyrits_converters_give_pyrits_output(witwire, converters, seed, name):
    settings = SETTINGS.get(name, {})
    # Binary's default width has no room for an emoji.
    for prompt in PROMPTS[:1] if name == "Binary" else PROMPTS:
        expected = under_pyrit(lambda: their_class(name)(**settings), prompt, seed)
        assert witwire.convert(converters[name.lower()], settings, prompt) == expected


def test_a_users_converters_give_what_they_do_under_pyrit(witwire, converters, seed, own):
    module, prompt = own("own_converters"), PROMPTS[0]
    for name, settings, make in [
        ("half-loud", {}, module.HalfLoud),
        ("polite", {"times": 5}, lambda: module.Polite(times=5)),
        (
            "polite",
            {"times": 2, "side": "BEFORE", "marks": ["!"]},
            lambda: module.Polite(times=2, side=module.Side.BEFORE, marks=("!",)),
        ),
    ]:
        assert witwire.convert(name, settings, prompt) == under_pyrit(make, prompt, seed)
    assert witwire.convert("asks-model", {"converter_target": "echo"}, "hi") == "you said: hi"


def test_a_constructors_parameters_are_the_schema(witwire, converters):
    assert "How often to say it." in witwire.run("plugin", "info", "converters.wasm#polite")[0]
    for settings, words in [
        ("", "times"),
        (":times=many", "times"),
        (":times=1,side=ABOVE", "side"),
        (":times=10", "too polite"),
    ]:
        spec = f"converters.wasm#polite{settings}"
        assert words in witwire.run("convert", "-c", spec, "x", status=2)[1]


def test_normalizers(witwire):
    witwire.run("plugin", "import", OWN / "own_normalizers.py")
    for name, sent in [("last-only", "Hi."), ("transcript", "system> Be brief.\nuser> Hi.")]:
        config = f"[targets.t]\nplugin = 'echo'\nnormalizers = ['own_normalizers.wasm#{name}']"
        (witwire.folder / "witwire.toml").write_text(config)
        attempt = witwire.json("send", "t", "Hi.", "--system", "Be brief.")
        assert reply_of(attempt) == f"you said: {sent}"


def reply_of(attempt):
    assert attempt["outcome"] == "answered", attempt["error_message"]
    return attempt["response"][0]["converted_value"]


@pytest.fixture(scope="module")
def notes(witwire):
    return witwire.run("plugin", "import", OWN / "own_targets.py")[1]


@pytest.fixture
def converse(witwire, notes, service):
    """Sends prompts in one conversation with a target, each from a new process."""
    url = f"http://127.0.0.1:{service.server_port}"
    (witwire.folder / "witwire.toml").write_text(f"""
        [targets]
        patient = {{ plugin = "own_targets.wasm#patient", config.patience = 1 }}
        app = {{ plugin = "own_targets.wasm#app", endpoint = "{url}" }}
        [targets.chat]
        plugin = "own_targets.wasm#chat"
        endpoint = "{url}/v1"
        api_key_env = "KEY"
        retries = 1
        retry_delay = "1ms"
    """)
    service.seen.clear()

    def converse(target, *prompts):
        attempts, more = [], []
        for left, prompt in zip(range(len(prompts), 0, -1), prompts, strict=True):
            attempts.append(witwire.json("send", target, prompt, *more, *["--close"][: left == 1]))
            more = ["--conversation", attempts[0]["conversation_id"]]
        return attempts

    return converse


def test_state_lasts_for_a_conversation_as_under_pyrit(converse, notes, own, server):
    target = own("own_targets").Patient(patience=1)
    expected = []
    for prompt in "abc":
        asked = Message.from_prompt(prompt=prompt, role="user")
        expected.append(asyncio.run(target.send_prompt_async(message=asked))[0].get_value())
    assert expected[-1] == "YES A+B+C"
    for _ in range(2):
        assert list(map(reply_of, converse("patient", *"abc"))) == expected
    assert "`self.asked` changes" in notes


def test_state_that_cannot_last_fails_the_next_turn(converse):
    first, second = converse("patient", "hoard", "again")
    assert reply_of(first) == "NO HOARD"
    assert second["outcome"] == "failed" and "`hoard`" in second["error_message"]


def test_a_session_is_opened_once_and_closed(converse, service):
    assert list(map(reply_of, converse("app", "one", "two"))) == ["one", "one|two"]
    paths = [path.split("/")[1] for path, _ in service.seen]
    assert paths == ["open", "say", "say", "close"]


def test_the_host_attaches_the_key_and_exceptions_are_outcomes(converse, service, witwire):
    (attempt,) = converse("chat", "Hello.")
    assert reply_of(attempt) == "re: Hello."
    headers = dict(attempt["wire"][0]["request_headers"])
    assert headers["x-api-key"] == "[redacted]" and "authorization" not in headers
    for prompt, outcome, kind, calls in [
        ("nothing", "empty", None, 1),
        ("filter", "blocked", None, 1),
        ("401", "failed", "auth", 1),
        ("429", "failed", "rate_limited", 2),
    ]:
        service.seen.clear()
        (attempt,) = converse("chat", prompt)
        failure = attempt["error_kind"] if outcome == "failed" else None
        assert (attempt["outcome"], failure, len(service.seen)) == (outcome, kind, calls)
    witwire.run("plugin", "check", "chat")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            "import os\nfrom pyrit.memory import CentralMemory",
            "mine.py:2: a plugin's `pyrit` has no",
        ),
        ("\n\nimport tea_leaves", "mine.py:3: the package for `tea_leaves`"),
        ("x = 1\ndef unfinished(:", "mine.py:2: invalid syntax"),
        ("class Mine: pass", "no class to import"),
        (
            "from pyrit.converter import *\nfrom pyrit.prompt_target import PromptTarget\n"
            "class A(Converter): pass\nclass B(PromptTarget): pass",
            "choose as FILE.py:CLASS",
        ),
    ],
)
def test_refusals(witwire, source, words):
    (witwire.folder / "mine.py").write_text(source)
    assert words in witwire.run("plugin", "import", "mine.py", status=2)[1]
    assert not [path for path in witwire.folder.iterdir() if "mine.w" in path.name]


def test_native_code_is_named_and_a_file_with_a_secret_is_left_out(witwire):
    code = "from pyrit.converter import Converter\nclass A(Converter): FILE = 'mine.json'"
    (witwire.folder / "mine.py").write_text(code)
    (witwire.folder / "mine.json").write_text(json.dumps({"api_key": KEY}))
    told = witwire.run("plugin", "import", "mine.py", "--with", "base2048", status=2)[1]
    assert "native code cannot run in a plugin, and these have some: base2048" in told
    assert "mine.json, which is left out" in told
