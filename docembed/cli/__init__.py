"""The command-line interface. To add a command, see `docembed.cli.commands`."""
