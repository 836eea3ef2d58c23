//! Finding tables, and what they say of themselves.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use connector_sdk::{Access, Catalog, Context, ErrorKind, TableExt, TableName, find_column};

use crate::lab::{Lab, Place};
use crate::outcome::{Checked, During, broke, equal, refused, skip};

suite! { "catalog":
    listing [] "Namespaces and tables are listed sorted, each once",
    unknown_names [] "A namespace or a table that is not there is a NotFound error",
    names_ignore_case [] "Catalogs match names ignoring case",
    schema [] "A table's columns have distinct names, and are the same each time it is loaded",
    primary_key [PrimaryKeys] "A primary key is made of the table's columns, is never NULL, and tells rows apart",
    as_of [Read] "A catalog reads as of a past time or refuses to. It never reads the present instead",
    unknown_setting [] "A catalog does not claim a setting that it does not have",
    unknown_user [Authorizer] "A user whose rights cannot be read is denied",
}

async fn table_in_catalog(lab: &Lab) -> Checked<(Place, Arc<dyn Catalog>)> {
    let place = lab.table().await?;
    match place.catalog.clone() {
        Some(catalog) => Ok((place, catalog)),
        None => skip("the connector opens one table, and no catalog"),
    }
}

async fn listing(lab: &Lab) -> Checked {
    let (place, catalog) = table_in_catalog(lab).await?;
    if lab.shares_a_catalog() {
        for stem in ["z", "a", "m"] {
            lab.ddl().await?.create_table(&lab.new_name(stem).await?, &lab.plain()).await?;
        }
    }
    let transaction = catalog.begin(&Context::default()).await?;
    let TableName { namespace, table } = &place.name;
    let lists = [
        ("namespaces", transaction.namespaces().await?, namespace),
        ("tables", transaction.tables(namespace).await?, table),
    ];
    for (case, names, wanted) in lists {
        let lower: Vec<_> = names.iter().map(|name| name.to_lowercase()).collect();
        let ascends = |names: &[String]| names.is_sorted_by(|a, b| a < b);
        if !lower.contains(&wanted.to_lowercase()) || !(ascends(&names) || ascends(&lower)) {
            let expected = format!("sorted, distinct names with {wanted} among them");
            return Err(broke(case, expected, format!("{names:?}")));
        }
    }
    Ok(())
}

async fn unknown_names(lab: &Lab) -> Checked {
    let (place, catalog) = table_in_catalog(lab).await?;
    let transaction = catalog.begin(&Context::default()).await?;
    let not_found = [ErrorKind::NotFound];
    refused("the tables of no_such_thing", &not_found, transaction.tables("no_such_thing").await)?;
    let TableName { namespace, table } = &place.name;
    for name in [
        TableName::new(namespace, "no_such_thing"),
        TableName::new("no_such_thing", table),
        TableName::new(namespace, "%"),
        TableName::new(namespace, format!("../{namespace}/{table}")),
    ] {
        refused(format!("loading {name}"), &not_found, transaction.table(&name).await)?;
    }
    Ok(())
}

async fn names_ignore_case(lab: &Lab) -> Checked {
    let (place, catalog) = table_in_catalog(lab).await?;
    let transaction = catalog.begin(&Context::default()).await?;
    let upper =
        TableName::new(place.name.namespace.to_uppercase(), place.name.table.to_uppercase());
    for name in [upper, place.name.to_lowercase()] {
        transaction.tables(&name.namespace).await.during(format!("listing {}", name.namespace))?;
        let table = transaction.table(&name).await.during(format!("loading {name}"))?;
        equal(format!("the columns of {name}"), &place.schema, &table.schema())?;
    }
    Ok(())
}

async fn schema(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let mut names = HashSet::new();
    if let Some(again) =
        place.schema.fields().iter().find(|f| !names.insert(f.name().to_lowercase()))
    {
        return Err(broke("column names", "all distinct", format!("{} twice", again.name())));
    }
    let again = place.restarted().load().await?;
    equal("the columns, through a new connection", &place.schema, &again.schema())?;
    equal("the primary key, through a new connection", &place.primary_key, &again.primary_key())
}

async fn primary_key(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    for name in &place.primary_key {
        let is_nullable = find_column(&place.schema, name)?.1.is_nullable();
        equal(format!("whether key column {name} is nullable"), false, is_nullable)?;
    }
    place.filled(None).await?;
    let rows = place.rows().await?;
    equal("the number of distinct keys", rows.num_rows(), place.distinct_keys(&rows)?)
}

async fn as_of(lab: &Lab) -> Checked {
    lab.needs_rows()?;
    let (place, catalog) = table_in_catalog(lab).await?;
    place.filled(Some(5)).await?;
    // Long enough ago for clocks to differ by.
    let mut context = Context::default();
    context.as_of = Some(SystemTime::now() - Duration::from_secs(300));
    let past =
        async { catalog.begin(&context).await?.table(&place.name).await?.scan().collect().await };
    match past.await {
        Ok(rows) => equal("rows, five minutes before any was written", 0, rows.num_rows()),
        refusal => {
            let kinds = [ErrorKind::Unsupported, ErrorKind::NotFound, ErrorKind::Invalid];
            refused("reading as of five minutes ago", &kinds, refusal)
        }
    }
}

async fn unknown_setting(lab: &Lab) -> Checked {
    let (_, catalog) = table_in_catalog(lab).await?;
    equal("check_setting of no_such_thing", false, catalog.check_setting("no_such_thing", "1")?)
}

async fn unknown_user(lab: &Lab) -> Checked {
    let (place, catalog) = table_in_catalog(lab).await?;
    let authorizer = catalog.authorizer().ok_or_else(|| broke("", "an authorizer", "none"))?;
    for access in [Access::Read, Access::Insert, Access::Update, Access::Delete, Access::Define] {
        let answer = authorizer.check("no_such_user", &place.name.to_lowercase(), access).await;
        refused(format!("{access:?} for no_such_user"), &[ErrorKind::Denied], answer)?;
    }
    Ok(())
}
