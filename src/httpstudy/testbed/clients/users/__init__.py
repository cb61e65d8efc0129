"""The mode `users`: people who load a page, think, and load the next. See docs/users.md."""
