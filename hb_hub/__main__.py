from .cli import main

main(prog_name=main.name)
