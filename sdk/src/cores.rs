//! How much can run at once.

use std::sync::LazyLock;

/// How many cores this process may use. Asking the system reads files, so that is done only once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}
