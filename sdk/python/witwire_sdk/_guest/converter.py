"""The world `converter-plugin`."""

from wit_world.exports import converter as exports
from wit_world.imports import types as wit

from .. import plugins
from . import translate
from .component import Component, exported
from .delegate import DelegateHost
from .loop import result_of
from .model import ModelHost


class _Host(ModelHost, DelegateHost):
    pass


class Converter(Component[plugins.Converter]):
    KIND = plugins.Converter
    HOST = _Host

    @exported
    def configure(self, plugin: wit.Selection) -> exports.Profile:
        result = result_of(self.select(plugin).configure())
        profile = translate.checked(result, plugins.ConverterProfile, "the result of configure")
        markers = {"keeps_markers": True} if profile.keeps_markers else {}
        return exports.Profile(
            translate.texts(profile.inputs, "inputs"),
            translate.texts(profile.outputs, "outputs"),
            translate.lower_model_use(profile.model),
            translate.lower_metadata(profile.metadata | markers),
        )

    @exported
    def convert(self, plugin: wit.Selection, piece: wit.Piece, seed: int) -> wit.Piece:
        result = result_of(self.select(plugin).convert(translate.lift_piece(piece), seed))
        return translate.lower_piece(result, "the result of convert")
