//! From text to statements.

pub(crate) mod build;
mod dialect;
mod parse;
mod rewrite;
mod split;
mod tokens;
mod write;

use datafusion::sql::sqlparser::ast;

pub(crate) use parse::{
    parse, parse_condition, parse_name, parse_query, parse_select, parse_standard,
};
pub(crate) use rewrite::{Now, Rewriter, drop_dual, hide_from_stars, named_columns};
pub use split::Splitter;
pub(crate) use write::{
    Existing, Insert, Merge, OnDuplicate, Sets, Side, Source, When, called, changed_table,
    is_default, own_column,
};

/// A dotted name, as typed.
pub(crate) type Name = Vec<String>;

/// A statement. Within its syntax trees, all names are in lower case.
pub(crate) enum Statement {
    Query(Query),
    Explain {
        query: Query,
        analyze: bool,
    },
    /// EXPLAIN ANALYZE of a statement that writes, which is run.
    Analyze(Box<Statement>),
    Copy {
        query: Query,
        path: String,
    },
    Insert(Box<Insert>),
    Merge(Box<Merge>),
    Update(Box<ast::Update>),
    Delete(Box<ast::Delete>),
    Define(Definition),
    Check(Vec<Name>),
    Show(Listing),
    Use(Name),
    Set {
        name: String,
        value: String,
    },
    Begin,
    Commit,
    Rollback,
}

impl Statement {
    /// Whether it adds, changes or removes rows, in the session's transaction.
    pub fn is_write(&self) -> bool {
        matches!(self, Self::Insert(_) | Self::Merge(_) | Self::Update(_) | Self::Delete(_))
    }

    fn writes_rows(&self) -> bool {
        use Definition::{BulkLoad, CreateTable};
        self.is_write()
            || matches!(self, Self::Define(BulkLoad { .. } | CreateTable { rows: Some(_), .. }))
    }

    /// The statement that is run.
    pub fn analyzed(&self) -> &Self {
        if let Self::Analyze(write) = self { write } else { self }
    }
}

/// A `body` is the text after the table's name.
pub(crate) enum Definition {
    CreateDatabase { name: Name, if_not_exists: bool, options: String },
    DropDatabase { name: Name, if_exists: bool },
    CreateTable { name: Name, if_not_exists: bool, body: String, rows: Option<Box<Source>> },
    BulkLoad { name: Name, if_not_exists: bool, body: String, rows: Box<Source> },
    DropTables { names: Vec<Name>, if_exists: bool },
    AlterTable { name: Name, body: String },
    Rename { name: Name, to: Name },
    Truncate(Name),
}

pub(crate) enum Listing {
    Catalogs,
    Databases(Option<Name>),
    Tables(Option<Name>),
    Columns(Name),
    CreateTable(Name),
}

pub(crate) struct Query {
    pub tree: Box<ast::Query>,
    /// The heading of each item in the select list, as typed. `None` is a `*`.
    pub headings: Vec<Option<String>>,
}

impl Query {
    pub fn new(tree: Box<ast::Query>) -> Self {
        let headings = select_list(&tree.body).map(|items| items.iter().map(heading).collect());
        Self { headings: headings.unwrap_or_else(|| vec![None]), tree }
    }
}

fn heading(item: &ast::SelectItem) -> Option<String> {
    match item {
        ast::SelectItem::ExprWithAlias { alias, .. } => Some(alias.value.clone()),
        ast::SelectItem::UnnamedExpr(ast::Expr::Identifier(name)) => Some(name.value.clone()),
        ast::SelectItem::UnnamedExpr(ast::Expr::CompoundIdentifier(parts)) => {
            parts.last().map(|name| name.value.clone())
        }
        ast::SelectItem::UnnamedExpr(expr) => Some(expr.to_string()),
        _ => None,
    }
}

fn select_list(body: &ast::SetExpr) -> Option<&[ast::SelectItem]> {
    match body {
        ast::SetExpr::Select(select) => Some(&select.projection),
        ast::SetExpr::Query(query) => select_list(&query.body),
        ast::SetExpr::SetOperation { left, .. } => select_list(left),
        _ => None,
    }
}

pub(crate) fn name_parts(name: &ast::ObjectName) -> Name {
    let part = |part: &ast::ObjectNamePart| {
        part.as_ident().map_or_else(|| part.to_string(), |name| name.value.clone())
    };
    name.0.iter().map(part).collect()
}

/// The path, if `name` is a quoted string as in `FROM 'x.csv'`.
pub(crate) fn file_path(name: &ast::ObjectName) -> Option<&str> {
    let [part] = name.0.as_slice() else { return None };
    part.as_ident()
        .filter(|name| matches!(name.quote_style, Some('\'' | '"')))
        .map(|name| name.value.as_str())
}
