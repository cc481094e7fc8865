from distfish.cli import main

main(prog_name="distfish")
