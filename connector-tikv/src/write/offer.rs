//! The writes that a table offers, and what each refuses before any row is read.

use async_trait::async_trait;
use connector_sdk::write::*;
use connector_sdk::{Error, Result};
use connector_tikv_format::schema::{ColumnInfo, IndexInfo};

use super::coordinator::TikvWrite;
use super::encoding::is_generated;
use super::ids::AutoColumn;
use super::pending::Admission;
use super::spec::{Input, NewRows, Plan};
use super::sweep::Sweep;
use super::{checks, greatest};
use crate::catalog::{PARTITION_ID, TikvTable};
use crate::error::FromFormat;
use crate::rows::Rules;
use crate::rows::defaults::{self, Clock};

#[async_trait]
impl BatchWrites for TikvTable {
    fn offers(&self, _mode: &Mode) -> bool {
        true
    }

    fn settles(&self, _duplicates: &Duplicates) -> bool {
        true
    }

    async fn build(&self, request: WriteRequest) -> Result<Write> {
        let admission = match request.mode {
            _ if request.joint => Admission::Joint,
            Mode::Append => Admission::Blind,
            _ => Admission::Keyed,
        };
        self.write_rows(request, admission).await.map(Write::new)
    }
}

#[async_trait]
impl StreamingWrite for TikvTable {
    fn offers(&self, mode: &Mode) -> bool {
        !matches!(mode, Mode::Overwrite(_))
    }

    async fn marker(&self, stream: &str) -> Result<Option<Marker>> {
        self.transaction.catalog.marker(self.definition.info.id, stream).await
    }

    async fn build(&self, epoch: Epoch, request: WriteRequest) -> Result<Write> {
        self.write_rows(request, Admission::Epoch(epoch)).await.map(Write::new)
    }
}

#[async_trait]
impl RowChanges for TikvTable {
    fn row_id(&self) -> Vec<String> {
        let handle =
            self.definition.handle().unwrap_or_default().into_iter().map(|(column, _)| column);
        let partition = self.definition.info.partitioning().map(|_| &*PARTITION_ID);
        handle.chain(partition).map(|column| column.name.to_string()).collect()
    }

    async fn build(&self, request: ChangeRequest) -> Result<Write> {
        let clauses = request.clauses.all();
        let rules = self.rules(clauses.iter().any(|clause| clause.change != Change::Delete))?;
        for Clause { change, columns } in clauses {
            let is_update = *change == Change::Update;
            for (name, value) in columns.iter().filter(|_| is_update) {
                self.check_assignable(&rules, name, value.is_some())?;
            }
        }
        let admission = if request.joint { Admission::Joint } else { Admission::Changes };
        let table = self.admitted(admission).await?;
        let plan = table.plan(Input::Changes(request.clauses), None);
        Ok(Write::new(TikvWrite::new(table, plan, Vec::new())))
    }
}

impl TikvTable {
    pub(super) async fn write_rows(
        &self,
        request: WriteRequest,
        admission: Admission,
    ) -> Result<TikvWrite> {
        let WriteRequest { mode, duplicates, schema, given, .. } = request;
        let (rules, auto) = (self.rules(true)?, AutoColumn::of(&self.definition.info));
        let is_defaulted = |column: &&ColumnInfo| {
            let is_automatic = auto.as_ref().is_some_and(|auto| auto.column.id == column.id);
            schema.index_of(column.name.as_str()).is_err()
                && !column.is_generated()
                && !is_automatic
        };
        for column in rules.columns().iter().filter(is_defaulted) {
            self.check_assignable(&rules, column.name.as_str(), false)?;
        }
        if let Mode::OnDuplicate(sets) = &mode {
            sets.iter().try_for_each(|set| {
                self.check_assignable(&rules, &set.column, set.value.is_some())
            })?;
        }
        let given = given.iter().map(|name| rules.offset(name)).collect::<Result<Vec<_>>>()?;
        let keys = self.meeting_keys(&rules, &mode, &duplicates, &given)?;
        let wanted = NewRows { mode, duplicates, given, keys };
        let choosing = greatest::stages(&rules, &wanted)?;
        let table = self.admitted(admission).await?;
        let sweep = match &wanted.mode {
            Mode::Overwrite(filter) => Some(Sweep::plan(&table, filter.as_ref()).await?),
            _ => None,
        };
        let plan = table.plan(Input::Rows(wanted), sweep);
        Ok(TikvWrite::new(table, plan, choosing))
    }

    fn plan(&self, input: Input, sweep: Option<Sweep>) -> Plan {
        Plan { clock: self.clock(), size_limit: self.transaction.size_limit(), input, sweep }
    }

    fn clock(&self) -> Clock {
        Clock::now(self.settings().zone.clone())
    }

    fn rules(&self, new_rows: bool) -> Result<Rules> {
        let table = &self.definition;
        if self.settings().as_of.is_some() {
            return Err(Error::invalid(format!(
                "table {table} cannot be written as of a past time"
            )));
        }
        let rules = checks::writable(table)
            .and_then(|()| Rules::new(table.clone(), self.settings().zone.clone()));
        let rules = rules.and_then(|rules| rules.check_computable(new_rows).map(|()| rules));
        rules.map_err(|error| error.context(format!("table {table}")))
    }

    /// Fails unless the column can be given a value, or else its default.
    fn check_assignable(&self, rules: &Rules, name: &str, has_value: bool) -> Result<()> {
        let at = rules.offset(name)?;
        match &rules.columns()[at] {
            column if column.is_generated() && has_value => {
                Err(rules.in_column(at, is_generated()))
            }
            column if column.is_generated() || has_value => Ok(()),
            column => rules.store(at, defaults::values(column, &self.clock(), 1)).map(drop),
        }
    }

    /// The table as the write's own transaction sees it.
    async fn admitted(&self, admission: Admission) -> Result<Self> {
        let pending = self.transaction.pending.admit(&self.definition, admission).await?;
        Ok(self.within(self.transaction.of(pending)))
    }

    /// The unique keys by which new rows meet others, in the order in which TiDB tries them.
    fn meeting_keys(
        &self,
        rules: &Rules,
        mode: &Mode,
        duplicates: &Duplicates,
        given: &[usize],
    ) -> Result<Vec<Option<i64>>> {
        let (table, info) = (&self.definition, &self.definition.info);
        let mut keys: Vec<Option<&IndexInfo>> =
            (!info.has_row_id()).then_some(None).into_iter().collect();
        keys.extend(info.stored_indexes().filter(|index| index.is_unique).map(Some));
        if *mode == Mode::Upsert {
            keys.sort_by_key(|key| key.is_some_and(|index| !index.is_primary));
            let left_out = rules
                .columns()
                .iter()
                .filter(|it| !it.is_generated() && !given.contains(&it.offset));
            let is_unknown = rules.affected(&left_out.map(|it| it.offset).collect::<Vec<_>>());
            let is_given = |key: &Option<&IndexInfo>| {
                let parts =
                    key.map_or_else(|| info.handle_columns(), |it| info.index_columns(it)).sdk();
                parts.is_ok_and(|parts| parts.iter().all(|(it, _)| !is_unknown[it.offset]))
            };
            let refusal =
                || Error::invalid(format!("an upsert must be given a whole unique key of {table}"));
            keys = vec![keys.into_iter().find(is_given).ok_or_else(refusal)?];
        }
        if matches!(duplicates, Duplicates::Greatest(_))
            && keys.iter().flatten().any(|it| it.mv_index)
        {
            let message = "choosing among duplicates in a multi-valued index is not supported";
            return Err(Error::unsupported(format!("table {table}: {message}")));
        }
        Ok(keys.into_iter().map(|key| key.map(|index| index.id)).collect())
    }
}
