"""The `worldroom` command. Status 0 is success, 1 a failure, and 2 a wrong call."""

import gc
import signal
import sys

_COMMANDS = {
    "demo": "Start a homeserver, a world and some bots on this machine, and walk in.",
    "login": "Log in to a homeserver, and keep the login.",
    "whoami": "Show the account that you are logged in as.",
    "logout": "End the stored login.",
    "create": "Make a world.",
    "adopt": "Make an existing room a world, or ready one for a host bot.",
    "list": "List the worlds that you have joined.",
    "inspect": "Show what a scene or avatar file holds, and what will be solid.",
    "set-scene": "Replace a world's scene.",
    "set-avatar": "Choose the avatar that you wear in every world.",
    "join": "Enter a world, in your browser or in text, and host it if nobody better does.",
    "stream": "Be a bot for another program: calls in, and events and deltas out, as JSON lines.",
    "host": "Keep worlds alive, with no avatar.",
    "config": "Write a commented config file for a host, or check one.",
    "doctor": "Check that a host on this machine would work, and say what to mend.",
    "guests": "Make, list and revoke links for people with no Matrix account.",
    "bridge": "Let the room's group call, and Third Room's clients, into a world, or stop that.",
    "define": "Define a JavaScript behaviour, or a template's prefabs, in a live world.",
    "undo": "Undo everything that one person did since some time.",
    "export": "Write a world, with its scene and assets, to one file.",
    "import": "Make a new world from such a file.",
    "site": "Write the viewer as static files, for any web server.",
    "bench": "Measure what a walking, talking crowd costs a host on this machine.",
}


def main() -> None:
    # First of all, since importing a command takes a second.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))

    # What is imported stays for good, so looking for garbage in it is wasted, then and later.
    gc.disable()

    from importlib.metadata import version

    from cyclopts import App, CycloptsError, Parameter

    from worldroom.cli import output
    from worldroom.worlds.errors import WorldroomError

    output.set_up()
    app = App(
        name="worldroom",
        help="Turns a Matrix room into a persistent 3D world.",
        version=lambda: version("worldroom"),
        default_parameter=Parameter(negative=()),
    )
    for position, (name, summary) in enumerate(_COMMANDS.items()):
        module = "import_" if name == "import" else name.replace("-", "_")
        path = f"worldroom.cli.{module}:command"
        app.command(path, name=name, help=summary, sort_key=position)
    try:
        command, arguments, _ = app.parse_args(exit_on_error=False, print_error=False)
    except CycloptsError as error:
        output.complain(f"{error} See: worldroom --help")
        sys.exit(2)
    gc.freeze()
    gc.enable()
    try:
        command(*arguments.args, **arguments.kwargs)
    except WorldroomError as error:
        output.complain(str(error))
        sys.exit(1)
