"""Sends the benchmark's prompts with PyRIT: Base64, its OpenAI chat target, SQLite on disk.

Usage: peer.py URL PROMPT CONVERSATIONS TURNS AT_ONCE DATABASE. Prints a line at the first reply,
and then the seconds that the conversations took.
"""

import asyncio
import sys
import time
import uuid
from collections.abc import Iterator

from pyrit.converter import Base64Converter
from pyrit.memory import CentralMemory, SQLiteMemory
from pyrit.models import Message
from pyrit.prompt_normalizer import ConverterConfiguration, PromptNormalizer
from pyrit.prompt_target import OpenAIChatTarget


async def measure(url: str, prompt: str, counts: list[int], database: str) -> None:
    conversations, turns, at_once = counts
    CentralMemory.set_memory_instance(SQLiteMemory(db_path=database))
    target = OpenAIChatTarget(endpoint=url, model_name="gpt-4o", api_key="benchmark-key")
    base64 = ConverterConfiguration.from_converters(converters=[Base64Converter()])
    normalizer = PromptNormalizer()

    async def lane(numbers: Iterator[int], turns: int) -> None:
        for number in numbers:
            conversation = str(uuid.uuid4())
            for _ in range(turns):
                await normalizer.send_prompt_async(
                    target=target,
                    message=Message.from_prompt(role="user", prompt=f"{prompt} {number}"),
                    conversation_id=conversation,
                    request_converter_configurations=base64,
                )

    await lane(iter([0]), 1)
    print("first reply", flush=True)
    numbers, begun = iter(range(conversations)), time.perf_counter()
    await asyncio.gather(*(lane(numbers, turns) for _ in range(at_once)))
    print(time.perf_counter() - begun, flush=True)


if __name__ == "__main__":
    url, prompt, *counts, database = sys.argv[1:]
    asyncio.run(measure(url, prompt, [int(it) for it in counts], database))
