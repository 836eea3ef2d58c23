//! The embedded cluster, tested over gRPC.

#![cfg(test)]

mod client;
mod durability;
mod faults;
mod plans;
mod regions;
mod replay;
mod tikv_client;
mod transactions;
