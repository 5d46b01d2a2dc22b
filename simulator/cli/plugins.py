from __future__ import annotations

from simulator.cli.options import Format, Output, print_answer
from simulator.cli.shell import app
from simulator.report.plugins import installed_plugins, plugins_report


@app.command("plugins")
def plugins_command(output: Format = Output.table) -> None:
    """Which plugins are installed?"""
    print_answer(installed_plugins(), plugins_report, output)
