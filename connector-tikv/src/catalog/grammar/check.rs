//! CHECK constraints.

use connector_tikv_format::schema::{CheckConstraint, Name, SchemaState, TableInfo};
use connector_tikv_format::{Error, Result};

use super::lexer::Token;
use super::restate::{Style, restate};
use super::tokens::Tokens;
use super::{checked_name, generated};

/// A constraint as written.
#[derive(Clone, Debug)]
pub(super) struct CheckSyntax {
    name: Option<Name>,
    sql: String,
    enforced: bool,
    in_column: bool,
}

impl CheckSyntax {
    /// Takes a constraint if one comes next.
    pub fn parse(tokens: &mut Tokens<'_>) -> Result<Option<Self>> {
        let name = match () {
            _ if tokens.eat_any(&["CHECK", "CONSTRAINT CHECK"]) => None,
            _ if tokens.at("CONSTRAINT ? CHECK") => {
                let name = tokens.expect("CONSTRAINT").and_then(|()| tokens.name())?;
                tokens.expect("CHECK")?;
                Some(checked_name("constraint", &name)?)
            }
            _ => return Ok(None),
        };
        let mut condition = &tokens.enclosed()?[..];
        // SHOW CREATE TABLE puts it in parentheses of its own.
        if let [Token::Symbol('('), inner @ .., Token::Symbol(')')] = condition {
            let step = |depth: u32, token: &Token| match token {
                Token::Symbol(')') => depth.checked_sub(1),
                other => Some(depth + u32::from(*other == Token::Symbol('('))),
            };
            condition = inner.iter().try_fold(0, step).map_or(condition, |_| inner);
        }
        let enforced = tokens.eat("ENFORCED") || !tokens.eat("NOT ENFORCED");
        Ok(Some(Self { name, sql: restate(condition, Style::Column), enforced, in_column: false }))
    }

    pub fn of_a_column(self) -> Self {
        Self { in_column: true, ..self }
    }

    pub fn add_to(&self, table: &mut TableInfo) -> Result<()> {
        let is_taken =
            |name: &Name| table.constraint_info.iter().any(|it| it.name.lower == name.lower);
        let numbered = (1..).map(|number| Name::new(format!("{}_chk_{number}", table.name.lower)));
        let name = self
            .name
            .clone()
            .into_iter()
            .chain(numbered)
            .find(|it| self.name.is_some() || !is_taken(it));
        let name = name.unwrap_or_default();
        if is_taken(&name) {
            return Err(Error::invalid(format_args!("duplicate CHECK constraint name `{name}`")));
        }
        let inputs = generated::inputs(table, &self.sql)?;
        if inputs.iter().any(|column| column.is_auto_increment()) {
            return Err(Error::invalid("a CHECK constraint cannot read an AUTO_INCREMENT column"));
        }
        let constraint_cols = inputs.iter().map(|column| Name::new(&column.name.lower)).collect();
        table.max_cst_id += 1;
        table.constraint_info.push(CheckConstraint {
            id: table.max_cst_id,
            name,
            tbl_name: table.name.clone(),
            constraint_cols,
            in_column: self.in_column,
            enforced: self.enforced,
            expr_string: self.sql.clone(),
            state: SchemaState::PUBLIC,
        });
        Ok(())
    }
}
