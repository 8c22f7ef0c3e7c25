"""What the commands print, and how each thing looks."""
