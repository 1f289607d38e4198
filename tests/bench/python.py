"""Sends the benchmark's prompts through the Python package, and prints the seconds that it took.

Usage: python.py run|send PROMPT COUNT IN_FLIGHT. A run has IN_FLIGHT, and sends have 64 tasks.
"""

import asyncio
import sys
import time

import witwire


async def send_all(host: witwire.Host, prompts: list[str]) -> None:
    left = iter(prompts)

    async def task() -> None:
        for prompt in left:
            assert (await host.send_async("bot", prompt, converters=["base64"])).text

    await asyncio.gather(*(task() for _ in range(64)))


if __name__ == "__main__":
    work, prompt, count, in_flight = sys.argv[1:]
    prompts = [f"{prompt} {number}" for number in range(int(count))]
    began = time.perf_counter()
    with witwire.Host() as host:
        if work == "run":
            run = host.run("bot", prompts, converters=["base64"], concurrency=int(in_flight))
            assert run.report().ok
        else:
            asyncio.run(send_all(host, prompts))
    print(time.perf_counter() - began)
