"""Where the steps of a large job run, and where their arrays wait in between.

- `tasks`        the one model of work: tasks that read and send messages of arrays
- `disk`         runs the tasks on this machine's threads, and keeps the messages in scratch files
- `dask`         hands the tasks to Dask, which keeps, moves and if need be remakes the messages
- `dask_worker`  its part on the workers
- `dask_client`  reaches a cluster, and waits for its first worker
"""

from aloof.partitioned.backends.tasks import Backend, Each, Inbox, Outbox, Shuffle, ShuffleMessage
from aloof.runtime.memory import StorageOptions

__all__ = ["Backend", "Each", "Inbox", "Outbox", "Shuffle", "ShuffleMessage", "StorageOptions"]
