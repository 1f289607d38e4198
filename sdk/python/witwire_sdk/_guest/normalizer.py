"""The world `normalizer-plugin`."""

from wit_world.exports import normalizer as exports
from wit_world.imports import types as wit

from .. import plugins
from . import translate
from .component import Component, exported
from .delegate import DelegateHost
from .loop import result_of


class Normalizer(Component[plugins.Normalizer]):
    KIND = plugins.Normalizer
    HOST = DelegateHost

    @exported
    def configure(self, plugin: wit.Selection) -> None:
        result_of(self.select(plugin).configure())

    @exported
    def normalize(self, plugin: wit.Selection, conversation: list[wit.Message]) -> exports.View:
        view = result_of(self.select(plugin).normalize(translate.lift_messages(conversation)))
        if isinstance(view, str):
            return exports.View_Text(translate.text(view, "the result of normalize"))
        messages = translate.checked(view, list, "the result of normalize, unless it is a str,")
        return exports.View_Messages(translate.lower_messages(messages))
