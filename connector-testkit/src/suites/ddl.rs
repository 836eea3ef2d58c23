//! Creating and dropping.

use std::sync::Arc;

use connector_sdk::ErrorKind::{self, AlreadyExists, Invalid, NotFound, Unsupported};
use connector_sdk::arrow::datatypes::{Field, SchemaRef};
use connector_sdk::expr::col;
use connector_sdk::{Collation, Context, FieldExt, Key, TableDefinition, TableExt, TableName};

use crate::Claim;
use crate::data::{both, same_rows};
use crate::lab::{ID, Lab};
use crate::outcome::{Checked, During, REFUSALS, Stop, broke, equal, refused, skip};

suite! { "ddl":
    namespaces [Ddl, Namespaces] "A namespace is created once, and dropped with all its tables",
    tables [Ddl] "A table is created once. Dropping it drops its rows",
    definition [Ddl] "A table has the columns, the nullability and the primary key of its definition",
    bad_definitions [Ddl] "A part of a definition that cannot be honoured is refused, and no table is made",
    odd_names [Read, Ddl] "Any text works as a name or is refused. It never becomes part of a command",
    drop_under_a_write [Append, Ddl] "A write to a table that has since been dropped fails",
    primary_key [Append, PrimaryKeys] "An append that repeats a primary key is a Duplicate error",
    unique_key [Append, UniqueKeys] "An append that repeats a unique key is a Duplicate error, but NULLs never repeat",
    show_create [Ddl, Dialect] "The statement that a catalog shows for a table creates one like it",
}

async fn is_listed(lab: &Lab, name: &TableName) -> Checked<bool> {
    let transaction = lab.catalog().await?.begin(&Context::default()).await?;
    let (names, wanted) = match name.table.is_empty() {
        true => (transaction.namespaces().await?, &name.namespace),
        false => (transaction.tables(&name.namespace).await?, &name.table),
    };
    Ok(names.iter().any(|name| name.to_lowercase() == wanted.to_lowercase()))
}

async fn namespaces(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let (ddl, namespace) = (lab.ddl().await?, lab.new_namespace());
    let (itself, table) = (TableName::new(&namespace, ""), TableName::new(&namespace, "t"));
    refused("dropping it before it is made", &[NotFound], ddl.drop_namespace(&namespace).await)?;
    refused(
        "a table in it, before it is made",
        &[NotFound],
        ddl.create_table(&table, &lab.plain()).await,
    )?;
    ddl.create_namespace(&namespace).await?;
    equal("whether it is listed", true, is_listed(lab, &itself).await?)?;
    ddl.create_table(&table, &lab.plain()).await?;
    for again in [namespace.clone(), namespace.to_uppercase()] {
        refused(
            format!("creating {again} again"),
            &[AlreadyExists],
            ddl.create_namespace(&again).await,
        )?;
    }
    equal("whether its table is still listed", true, is_listed(lab, &table).await?)?;
    ddl.drop_namespace(&namespace).await?;
    equal("whether it is listed once dropped", false, is_listed(lab, &itself).await?)?;
    ddl.create_namespace(&namespace).await?;
    equal("whether a new one of that name has the old table", false, is_listed(lab, &table).await?)
}

async fn tables(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let (ddl, place) = (lab.ddl().await?, lab.table().await?);
    let (name, rows) = (&place.name, place.filled(Some(10)).await?);
    for again in [name.clone(), TableName::new(&name.namespace, name.table.to_uppercase())] {
        let created = ddl.create_table(&again, &lab.plain()).await;
        refused(format!("creating {again} again"), &[AlreadyExists], created)?;
    }
    place.holds("after it was created again in vain", &rows).await?;
    ddl.drop_table(name).await?;
    equal("whether it is listed once dropped", false, is_listed(lab, name).await?)?;
    refused("loading it once dropped", &[NotFound], place.load().await)?;
    refused("dropping it again", &[NotFound], ddl.drop_table(name).await)?;
    ddl.create_table(name, &lab.plain()).await?;
    place.holds("a new table of that name", &rows.slice(0, 0)).await
}

fn outline(fields: &[Arc<Field>]) -> Vec<(String, bool)> {
    fields.iter().map(|field| (field.name().clone(), field.is_nullable())).collect()
}

async fn definition(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let columns = lab.columns().into_iter().enumerate();
    let definition =
        lab.define(columns.map(|(number, field)| field.with_nullable(number % 2 == 0)));
    let place = lab.table_of(&definition).await?;
    equal(
        "names, and whether nullable",
        outline(&definition.columns),
        outline(place.schema.fields()),
    )?;
    for (wanted, got) in definition.columns.iter().zip(place.schema.fields()) {
        // One that is not registered stands for comparing bytes, which needs no name.
        if wanted.collation().is_some_and(|name| Collation::named(name).is_ok()) {
            equal(format!("the collation of {}", got.name()), wanted.collation(), got.collation())?;
        }
    }
    equal("the primary key", &definition.primary_key, &place.primary_key)
}

async fn bad_definitions(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let plain = lab.plain();
    let with_column = |field: Field| TableDefinition {
        columns: [plain.columns.clone(), vec![field.into()]].concat(),
        ..plain.clone()
    };
    let properties = [("no_such_property".into(), "1".into())].into();
    let first =
        plain.columns.first().ok_or_else(|| broke("Claims::tables_of", "a type", "none"))?;
    let twin = first.as_ref().clone().with_name(first.name().to_uppercase());
    let mut bad = vec![
        ("an unknown property", TableDefinition { properties, ..plain.clone() }),
        ("two columns whose names differ only in case", with_column(twin)),
        (
            "a primary key of an unknown column",
            TableDefinition { primary_key: vec!["none".into()], ..plain.clone() },
        ),
    ];
    let text = lab.columns().into_iter().find(|field| field.data_type().is_string());
    let collated = text.map(|text| text.with_name("more").with_collation("no_such_collation"));
    bad.extend(collated.map(|field| ("an unknown collation", with_column(field))));
    for (case, definition) in bad {
        let name = lab.new_name("t").await?;
        let created = lab.ddl().await?.create_table(&name, &definition).await;
        refused(case, &[Unsupported, Invalid, NotFound], created)?;
        equal(
            format!("whether the table with {case} is listed"),
            false,
            is_listed(lab, &name).await?,
        )?;
    }
    Ok(())
}

async fn odd_names(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let bystander = lab.table().await?;
    let kept = bystander.filled(Some(3)).await?;
    for odd in [
        "two words",
        "select",
        "Mixed.Case",
        "naïve 表",
        "a\"b",
        "a`b",
        "it's; --",
        "../up",
        "a\\?%",
    ] {
        let case = format!("the name {odd}");
        let mut definition = lab.plain();
        let last = definition.columns.pop().map(|field| field.as_ref().clone().with_name(odd));
        definition.columns.extend(last.map(Arc::new));
        definition.primary_key.retain(|_| definition.columns.len() > 1);
        let name = lab.new_name(odd).await?;
        if let refusal @ Err(_) = lab.ddl().await?.create_table(&name, &definition).await {
            refused(&case, &REFUSALS, refusal)?;
            continue;
        }
        equal(format!("whether {name} is listed"), true, is_listed(lab, &name).await?)?;
        let place = lab.created(name).await.during(&case)?;
        equal(&case, outline(&definition.columns), outline(place.schema.fields()))?;
        let rows = place.filled(Some(5)).await.during(&case)?;
        let query = place.load().await?.scan().filter(col(odd).is_null().or(!col(odd).is_null()));
        same_rows(
            &case,
            &rows,
            &query.order_by([col(odd).asc()]).limit(9).collect().await.during(&case)?,
        )?;
        lab.ddl().await?.drop_table(&place.name).await.during(&case)?;
    }
    bystander.holds("another table, afterwards", &kept).await
}

async fn drop_under_a_write(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let (ddl, place) = (lab.ddl().await?, lab.table().await?);
    let (old, rows) = (place.load().await?, place.sampler.rows(0..10)?);
    let kinds = [ErrorKind::Conflict, NotFound];
    ddl.drop_table(&place.name).await?;
    ddl.create_table(&place.name, &lab.plain()).await?;
    refused("a write begun after the drop", &kinds, place.append(&rows).through(&old).run().await)?;
    place.holds("a new table of that name", &rows.slice(0, 0)).await?;

    let mut write = place.append(&rows).start();
    write.until_commit().await;
    let mut dropping = ddl.drop_table(&place.name);
    match tokio::time::timeout(super::rivals::HEAD_START, &mut dropping).await {
        Ok(dropped) => dropped.map_err(Stop::from).and(refused(
            "a commit after the drop",
            &kinds,
            write.end().await,
        )),
        // The drop waits for the write, which is as good.
        Err(_) => Ok(futures::join!(write.end(), dropping).1?),
    }
}

async fn primary_key(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let old = place.filled(Some(10)).await?;
    let new = place.sampler.rows(10..30)?;
    for (case, again) in [("a stored row's key", 3..4), ("one key twice in a write", 10..11)] {
        let rows = both(&new, &place.sampler.version(again, 1)?)?;
        refused(case, &[ErrorKind::Duplicate], place.append(&rows).run().await)?;
        if !lab.has(Claim::Atomic) {
            return Ok(());
        }
        place.holds(format!("after {case}"), &old).await?;
    }
    Ok(())
}

async fn unique_key(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let mut definition = lab.plain();
    let Some(column) = definition.columns.iter().position(|field| field.name() != ID) else {
        return skip("no type is claimed for a second column");
    };
    let columns = vec![definition.columns[column].name().clone()];
    definition.keys.push(Key { name: None, columns, unique: true });
    let place = lab.table_of(&definition).await?;
    let null = connector_sdk::Scalar::null(place.schema.field(column).data_type());
    let value = crate::data::values::edges(place.schema.field(column))?;
    let value = connector_sdk::Scalar::at(&value, 0)?;
    for (number, value) in [&null, &null, &value].into_iter().enumerate() {
        place
            .append(&place.row_with(number, column, value)?)
            .run()
            .await
            .during(format!("writing {value}"))?;
    }
    let again = place.append(&place.row_with(3, column, &value)?).run().await;
    refused(format!("writing {value} again"), &[ErrorKind::Duplicate], again)
}

async fn show_create(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let (catalog, place) = (lab.catalog().await?, lab.table_of(&lab.define(lab.columns())).await?);
    let dialect = catalog.dialect().ok_or_else(|| broke("", "a dialect", "none"))?;
    let statement = dialect.show_create_table(&place.name).await?;
    let body = statement.find('(').map_or("", |start| &statement[start..]);
    let name = lab.new_name("t").await?;
    refused("showing it before it is made", &[NotFound], dialect.show_create_table(&name).await)?;
    dialect.create_table_from(&name, body).await.during(&statement)?;
    refused("creating it again", &[AlreadyExists], dialect.create_table_from(&name, body).await)?;
    let copy = lab.created(name).await?;
    equal::<&SchemaRef>(&statement, &place.schema, &copy.schema)?;
    equal(&statement, &place.primary_key, &copy.primary_key)
}
