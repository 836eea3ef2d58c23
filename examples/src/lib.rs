//! Small whole connectors and applications.
