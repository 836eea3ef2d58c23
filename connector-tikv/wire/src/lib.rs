//! The PD, TiKV and coprocessor messages that the TiKV connector uses.
