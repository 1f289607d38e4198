"""A Witwire converter as a PyRIT converter."""

from __future__ import annotations

from typing import TYPE_CHECKING, get_args

from pyrit.converter import Converter, ConverterResult
from pyrit.models import ComponentIdentifier, PromptDataType

from .backend import choose
from .pieces import known_types, read_value, write_value

if TYPE_CHECKING:
    import witwire

    from .server import WitwireServer


class WitwireConverter(Converter):
    """`converter` is a SPEC, such as "caesar:caesar_offset=3", or a name in the config."""

    # PyRIT wants them on the class. Each instance has its plugin's own.
    SUPPORTED_INPUT_TYPES: tuple[PromptDataType, ...] = get_args(PromptDataType)
    SUPPORTED_OUTPUT_TYPES: tuple[PromptDataType, ...] = get_args(PromptDataType)

    def __init__(
        self,
        *,
        host: witwire.Host | None = None,
        server: WitwireServer | None = None,
        converter: str,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self._backend, self._spec, self._seed = choose(host, server), converter, seed
        self._described = self._backend.describe("converter", converter)
        self.SUPPORTED_INPUT_TYPES = known_types(self._described["input_types"])
        self.SUPPORTED_OUTPUT_TYPES = known_types(self._described["output_types"])

    def _build_identifier(self) -> ComponentIdentifier:
        params = {"plugin": self._described["plugin"], "seed": self._seed}
        return self._create_identifier(params=params)

    async def convert_async(
        self, *, prompt: str, input_type: PromptDataType = "text"
    ) -> ConverterResult:
        if not self.input_supported(input_type):
            raise ValueError(f"the converter {self._spec} does not take {input_type}")
        request = {
            "converters": [self._spec],
            "piece": {"type": input_type, "value": await write_value(input_type, prompt)},
            "seed": self._get_random_generator(stream="witwire").getrandbits(53),
        }
        result = await self._backend.post("convert", request)
        value = await read_value(result["data_type"], result["value"])
        return ConverterResult(output_text=value, output_type=result["data_type"])

    async def convert_tokens_async(
        self,
        *,
        prompt: str,
        input_type: PromptDataType = "text",
        start_token: str = "⟪",
        end_token: str = "⟫",
    ) -> ConverterResult:
        if self._described["keeps_markers"]:
            return await self.convert_async(prompt=prompt, input_type=input_type)
        return await super().convert_tokens_async(
            prompt=prompt, input_type=input_type, start_token=start_token, end_token=end_token
        )
