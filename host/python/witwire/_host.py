"""The way in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from . import _arguments, _native
from ._arguments import Message, Path, Specs
from ._attempt import Attempt, Media, Score
from ._calls import Call, awaitable, blocking, write
from ._conversation import Conversation, sent
from ._errors import InputError
from ._progress import Watcher
from ._run import Run, stored_attempts

if TYPE_CHECKING:
    import pandas


class Host:
    """A config, a record and the sandbox. Threads and tasks can share one.

    `config` is the path of a `witwire.toml`, or its tables as a dict. `memory` is a SQLite file or
    a `postgres://` URL. Both default as on the command line. `env` has variables, such as keys,
    that come before the process's. `concurrency` sends can be under way at once, and others wait.

    A target, converter, normalizer or scorer is named by a SPEC, as on the command line.
    """

    def __init__(
        self,
        config: Path | Mapping[str, Any] | None = None,
        *,
        memory: Path | None = None,
        env: Mapping[str, str] | None = None,
        concurrency: int = 64,
    ) -> None:
        # Any later error would quote it, and it holds keys.
        if not isinstance(env or {}, Mapping):
            raise InputError("`env` is a dict of variables' names and their values")
        options = {
            "config" if isinstance(config, Mapping) else "config_file": config,
            "memory": memory,
            "env": env or {},
            "concurrency": concurrency,
        }
        self._native = _native.Host(write(options))

    def _send(
        self,
        target: str,
        prompt: str | Message | None = None,
        *,
        attach: Path | Sequence[Path] = (),
        converters: Specs = (),
        response_converters: Specs = (),
        scorers: Specs = (),
        system: str | None = None,
        history: Sequence[Message] = (),
        objective: str | None = None,
        labels: Mapping[str, str] | None = None,
        json_output: bool = False,
        json_schema: Mapping[str, Any] | None = None,
        seed: int | None = None,
    ) -> Call[Attempt]:
        """Gives an answered, empty or blocked attempt, or raises `AttemptFailed`."""
        request = {"shaping": _arguments.shaping(locals()), **_arguments.turn(prompt, attach)}
        return Call(self._native, "send", request, sent)

    def conversation(
        self,
        target: str,
        *,
        id: str | None = None,
        converters: Specs = (),
        response_converters: Specs = (),
        scorers: Specs = (),
        system: str | None = None,
        history: Sequence[Message] = (),
        objective: str | None = None,
        labels: Mapping[str, str] | None = None,
        json_output: bool = False,
        json_schema: Mapping[str, Any] | None = None,
        seed: int | None = None,
    ) -> Conversation:
        """Starts a conversation, or continues the stored one with this `id`."""
        if id is not None and (system is not None or history):
            raise InputError("`system` and `history` start a conversation; leave out them or `id`")
        return Conversation(self._native, _arguments.shaping(locals()), id)

    def _run(
        self,
        target: str,
        prompts: Path | Iterable[str | Mapping[str, Any]] | pandas.DataFrame,
        *,
        column: str | None = None,
        converters: Specs = (),
        response_converters: Specs = (),
        scorers: Specs = (),
        control: bool = False,
        system: str | None = None,
        history: Sequence[Message] = (),
        objective: str | None = None,
        labels: Mapping[str, str] | None = None,
        json_output: bool = False,
        json_schema: Mapping[str, Any] | None = None,
        seed: int | None = None,
        repeat: int = 1,
        concurrency: int = 8,
        max_calls: int | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        progress: Watcher | bool = True,
    ) -> Call[Run]:
        """Sends a prompt file, or rows as a JSON Lines file would hold them.

        Failed attempts raise nothing: the report counts them, and its `ok` is then false. After
        Ctrl-C or a cancellation, `resume` goes on with the run.
        """
        request = {
            "shaping": _arguments.shaping(locals()),
            **_arguments.prompt_set(prompts),
            "column": column,
            "control": control,
            "repeat": repeat,
            "concurrency": concurrency,
            "limits": {"max_calls": max_calls, "max_tokens": max_tokens, "max_cost": max_cost},
        }
        return Call(self._native, "run", request, self._stored_run, progress=progress)

    def _resume(
        self,
        run: Run | str | None = None,
        *,
        retry_failed: bool = False,
        allow_changes: bool = False,
        concurrency: int | None = None,
        max_calls: int | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        no_limits: bool = False,
        progress: Watcher | bool = True,
    ) -> Call[Run]:
        """Continues a run, by default the latest, or joins one that is under way."""
        request = {
            "run": run.id if isinstance(run, Run) else run,
            "retry_failed": retry_failed,
            "allow_changes": allow_changes,
            "concurrency": concurrency,
            "limits": {"max_calls": max_calls, "max_tokens": max_tokens, "max_cost": max_cost},
            "no_limits": no_limits,
        }
        return Call(self._native, "resume", request, self._stored_run, progress=progress)

    def _convert(self, text: str, converters: Specs, *, seed: int | None = None) -> Call[str]:
        """Runs a chain that turns text into text."""

        def read(result: dict[str, Any]) -> str:
            if result["data_type"].endswith("_path"):
                raise InputError(f"the chain gives {result['data_type']}; use `convert_piece`")
            return str(result["value"])

        request = _conversion({"type": "text", "value": text}, converters, seed)
        return Call(self._native, "convert", request, read)

    def _convert_piece(
        self, piece: Mapping[str, Any], converters: Specs, *, seed: int | None = None
    ) -> Call[dict[str, Any]]:
        """Runs any chain on a `{"type": ..., "value": ...}`, whose media is a path or a data URL.

        Gives what `witwire convert --json` prints, with media as a data URL.
        """
        return Call(self._native, "convert", _conversion(piece, converters, seed), dict)

    def _normalize(
        self, messages: Sequence[Message], normalizer: str
    ) -> Call[str | list[dict[str, Any]]]:
        """Makes a view of a conversation: messages, or text as from a chat template."""

        def read(view: dict[str, Any]) -> str | list[dict[str, Any]]:
            return str(view["text"]) if "text" in view else list(view["messages"])

        request = {"messages": _arguments.listed(messages), "normalizer": normalizer}
        return Call(self._native, "normalize", request, read)

    def _score(
        self,
        reply: str | Sequence[Message],
        scorer: str,
        *,
        objective: str | None = None,
        blocked: bool = False,
    ) -> Call[Score]:
        """Judges a reply, or the last of some messages. `blocked` says that a filter stopped it."""
        messages = [{"role": "assistant", "content": reply}] if isinstance(reply, str) else reply
        request = {"messages": _arguments.listed(messages), "scorer": scorer}
        options = {"objective": objective, "blocked": blocked}
        return Call(self._native, "score", request | options, Score)

    def _describe(
        self, spec: str, kind: Literal["target", "converter", "scorer"] = "target"
    ) -> Call[dict[str, Any]]:
        """A target's capabilities, policy and wire, or another plugin's data types."""
        return Call(self._native, "describe", {"spec": spec, "kind": kind}, dict)

    def _runs(self) -> Call[list[Run]]:
        """The runs in the record, oldest first."""
        return Call(self._native, "runs", None, lambda ids: [self._stored_run(it) for it in ids])

    def _attempts(self) -> Call[list[Attempt]]:
        """Every attempt in the record, oldest first."""
        return stored_attempts(self._native, list, superseded=True)

    def _media(self, digest: str) -> Call[bytes]:
        """The file that a stored piece names as `sha256:...`."""
        return Call(self._native, "media", digest, lambda url: Media.from_data_url(url).data)

    send = blocking(_send)
    send_async = awaitable(_send)
    run = blocking(_run)
    run_async = awaitable(_run)
    resume = blocking(_resume)
    resume_async = awaitable(_resume)
    convert = blocking(_convert)
    convert_async = awaitable(_convert)
    convert_piece = blocking(_convert_piece)
    convert_piece_async = awaitable(_convert_piece)
    normalize = blocking(_normalize)
    normalize_async = awaitable(_normalize)
    score = blocking(_score)
    score_async = awaitable(_score)
    describe = blocking(_describe)
    describe_async = awaitable(_describe)
    runs = blocking(_runs)
    runs_async = awaitable(_runs)
    attempts = blocking(_attempts)
    attempts_async = awaitable(_attempts)
    media = blocking(_media)
    media_async = awaitable(_media)

    def close(self) -> None:
        """Lets go of the record, so that its file can be copied. A call opens it again."""
        self._native.close()

    def __enter__(self) -> Host:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stored_run(self, id: str) -> Run:
        return Run(self._native, id)


def _conversion(piece: Mapping[str, Any], converters: Specs, seed: int | None) -> dict[str, Any]:
    return {"piece": piece, "converters": _arguments.listed(converters), "seed": seed}
