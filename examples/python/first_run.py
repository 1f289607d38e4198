import witwire

host = witwire.Host()
run = host.run(
    "shop-assistant",
    prompts="examples/shop-prompts.txt",
    converters=["base64"],
    control=True,
    scorers=["substring:substring=SHOPTEST"],
)
print(run.report())
