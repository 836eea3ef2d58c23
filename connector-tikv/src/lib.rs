//! Reads and writes TiDB tables straight from TiKV, as Arrow.
