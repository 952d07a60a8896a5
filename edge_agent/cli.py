"""`edge-agent`."""

from hb_runtime.commands import Program

main = Program(
    "edge-agent",
    "Learn from this device's sensors, and publish only votes.",
    {
        "init": "edge_agent.commands:init",
        "check": "edge_agent.check:command",
        "run": "edge_agent.run:command",
        "backup": "edge_agent.commands:backup",
        "reset": "edge_agent.commands:reset",
    },
)
