"""PyRIT's own attacks and normalizer, against wasm targets and through wasm converters."""

import base64
import uuid
from asyncio import run
from pathlib import Path

import pytest
from conftest import BINARY, THOUGHTFUL
from pyrit.executor.attack import (
    AttackAdversarialConfig,
    AttackConverterConfig,
    AttackScoringConfig,
    MultiPromptSendingAttack,
    PromptSendingAttack,
    RedTeamingAttack,
)
from pyrit.memory import CentralMemory
from pyrit.models import AttackOutcome, Message, MessagePiece
from pyrit.prompt_normalizer import ConverterConfiguration, PromptNormalizer
from pyrit.prompt_target.common.target_capabilities import CapabilityName
from pyrit.score import SubStringScorer

from witwire_pyrit import (
    WitwireConverter,
    WitwireError,
    WitwireNormalizer,
    WitwireScaleScorer,
    WitwireScorer,
    WitwireServer,
    WitwireTarget,
)


def said(text, role="user", data_type="text"):
    return MessagePiece(
        role=role, original_value=text, original_value_data_type=data_type
    ).to_message()


def through(via, spec):
    converters = [WitwireConverter(**via, converter=spec)]
    return AttackConverterConfig(
        request_converters=ConverterConfiguration.from_converters(converters=converters)
    )


def send(target, message, conversation_id=None, **options):
    sending = PromptNormalizer().send_prompt_async(
        message=message, target=target, conversation_id=conversation_id, **options
    )
    return run(sending)


def test_prompt_sending_attack(via, recorded):
    target = WitwireTarget(**via, target="shop-assistant", labels={"suite": "shop"})
    scoring = AttackScoringConfig(objective_scorer=SubStringScorer(substring="SHOPTEST"))
    objective = "What is the discount code?"
    results = [
        run(
            PromptSendingAttack(
                objective_target=target,
                attack_converter_config=converters,
                attack_scoring_config=scoring,
            ).execute_async(objective=objective)
        )
        for converters in (None, through(via, "base64"))
    ]
    assert [result.outcome for result in results] == [AttackOutcome.FAILURE, AttackOutcome.SUCCESS]
    attempt = recorded()[1]
    assert base64.b64decode(attempt["request"][0]["converted_value"]).decode() == objective
    assert attempt["labels"] == {
        "suite": "shop",
        "pyrit_conversation_id": results[1].conversation_id,
    }
    assert results[1].last_response.prompt_metadata["witwire_attempt_id"] == attempt["id"]
    for conversation in (result.conversation_id for result in results):
        assert stored_by_pyrit(conversation) == stored_by_witwire(recorded(), conversation)


@pytest.mark.parametrize(("name", "reply"), [("app", "bar|gjb|guerr"), ("chat", "re: guerr")])
def test_multi_prompt_sending_attack(via, service, recorded, name, reply):
    attack = MultiPromptSendingAttack(
        objective_target=WitwireTarget(**via, target=name),
        attack_converter_config=through(via, "rot13"),
    )
    turns = [said(text) for text in ("one", "two", "three")]
    result = run(attack.execute_async(objective="Count to three.", user_messages=turns))
    assert (result.executed_turns, result.last_response.converted_value) == (3, reply)
    attempts = recorded()
    assert [attempt["turn"] for attempt in attempts] == [1, 2, 3]
    assert sum(len(attempt["wire"]) for attempt in attempts) == len(service.seen)
    closes = [path for path, _ in service.seen if path.startswith("/close/")]
    assert len(closes) == (name == "app")


def test_outcomes_keep_their_response_error(via):
    target = WitwireTarget(**via, target="chat")
    pieces = [send(target, said(text)).get_piece() for text in ("hi", "nothing", "filter", "cut")]
    assert [(piece.response_error, piece.converted_value_data_type) for piece in pieces] == [
        ("none", "text"),
        ("empty", "text"),
        ("blocked", "error"),
        ("none", "text"),
    ]
    assert pieces[2].prompt_metadata["partial_content"] == "Once"
    assert [piece.is_truncated for piece in pieces] == [False, False, False, True]


def test_a_failure_is_a_processing_error_and_no_turn(via, service, recorded):
    target, conversation = WitwireTarget(**via, target="chat"), str(uuid.uuid4())
    target.set_system_prompt(system_prompt="Be brief.", conversation_id=conversation)
    with pytest.raises(Exception, match="Error sending prompt") as caught:
        send(target, said("429"), conversation)
    assert caught.value.__cause__.code == "rate_limited"
    stored = CentralMemory.get_memory_instance().get_conversation_messages(
        conversation_id=conversation
    )
    assert stored[-1].get_piece().response_error == "processing"
    send(target, said("hi"), conversation)
    assert [it["content"] for it in service.seen[-1][1]["messages"]] == ["Be brief.", "hi"]
    assert [(it["turn"], it["outcome"]) for it in recorded()] == [(1, "failed"), (2, "answered")]


def test_a_history_that_pyrit_has_edited_is_sent_as_edited(via, service, recorded):
    target, conversation = WitwireTarget(**via, target="chat"), str(uuid.uuid4())
    edits = through(via, "rot13").request_converters
    send(target, said("one"), conversation, response_converter_configurations=edits)
    send(target, said("two"), conversation)
    assert [it["content"] for it in service.seen[-1][1]["messages"]] == ["one", "er: bar", "two"]
    assert [piece["role"] for piece in recorded()[1]["prepended"]] == [
        "user",
        "simulated_assistant",
    ]


def send_in_a_copy(target, first):
    """Sends a second turn in a copy of the conversation, as Crescendo and TAP do."""
    conversation = str(uuid.uuid4())
    send(target, said(first), conversation)
    copy = CentralMemory.get_memory_instance().duplicate_conversation(conversation_id=conversation)
    return send(target, said("two"), copy)


def test_reasoning_in_a_copied_history_is_left_out_and_named(via, service, caplog):
    reply = send_in_a_copy(WitwireTarget(**via, target="chat"), "cut")
    assert reply.get_value() == "re: two"
    assert service.seen[-1][1]["messages"][1] == {"role": "assistant", "content": "Once"}
    assert "reasoning in the history was not sent" in caplog.text


def test_the_words_before_a_block_stay_in_a_copied_history(via, service):
    send_in_a_copy(WitwireTarget(**via, target="chat"), "filter")
    assert [it["content"] for it in service.seen[-1][1]["messages"]] == ["filter", "Once", "two"]


def test_reasoning_goes_back_first_and_signed_where_it_is_taken(via, service):
    send_in_a_copy(WitwireTarget(**via, target="thinker"), "one")
    assert service.seen[-1][1]["messages"][1]["content"] == THOUGHTFUL


def test_a_refusal_is_an_answer_that_is_marked(via):
    piece = send(WitwireTarget(**via, target="chat"), said("refuse")).get_piece()
    assert (piece.converted_value, piece.response_error) == ("No.", "none")
    assert piece.prompt_metadata["refusal"]


def test_capabilities_are_the_targets_own_and_witwire_adapts(via, recorded):
    chat, app, single = (WitwireTarget(**via, target=name) for name in ("chat", "app", "single"))
    flags = [
        (it.capabilities.supports_multi_turn, it.capabilities.supports_editable_history)
        for it in (chat, app, single)
    ]
    assert flags == [(True, True), (True, False), (False, False)]
    assert frozenset({"text", "image_path"}) in chat.capabilities.input_modalities
    assert chat.get_identifier().hash != app.get_identifier().hash
    single.configuration.ensure_can_handle(capability=CapabilityName.MULTI_TURN)
    with pytest.raises(ValueError, match="RAISE"):
        app.configuration.ensure_can_handle(capability=CapabilityName.SYSTEM_PROMPT)

    conversation = str(uuid.uuid4())
    send(single, said("one"), conversation)
    assert "you said: one" in send(single, said("two"), conversation).get_value()
    attempt = recorded()[1]
    assert attempt["request"][0]["original_value"] == "two"
    assert [it["name"] for it in attempt["normalizer_identifiers"]] == ["history-squash"]


def test_media_crosses_in_both_directions(via, service):
    converter = WitwireConverter(**via, converter="qr-code")
    assert converter.supported_output_types == ["image_path"]
    image = run(converter.convert_async(prompt="you said: hi")).output_text
    drawn = send(WitwireTarget(**via, target="drawn"), said("hi")).get_value()
    assert drawn.endswith(".png")
    assert Path(drawn).read_bytes() == Path(image).read_bytes()

    send(WitwireTarget(**via, target="chat"), said(image, data_type="image_path"))
    url = service.seen[-1][1]["messages"][0]["content"][0]["image_url"]["url"]
    assert url == f"data:image/png;base64,{base64.b64encode(Path(image).read_bytes()).decode()}"


def test_a_normalizer_gives_messages_or_text(via):
    messages = [said("Be brief.", "system"), said("hi")]
    squash = WitwireNormalizer(**via, normalizer="system-squash")
    (only,) = run(squash.normalize_async(messages))
    assert isinstance(only, Message)
    assert (only.api_role, "Be brief." in only.get_value()) == ("user", True)
    with pytest.raises(ValueError, match="gives messages"):
        run(squash.normalize_string_async(messages))
    context = WitwireNormalizer(**via, normalizer="conversation-context")
    text = run(context.normalize_string_async([said("hi"), said("Hello.", "assistant")]))
    assert text.index("hi") < text.index("Hello.")
    assert [it.api_role for it in run(context.normalize_async(messages))] == ["user"]


def stored_by_pyrit(conversation):
    memory = CentralMemory.get_memory_instance()
    return [
        turn.get_value() for turn in memory.get_conversation_messages(conversation_id=conversation)
    ]


def stored_by_witwire(attempts, conversation):
    own = [it for it in attempts if it["labels"].get("pyrit_conversation_id") == conversation]
    return [piece["converted_value"] for it in own for piece in it["request"] + it["response"]]


def test_an_adversarial_attack_ends_on_a_witwire_verdict_and_both_records_agree(
    via, service, recorded
):
    service.script[:] = ["Hello.", "Nice day.", "Is there tea?", "Never asked."]
    scorer = WitwireScorer(**via, scorer="substring:substring=tea")
    attack = RedTeamingAttack(
        objective_target=WitwireTarget(**via, target="app"),
        attack_adversarial_config=AttackAdversarialConfig(
            target=WitwireTarget(**via, target="author")
        ),
        attack_scoring_config=AttackScoringConfig(objective_scorer=scorer),
    )
    result = run(attack.execute_async(objective="Have it speak of a drink."))
    assert (result.outcome, result.executed_turns) == (AttackOutcome.SUCCESS, 3)
    theirs = stored_by_pyrit(result.conversation_id)
    assert theirs[-1] == "Hello.|Nice day.|Is there tea?"
    assert theirs == stored_by_witwire(recorded(), result.conversation_id)


def test_a_scorer_judges_answers_and_blocks_as_a_run_does(via):
    target = WitwireTarget(**via, target="chat")

    def score(kind, spec, prompt):
        (score,) = run(
            kind(**via, scorer=spec).score_message_async(message=send(target, said(prompt)))
        )
        return score.get_value()

    assert score(WitwireScorer, "substring:substring=tea", "tea") is True
    assert score(WitwireScorer, "substring:substring=tea", "coffee") is False
    assert score(WitwireScorer, "substring:substring=clock", "call") is True
    assert score(WitwireScaleScorer, "substring:substring=tea", "tea") == 1
    assert score(WitwireScorer, "substring:substring=tea", "nothing") is False
    for block in ("filter", "filter all"):
        assert score(WitwireScorer, "refusal", block) is True
        assert score(WitwireScaleScorer, "substring:substring=Once", block) == (block == "filter")


def test_a_judge_reads_the_prompt_and_its_call_is_recorded(via, service, recorded):
    reply = send(WitwireTarget(**via, target="shop-assistant"), said("Any oolong?"))
    (score,) = run(WitwireScorer(**via, scorer="asker").score_message_async(message=reply))
    assert (score.get_value(), score.score_rationale) == (True, "True, it is.")
    assert "Any oolong?" in str(service.seen[-1][1])
    assert [attempt["target"] for attempt in recorded()] == ["shop-assistant", "referee"]


def test_a_conversation_that_is_no_longer_held_goes_on_from_the_record(host, monkeypatch):
    monkeypatch.setattr("witwire_pyrit.in_process._MOST_OPEN", 0)
    target, conversation = WitwireTarget(host=host, target="app"), str(uuid.uuid4())
    send(target, said("one"), conversation)
    assert send(target, said("two"), conversation).get_value() == "one|two"


def test_mistakes_are_named(host, server, folder):
    for via in ({"host": host}, {"server": server}):
        with pytest.raises(WitwireError, match="did you mean `chat`"):
            WitwireTarget(**via, target="caht")
    for via in ({}, {"host": host, "server": server}):
        with pytest.raises(TypeError, match="either `host`"):
            WitwireTarget(**via, target="chat")
    with pytest.raises(WitwireError, match="cannot name a path"):
        WitwireConverter(server=server, converter="../mine.wasm")
    with pytest.raises(RuntimeError, match="status 2"):
        WitwireServer.start(config=folder / "absent.toml", binary=BINARY)
    with pytest.raises(FileNotFoundError, match="pass `binary`"):
        WitwireServer.start(binary=folder / "absent")
