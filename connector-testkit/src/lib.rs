//! An in-memory reference connector for the connector SDK.
