"""`turnout console`"""

from typing import Annotated

import typer

from turnout.cli.options import (
    AllowAnonymous,
    Config,
    Cooldown,
    EncoderAddress,
    Host,
    Model,
    PolicyName,
    StoreUrl,
    ToolModel,
)

DEFAULT_PORT = 8704


def console(
    store: StoreUrl = None,
    host: Host = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default=str(DEFAULT_PORT))] = None,
    browser: Annotated[bool, typer.Option(help="Open it in your browser, when run from a terminal.")] = True,
    model: Model = None,
    tool_model: ToolModel = None,
    policy: PolicyName = None,
    cooldown_s: Cooldown = None,
    encoder: EncoderAddress = None,
    allow_anonymous: AllowAnonymous = False,
    config: Config = None,
) -> None:
    """Open the console on the store of a gateway that runs over stdio. Give it that gateway's --config or --store."""
    import logging
    import sys
    import threading
    import webbrowser
    from functools import partial

    from turnout.access.keys import approvers_key, console_link
    from turnout.config.sources import load_settings
    from turnout.errors import Invalid
    from turnout.http.origins import listen, own_url
    from turnout.http.worker import ApiWorker
    from turnout.observability.logs import configure_logs

    settings = load_settings(
        config,
        host=host,
        port=DEFAULT_PORT if port is None else port,
        store=store,
        model=model,
        tool_model=tool_model,
        policy=policy,
        cooldown_s=cooldown_s,
        encoder=encoder,
        allow_anonymous=allow_anonymous,
    )
    if settings.store.endswith(":memory:"):
        raise Invalid("a store in memory can't be shared: give the gateway and the console a file, or Redis")
    configure_logs(settings.log_level)
    if settings.log_level != "debug":  # an open page asks every second
        logging.getLogger("turnout.http.guard").setLevel(logging.WARNING)

    async def announce(link: str) -> None:
        print(f"The console is at {link}\nStop it with Ctrl-C.", flush=True)
        if browser and sys.stdout.isatty():  # a browser's command may not return until it is closed
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    with listen(settings) as listener, approvers_key(listener, settings.tokens) as key:
        link = console_link(own_url(settings), key)
        ApiWorker(settings, listener, key, once_ready=partial(announce, link), onlooker=True).run()
