"""What every part of the testbed needs of Linux: processes, programs, the loopback, keys."""
