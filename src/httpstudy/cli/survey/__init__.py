"""What `httpstudy inspect` says about a path.

`steps` reads it, with `proposals` for the options that are missing. `account` words what was
read, `gaps` finds the runs that are missing, and `lines` sets all that out for a terminal.
"""
