"""Holds three conversations at once, each with the pretend target `echo`."""

import asyncio

import witwire


async def ask_twice(host: witwire.Host, topic: str) -> str:
    async with host.conversation("echo", system="Be brief.") as chat:
        await chat.send_async(f"Do you sell {topic}?")
        reply = await chat.send_async(f"How much is the {topic}?")
    return reply.text


async def main() -> None:
    with witwire.Host() as host:
        tasks = (ask_twice(host, topic) for topic in ("tea", "coffee", "cocoa"))
        for text in await asyncio.gather(*tasks):
            print(text)


asyncio.run(main())
