//! Names and strings as SQL.

use connector_sdk::TableName;

/// A table's name after its database's.
pub fn quote_table(name: &TableName) -> String {
    format!("{}.{}", quote_name(&name.namespace), quote_name(&name.table))
}

/// Puts an identifier in backticks.
pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Writes a string literal. It cannot end early even under NO_BACKSLASH_ESCAPES.
pub fn quote_text(text: &str) -> String {
    let mut quoted = String::from("'");
    for character in text.chars() {
        match character {
            '\'' => quoted.push_str("''"),
            '\\' => quoted.push_str(r"\\"),
            '\0' => quoted.push_str(r"\0"),
            '\n' => quoted.push_str(r"\n"),
            '\r' => quoted.push_str(r"\r"),
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}
