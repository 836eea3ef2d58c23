//! What real servers answered, asked again.

mod calls;
mod coprocessor;

use prost::Message;
use serde_json::Value;

fn recorded(file: &str) -> String {
    format!("{}/../recorded/{file}", env!("CARGO_MANIFEST_DIR"))
}

fn records(file: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(recorded(file)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A message that was too large to keep decodes as empty.
fn decode<M: Message + Default>(wire: &Value) -> M {
    M::decode(&hex::decode(wire.as_str().unwrap_or_default()).unwrap()[..]).unwrap()
}
