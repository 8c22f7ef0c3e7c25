"""The commands that change a running broker's configuration, or say what that would touch."""
