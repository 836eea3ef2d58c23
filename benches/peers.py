"""Runs a peer for the benchmark harness: python peers.py {tispark,connectorx} --pd HOST:PORT

TIDB_URL is mysql://user[:password]@host:port. TISPARK_JARS lists TiSpark's jars, with commas.

The first line of output is {"ready": name} or {"missing": reason}. Then each JSON line of input,
whose "do" names a method of the peer and whose other fields are its arguments, is answered with
{"seconds": number, "rows": [[text or null]]} or {"error": text}.
"""

import argparse
import atexit
import json
import os
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from importlib import import_module
from tempfile import gettempdir
from time import perf_counter
from typing import Any
from urllib.parse import quote, unquote, urlsplit

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

Rows = Sequence[Iterable[object]]


class ConnectorX:
    def __init__(self, tidb: str) -> None:
        self.connectorx = import_module("connectorx")
        self.compute = import_module("pyarrow.compute")
        self.name = f"connectorx {self.connectorx.__version__}"
        self.tidb = urlsplit(tidb)

    def scan(self, database: str, table: str, key: str) -> Rows:
        batches = self.connectorx.read_sql(
            self.tidb._replace(path=quote(database)).geturl(),
            f"SELECT * FROM `{table}`",
            return_type="arrow_stream",
            partition_on=key,
            # With one to a core, a core idles whenever its reader waits for TiDB.
            partition_num=2 * CORES,
        )
        count = total = 0
        for batch in batches:
            count += batch.num_rows
            total += self.compute.sum(batch[key], min_count=0).as_py()
        return [(count, total if count else None)]


class TiSpark:
    def __init__(self, tidb: str, pd: str) -> None:
        jars = os.environ.get("TISPARK_JARS")
        if not jars:
            raise ImportError("TISPARK_JARS is not set")
        self.sql = import_module("pyspark.sql")
        self.tidb = urlsplit(tidb)
        self.database = ""
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        builder = self.sql.SparkSession.builder.master("local[*]")
        for option, value in {
            "jars": jars,
            "driver.host": "127.0.0.1",
            "driver.bindAddress": "127.0.0.1",
            "driver.memory": "6g",
            "driver.extraJavaOptions": "-XX:+UseParallelGC",
            "ui.enabled": "false",
            "ui.showConsoleProgress": "false",
            "sql.shuffle.partitions": str(2 * CORES),
            # Nothing is stored there, but Spark would create it in the working directory.
            "sql.warehouse.dir": gettempdir(),
            "sql.extensions": "org.apache.spark.sql.TiExtensions",
            "sql.catalog.tidb_catalog": "org.apache.spark.sql.catalyst.catalog.TiCatalog",
            "sql.catalog.tidb_catalog.pd.addresses": pd,
            "tispark.pd.addresses": pd,
            "tispark.telemetry.enable": "false",
            "tispark.request.command.priority": "Normal",
            # The default, ten regions to a task, leaves cores idle on all but huge tables.
            "tispark.partition_per_split": "1",
        }.items():
            builder = builder.config(f"spark.{option}", value)
        self.spark = builder.getOrCreate()
        atexit.register(self.spark.stop)
        self.spark.sparkContext.setLogLevel("ERROR")
        release = self.spark.sql("SELECT ti_version()").first()[0].splitlines()[0].split()[-1]
        self.name = f"TiSpark {release} on Spark {self.spark.version}"

    def scan(self, database: str, table: str, key: str) -> Rows:
        seen = self.sql.Observation()
        expr = self.sql.functions.expr
        rows = self.spark.table(f"tidb_catalog.`{database}`.`{table}`")
        rows = rows.observe(seen, expr("count(*) AS count"), expr(f"sum(`{key}`) AS total"))
        rows.write.format("noop").mode("append").save()
        return [(seen.get["count"], seen.get["total"])]

    def query(self, database: str, sql: str) -> Rows:
        if database != self.database:
            self.spark.sql(f"USE tidb_catalog.`{database}`")
            self.database = database
        return list(self.spark.sql(sql).collect())

    def write(self, database: str, table: str, parquet: str, replace: bool) -> Rows:
        options = {
            "tidb.addr": self.tidb.hostname,
            "tidb.port": self.tidb.port,
            "tidb.user": unquote(self.tidb.username or ""),
            "tidb.password": unquote(self.tidb.password or ""),
            "database": database,
            "table": table,
            "replace": replace,
            # PD refuses to scatter a hot region, and by default TiSpark keeps asking for 30 s.
            "scatterRegionBackoffMS": 1,
        }
        self.spark.read.parquet(parquet).write.save(format="tidb", mode="append", **options)
        return []


def text(value: object) -> str | None:
    if value is None:
        return None
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def answer(peer: ConnectorX | TiSpark, line: str) -> dict[str, Any]:
    try:
        request = json.loads(line)
        work = getattr(peer, request.pop("do"))
        start = perf_counter()
        rows = work(**request)
        seconds = perf_counter() - start
        return {"seconds": seconds, "rows": [[text(value) for value in row] for row in rows]}
    except Exception as error:  # noqa: BLE001 - the harness judges every failure
        return {"error": f"{type(error).__name__}: {error}"}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("name", choices=["tispark", "connectorx"])
    parser.add_argument("--pd", required=True, metavar="HOST:PORT")
    args = parser.parse_args()
    tidb = os.environ.get("TIDB_URL") or parser.error("TIDB_URL is not set")

    # The JVM and native libraries write to descriptor 1, which replacing sys.stdout would miss.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    try:
        peer = TiSpark(tidb, args.pd) if args.name == "tispark" else ConnectorX(tidb)
    except ImportError as error:
        print(json.dumps({"missing": str(error)}), file=replies)
        return
    print(json.dumps({"ready": peer.name}), file=replies)
    for line in sys.stdin:
        print(json.dumps(answer(peer, line)), file=replies)


if __name__ == "__main__":
    main()
