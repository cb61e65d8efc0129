"""The command, its report and the testbed. The library `analysis` never imports them."""
