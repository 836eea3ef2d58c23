//! An SQL shell for TiKV and other connectors.
