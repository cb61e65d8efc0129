"""One run second by second: its load, where that climbs, and its replies.

`profile` and `climb` need only NumPy, since every log of k6, JMeter and Locust is searched for a
climb while it is read. `timeline` reads all that a ramp's answer takes.
"""
