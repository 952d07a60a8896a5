"""`hb-hub`."""

from hb_runtime.commands import Program

main = Program(
    "hb-hub",
    "The gateway, the local agents and the page in one program, with tasks made on the page.",
    {"run": "hb_hub.commands:run", "backup": "hb_hub.commands:backup", "add-on": "hb_hub.commands:add_on"},
)
