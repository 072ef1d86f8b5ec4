"""Settings for a Dask cluster that listens on this machine alone."""

# Without its dashboard the scheduler still serves HTTP, by default on a port that may be taken.
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
LOOPBACK["scheduler_kwargs"] = {"dashboard": False}
