"""The commands, by subject. An `arguments` module loads a command's code only when it runs."""
