"""NUTS through a generated Stan program and CmdStan."""
