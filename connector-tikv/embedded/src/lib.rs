//! A one-process cluster that speaks PD's and TiKV's protocol.
