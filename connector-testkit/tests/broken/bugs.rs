//! Each bug, the check that must catch it, and words that its report must have.

macro_rules! bugs {
    ($($(#[$doc:meta])* $bug:ident $check:literal $words:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Bug {
            /// The control, which must pass every check.
            Control,
            $($(#[$doc])* $bug,)*
        }

        pub const BUGS: &[(Bug, &str, &str)] = &[$((Bug::$bug, $check, $words)),*];
    };
}

bugs! {
    LimitNotClaimed "claims::limit" "expected: a refusal",
    TopNNotOffered "claims::top_n" "expected: an offer",
    RefusalIsInternal "claims::namespaces" "expected: Unsupported error",

    ListingInOrderOfAge "catalog::listing" "expected: sorted",
    MissingTableIsInternal "catalog::unknown_names" "expected: NotFound error",
    NamesKeepCase "catalog::names_ignore_case" "NotFound error",
    AsOfReadsThePresent "catalog::as_of" "got: 5",
    SchemaNamesAColumnTwice "catalog::schema" "twice",
    EverySettingAccepted "catalog::unknown_setting" "got: true",
    UnknownUserHasEveryRight "catalog::unknown_user" "expected: Denied error",
    NamespaceWithTablesStays "ddl::namespaces" "once dropped",
    UniqueKeysNotEnforced "ddl::unique_key" "expected: Duplicate error",
    CreateReplacesTheTable "ddl::tables" "expected: AlreadyExists error",
    NotNullForgotten "ddl::definition" "nullable",
    PropertiesIgnored "ddl::bad_definitions" "an unknown property",
    NamesPastedIntoCommands "ddl::odd_names" "syntax error",
    WriteFindsTableByName "ddl::drop_under_a_write" "got: success",
    AppendReplacesDuplicates "ddl::primary_key" "expected: Duplicate error",

    EmptyTextBecomesNull "types::utf8" "\"\")",
    TrailingSpacesTrimmed "types::utf8_view" "\"a \"",
    TimesKeepMilliseconds "types::timestamp" "00:00:00.000001",
    DecimalsPassThroughDoubles "types::decimal_38_10" "9999999999999999999999999999.9999999999",
    NanBecomesNull "types::float64" "NaN",
    TrimmedColumnKeepsSpaces "types::trimmed" "'z '",
    IdsStartAgainInEachWrite "types::computed" "Duplicate",

    PartitionsOverlap "partitions::complete_and_disjoint" "not expected",
    LastPartitionLost "partitions::complete_and_disjoint" "missing",
    OnlyFirstPageRead "partitions::many_rows" "missing",
    /// Reading a partition uses up a cursor.
    PartitionReadsOnce "partitions::repeatable" "read again",
    OneScanAtATime "partitions::two_scans" "busy with another scan",
    /// Partitions are numbers into a list that the next scan replaces.
    PartitionsKeptInTheTable "partitions::serializable" "rebuilt from bytes",
    TokenInPartition "partitions::no_secrets" "expected: no secret",
    ErrorEndsTheStream "partitions::failed_read" "ended with no error",
    EachPartitionReadsTheLatest "partitions::snapshot" "writes between its reads",
    /// Its snapshot is only a number of rows.
    SnapshotHidesOnlyNewRows "partitions::snapshot_of_changed_rows" "Upsert",
    EachTableHasItsOwnSnapshot "partitions::snapshot_across_tables" "not expected",
    ReaderPanicsOnNoRows "partitions::complete_and_disjoint" "a panic",
    /// A worker starts with an empty cache.
    PartitionPointsIntoMemory "partitions::another_process" "in another process",

    NotEqualKeepsNull "pushdown::filters" "<>",
    EqualsNullMatchesNull "pushdown::filters" "= NULL",
    NotInIgnoresNull "pushdown::filters" "IN (NULL)",
    NotOfNullIsTrue "pushdown::filters" "NOT",
    RangeLosesItsEnd "pushdown::filters" "<=",
    ConstantOnTheLeftNotFlipped "pushdown::filters" "with 1 row",
    UnescapedLike "pushdown::filters" "LIKE",
    LikeIgnoresCase "pushdown::filters" "LIKE",
    CollationIgnored "pushdown::filters" "memory_no_case",
    UnsignedComparedAsSigned "pushdown::filters" "UInt64",
    IntegersComparedAsDoubles "pushdown::filters" "Int64",
    ConstantRoundedToTheColumn "pushdown::filters" "CAST",
    NanIsNotGreatest "pushdown::filters" "NaN",
    OnlyLastFilterKept "pushdown::filters" ") AND (",
    /// It skips data by least and greatest values, which say nothing of NULL.
    InexactFilterLosesNulls "pushdown::filters" "(inexact)",
    VerdictsChange "pushdown::filters" "a second builder",
    TextKeyRangeHasItsStart "pushdown::key_filters" "Utf8",
    ArithmeticWraps "pushdown::overflow" "gave no error",
    NoColumnsLoseRowCount "pushdown::columns" "SELECT no columns",
    ColumnsNotLeftOut "pushdown::columns" "expected: just",
    LimitForEachPartitionIsComplete "pushdown::limit" "expected: exactly 1",
    LimitSharedAmongPartitions "pushdown::limit" "expected: at least",
    LimitZeroMeansAll "pushdown::limit" "expected: exactly 0",
    LimitCutTo32Bits "pushdown::limit" "LIMIT 4294967296",
    GroupsForEachPartitionAreComplete "pushdown::aggregate" "aggregate (complete)",
    CountCountsNulls "pushdown::aggregate" "count(",
    SumOfNothingIsZero "pushdown::aggregate" "sum(",
    SumPassesThroughDoubles "pushdown::aggregate" "sum(",
    NullGroupDropped "pushdown::aggregate" "NULL",
    DistinctIgnored "pushdown::aggregate" "DISTINCT",
    NoRowForEmptyInput "pushdown::aggregate" "with 0 rows",
    NullsAlwaysSmallest "pushdown::top_n" "NULLS",
    DescendingIgnored "pushdown::top_n" "DESC",
    OnlyFirstKeySorts "pushdown::top_n" ", id",
    TopNForEachPartitionIsComplete "pushdown::top_n" "top-n (complete)",
    LimitBeforeFilter "pushdown::combinations" "LIMIT",
    AggregateForgetsFilter "pushdown::combinations" "AGGREGATE",
    /// It takes the left side of an OR before it finds that it cannot take the right.
    DeclinedFilterHalfApplied "pushdown::combinations" "declined filter",
    GroupsCutAtOnePage "pushdown::many_rows" "the groups",

    /// It takes a join's keys for sorted, and reads from the first to the last.
    JoinKeysTakenForSorted "reports::narrowed" "missing",
    KeyOrderReportedButNotKept "reports::ordering" "as Scan::ordering says",
    UnknownCountEstimatedAsZero "reports::estimates" "got: 0",
    EstimateCountsOnePartition "reports::close_estimates" "expected: about",

    UpsertResetsOtherColumns "modes::upsert_some_columns" "after a write without",
    ReplaceKeepsOtherColumns "modes::replace_some_columns" "after a write without",
    EmptyOverwriteDoesNothing "modes::overwrite" "with no rows",
    OverwriteDeletesWhereNull "modes::overwrite_where" "NULL",
    OverwriteDeletesItsBoundToo "modes::overwrite_where" " < ",
    TextKeysIgnoreCase "modes::keys" "by the key (a_utf8)",
    OnlyLastKeyColumnCounts "modes::keys" ", id)",

    TasksPublishTheirRows "writes::invisible_before_commit" "after the tasks of stage 0",
    TaskSwallowsInputError "writes::errors_surface" "got: success",
    OverwriteDeletesAtBegin "writes::failed_input" "Overwrite: after the abort",
    AbortLeavesRows "writes::failed_task" "after a failed task",
    /// The next commit sweeps up whatever is staged.
    AbortForgetsLostMessages "writes::lost_message" "run again",
    AbortLeavesStagedFiles "writes::no_leftovers" "expected: no leftovers",
    LostReplyIsARejection "writes::unknown_outcome" "CommitReplyLost",
    AskingAgainCommitsAgain "writes::unknown_outcome" "CommitReplyLost",
    LostRequestIsASuccess "writes::unknown_outcome" "CommitRequestLost",
    RowsAppearInFinish "writes::no_finish" "after the commit alone",
    CommitTakesEveryAttempt "writes::retried_attempts" "Append",
    AttemptsShareAFile "writes::rival_attempts" "Append",
    LateAttemptIsPublished "writes::late_attempts" "after the late attempts",
    TokenInSpec "writes::no_secrets" "expected: no secret",
    JointWritesCommitOneByOne "writes::joint_commit" "after the tasks of write 1",

    /// A commit reads the list of files, and writes it back with its own.
    CommitsOverwriteEachOther "rivals::many_writers" "missing",
    KeysCheckedBeforeTheCommit "rivals::same_key" "two successes",
    OverwriteDeletesOnlyWhatItSaw "rivals::overwrites" "after two overwrites",
    LastWriterWins "rivals::lost_update" "read before another changed it",

    UpdateResetsOtherColumns "changes::some_columns" "after an update of",
    ChangesNeverConflict "changes::same_row" "two successes",

    EmptyEpochKeepsOldMarker "streaming::offsets" "an epoch of no rows",
    MarkerKeptInTheConnection "streaming::restart" "after a restart",
    OneMarkerForAllStreams "streaming::separate_streams" "of another stream",
    EpochUpsertsAppend "streaming::upserts" "Duplicate",
    EpochAppliedTwice "streaming::replayed_epoch" "a replay of epoch 1",
    SkippedEpochAccepted "streaming::skipped_epoch" "epoch 2 with none before it",
    OnlyEpochNumbersCompared "streaming::skipped_epoch" "from another offset",
    MarkerStoredBeforeRows "streaming::failed_epoch" "the marker after a failed epoch",

    ReadsOnAfterDrop "cancellation::scan_stops" "after the drop",
    DroppedScanKeepsItsConnection "cancellation::scan_lets_go" "no connection is free",
    DroppedWriteCommits "cancellation::dropped_write" "after a drop",

    RangeLosesItsStart "sql::queries" ">=",
}

/// Further checks that a bug must fail, so that those too are seen to be able to.
pub const ALSO: &[(Bug, &str)] = &[
    (Bug::PartitionsOverlap, "catalog::primary_key"),
    (Bug::TimesKeepMilliseconds, "types::all_columns"),
    (Bug::LastPartitionLost, "types::left_out"),
    (Bug::TaskSwallowsInputError, "types::not_null"),
    (Bug::LastPartitionLost, "partitions::snapshot_under_writes"),
    (Bug::EmptyTextBecomesNull, "modes::append"),
    (Bug::EmptyTextBecomesNull, "modes::upsert"),
    (Bug::EmptyTextBecomesNull, "modes::replace"),
    (Bug::EmptyOverwriteDoesNothing, "modes::no_rows"),
    (Bug::LastPartitionLost, "rivals::appends"),
    (Bug::LastPartitionLost, "changes::mixed"),
    (Bug::LastPartitionLost, "changes::delete"),
    (Bug::RowsAppearInFinish, "changes::new_keys"),
    (Bug::RowsAppearInFinish, "changes::not_null"),
    (Bug::TasksPublishTheirRows, "streaming::one_handle"),
    (Bug::EpochAppliedTwice, "streaming::rival_drivers"),
    (Bug::LastPartitionLost, "streaming::dropped_table"),
    (Bug::AppendReplacesDuplicates, "sql::insert"),
    (Bug::UpdateResetsOtherColumns, "sql::other_writes"),
    (Bug::AppendReplacesDuplicates, "sql::taken_keys"),
    (Bug::JointWritesCommitOneByOne, "sql::transaction"),
    (Bug::CreateReplacesTheTable, "sql::create_and_drop"),
];
