"""Table in, result out. Nothing here knows of files or figures. See docs/methods.md."""
