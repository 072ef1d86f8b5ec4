"""Where the steps of a large job run, and where their arrays wait in between.

- `mail`     the one model of work: tasks that read and send parcels of arrays
- `disk`     runs the tasks on this machine's threads, and keeps the parcels in scratch files
- `cluster`  hands the tasks to Dask, which keeps, moves and if need be remakes the parcels
             (`dask_tasks` is its part on the workers)
- `budget`   how much memory there is, and the options that choose among these
"""

from aloof.partitioned.backends.tasks import Backend, Box, Each, Inbox, Outbox, Parcel
from aloof.runtime.memory import StorageOptions

__all__ = ["Backend", "Box", "Each", "Inbox", "Outbox", "Parcel", "StorageOptions"]
