"""The world `scorer-plugin`."""

from wit_world.exports import scorer as exports
from wit_world.imports import types as wit

from .. import plugins
from ..failure import Failure
from . import translate
from .component import Component, exported
from .loop import result_of
from .model import ModelHost


class Scorer(Component[plugins.Scorer]):
    KIND = plugins.Scorer
    HOST = ModelHost

    @exported
    def configure(self, plugin: wit.Selection) -> exports.Profile:
        result = result_of(self.select(plugin).configure())
        profile = translate.checked(result, plugins.ScorerProfile, "the result of configure")
        blocks = {"blocked_is_hit": True} if profile.blocked_is_hit else {}
        return exports.Profile(
            translate.texts(profile.inputs, "inputs"),
            translate.lower_model_use(profile.model),
            translate.lower_metadata(profile.metadata | blocks),
        )

    @exported
    def score(
        self, plugin: wit.Selection, conversation: list[wit.Message], objective: str | None
    ) -> exports.Verdict:
        if not conversation:
            raise Failure("bad_request", "there is no reply to score")
        *earlier, reply = translate.lift_messages(conversation)
        result = result_of(self.select(plugin).score(reply, earlier, objective))
        verdict = translate.checked(result, plugins.Verdict, "the result of score")
        return exports.Verdict(
            translate.checked(verdict.hit, bool, "a verdict's hit"),
            float(verdict.hit if verdict.value is None else verdict.value),
            translate.text(verdict.rationale, "a verdict's rationale"),
            translate.lower_metadata(verdict.metadata),
        )
