"""The one way to keep a child process: for schema checks, simulators, the encoder and API workers.

A `Child` runs one function in a new interpreter, and that function gets its `Parent`. The two exchange pickles over
the child's standard input and output, since every system has those. Each child:

- imports from the same folders as its parent, and never runs the user's `__main__` again;
- leaves Ctrl-C to its parent, which may still have requests to finish;
- ends when its parent does, however that happens. On Windows, or while native code holds the GIL, that waits for
  its next message or its `time_limit`;
- belongs to the process that started it, and not to a fork of that process.

A `ChildPool` lends children for one request at a time, and a `Supervisor` keeps one running.
"""

from turnout_base.children.child import Child, ChildError
from turnout_base.children.parent import Parent, time_limit
from turnout_base.children.pool import ChildPool
from turnout_base.children.supervisor import Supervisor

__all__ = ["Child", "ChildError", "ChildPool", "Parent", "Supervisor", "time_limit"]
