"""Where the steps of a large job run, and where their arrays wait in between.

- `output`     the one model of work: tasks that read and send messages of arrays
- `disk`     runs the tasks on this machine's threads, and keeps the messages in scratch files
- `cluster`  hands the tasks to Dask, which keeps, moves and if need be remakes the messages
             (`dask_tasks` is its part on the workers)
- `budget`   how much memory there is, and the options that choose among these
"""

from aloof.partitioned.backends.tasks import Backend, Each, Inbox, Outbox, Shuffle, ShuffleMessage
from aloof.runtime.memory import StorageOptions

__all__ = ["Backend", "Each", "Inbox", "Outbox", "Shuffle", "ShuffleMessage", "StorageOptions"]
