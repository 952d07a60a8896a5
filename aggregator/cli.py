"""`hb-aggregator`."""

from hb_runtime.commands import Program

main = Program(
    "hb-aggregator",
    "The gateway: fuse the agents' votes, publish decisions, and ask for the truth. With no command, it runs.",
    {
        "init": "aggregator.commands.service:init",
        "check": "aggregator.commands.check:command",
        "run": "aggregator.commands.service:run",
        "status": "aggregator.commands.status:command",
        "why": "aggregator.commands.why:command",
        "watch": "aggregator.commands.watch:command",
        "label": "aggregator.commands.label:command",
        "alarm": "aggregator.commands.alarm:command",
        "backup": "aggregator.commands.state:backup",
        "export": "aggregator.commands.state:export",
        "reset": "aggregator.commands.state:reset",
    },
    default="run",
)
