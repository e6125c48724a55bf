"""An SQLite export as Nsight Systems writes it, with only the columns that a test gives."""

import sqlite3
from collections import defaultdict
from contextlib import closing

PID = 100


def global_id(pid=PID, tid=0):
    return 1 << 48 | pid << 24 | tid


class Export:
    """Times are nanoseconds."""

    def __init__(self):
        self.tables = defaultdict(list)
        self.strings = {}

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings) + 1)

    def add(self, table, **columns):
        self.tables[table].append(columns)

    def on_thread(self, table, start, end, pid=PID, tid=None, **columns):
        self.add(table, start=start, end=end, globalTid=global_id(pid, tid or pid), **columns)

    def call(self, name, start, end, correlation, **columns):
        columns |= {"nameId": self.string(name), "correlationId": correlation}
        self.on_thread("CUPTI_ACTIVITY_KIND_RUNTIME", start, end, **columns)

    def range(self, text, start, end, **columns):
        self.on_thread("NVTX_EVENTS", start, end, text=text, **columns)

    def on_device(self, kind, start, end, correlation, pid=PID, device=0, stream=7, **columns):
        columns |= {"globalPid": global_id(pid), "deviceId": device, "streamId": stream}
        self.add(
            f"CUPTI_ACTIVITY_KIND_{kind}",
            start=start,
            end=end,
            correlationId=correlation,
            **columns,
        )

    def kernel(self, name, start, end, correlation, **columns):
        self.on_device(
            "KERNEL", start, end, correlation, demangledName=self.string(name), **columns
        )

    def write(self, path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value TEXT)")
            database.executemany("INSERT INTO StringIds VALUES(?2, ?1)", self.strings.items())
            for table, rows in self.tables.items():
                names = sorted({name for row in rows for name in row})
                database.execute(f"CREATE TABLE {table}({', '.join(names)})")
                database.executemany(
                    f"INSERT INTO {table} VALUES({', '.join('?' * len(names))})",
                    [[row.get(name) for name in names] for row in rows],
                )
        return path
