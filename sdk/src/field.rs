//! What a column carries beyond its Arrow type, kept in the field's metadata.

use arrow::datatypes::{Field, FieldRef, Schema};

use crate::{Collation, Error, Members, Result};

const NATIVE_TYPE: &str = "connector.native_type";
const FRACTION_DIGITS: &str = "connector.fraction_digits";
const COLLATION: &str = "connector.collation";
const MEMBERS: &str = "connector.members";
const EXTENSION: &str = "ARROW:extension:name";
const TRIMMED: &str = "connector.trimmed";

/// Reads and sets the SDK's field metadata.
pub trait FieldExt: Sized {
    /// The type as the system itself writes it, such as `varchar(40)`.
    fn native_type(&self) -> Option<&str>;
    /// Sets [`FieldExt::native_type`].
    #[must_use]
    fn with_native_type(self, name: impl Into<String>) -> Self;

    /// How many digits of a second a time column keeps and prints.
    fn fraction_digits(&self) -> Option<u8>;
    /// Sets [`FieldExt::fraction_digits`].
    #[must_use]
    fn with_fraction_digits(self, digits: u8) -> Self;

    /// The name of a text column's [`Collation`](crate::Collation). With none, text compares by
    /// its bytes. With one that was never registered, the column can be read but not compared.
    fn collation(&self) -> Option<&str>;
    /// Sets [`FieldExt::collation`].
    #[must_use]
    fn with_collation(self, name: impl Into<String>) -> Self;

    /// Whether the table promises that no value ends in a space. Grouping is then cheaper.
    fn is_trimmed(&self) -> bool;
    /// Sets [`FieldExt::is_trimmed`].
    #[must_use]
    fn trimmed(self) -> Self;

    /// The members of a text column that is an ENUM or a SET.
    fn members(&self) -> Option<Members>;
    /// Sets [`FieldExt::members`].
    #[must_use]
    fn with_members(self, members: &Members) -> Self;

    /// Gives a text column Arrow's JSON extension type, and the collation [`Collation::JSON`].
    #[must_use]
    fn holding_json(self) -> Self;
}

impl FieldExt for Field {
    fn native_type(&self) -> Option<&str> {
        self.metadata().get(NATIVE_TYPE).map(String::as_str)
    }

    fn with_native_type(self, name: impl Into<String>) -> Self {
        with(self, NATIVE_TYPE, name.into())
    }

    fn fraction_digits(&self) -> Option<u8> {
        self.metadata().get(FRACTION_DIGITS)?.parse().ok()
    }

    fn with_fraction_digits(self, digits: u8) -> Self {
        with(self, FRACTION_DIGITS, digits.to_string())
    }

    fn collation(&self) -> Option<&str> {
        self.metadata().get(COLLATION).map(String::as_str)
    }

    fn with_collation(self, name: impl Into<String>) -> Self {
        with(self, COLLATION, name.into())
    }

    fn is_trimmed(&self) -> bool {
        self.metadata().contains_key(TRIMMED)
    }

    fn trimmed(self) -> Self {
        with(self, TRIMMED, String::new())
    }

    fn members(&self) -> Option<Members> {
        Members::from_text(self.metadata().get(MEMBERS)?)
    }

    fn with_members(self, members: &Members) -> Self {
        with(self, MEMBERS, members.to_text())
    }

    fn holding_json(self) -> Self {
        let marked = with(self, EXTENSION, "arrow.json".into());
        with(marked, "ARROW:extension:metadata", String::new()).with_collation(Collation::JSON)
    }
}

fn with(mut field: Field, key: &str, value: String) -> Field {
    field.metadata_mut().insert(key.into(), value);
    field
}

/// A column's position and field, by its name in any case.
pub fn find_column<'a>(schema: &'a Schema, name: &str) -> Result<(usize, &'a FieldRef)> {
    let fields = schema.fields();
    let any_case = || {
        let name = name.to_lowercase();
        fields.iter().enumerate().find(|(_, field)| field.name().to_lowercase() == name)
    };
    fields.find(name).or_else(any_case).ok_or_else(|| {
        let known: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
        Error::not_found(format!("no column is named {name}; there are: {}", known.join(", ")))
    })
}
