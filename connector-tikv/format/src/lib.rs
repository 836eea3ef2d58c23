//! TiDB's keys, rows, indexes, types and metadata, with no I/O.
