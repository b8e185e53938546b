"""One file for each command. It imports the library only when it runs, so that `rl --help` is instant."""
