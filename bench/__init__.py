"""poolrt beside its peers: `python -m bench --help`. docs/speed.md has the method."""
