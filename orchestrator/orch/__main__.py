from orch.cli.app import app

app(prog_name="orch")
