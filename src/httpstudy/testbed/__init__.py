"""From a plan to raw files. Linux only, and imported by nothing but the command."""
