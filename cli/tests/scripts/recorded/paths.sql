-- Statistics say that `skewed` is nearly always 0, and that `spread` is even.
USE special;
EXPLAIN SELECT s FROM analyzed WHERE skewed = 0;
> ScanExec: special.analyzed, coprocessor, key ranges: all
> pushed filter (exact): skewed = 0
> pushed columns (complete): s
EXPLAIN SELECT s FROM analyzed WHERE skewed > 0;
> ScanExec: special.analyzed, index skewed, then rows by key, key ranges: 1
> pushed filter (exact): skewed > 0
> pushed columns (complete): s
EXPLAIN SELECT s FROM analyzed WHERE spread < 300;
> ScanExec: special.analyzed, coprocessor, key ranges: all
> pushed filter (exact): spread < 300
> pushed columns (complete): s
EXPLAIN SELECT s FROM analyzed WHERE skewed = 0 AND spread < 9;
> ScanExec: special.analyzed, index spread, then coprocessor, key ranges: 1
> pushed filter (exact): skewed = 0
> pushed filter (exact): spread < 9
> pushed columns (complete): s
EXPLAIN SELECT id FROM analyzed WHERE spread < 300;
> ScanExec: special.analyzed, covering index spread, key ranges: 1
> pushed filter (exact): spread < 300
> pushed columns (complete): id
EXPLAIN SELECT s FROM analyzed WHERE id IN (5, 50, 500);
> ScanExec: special.analyzed, rows by key, key ranges: 3
> pushed filter (exact): ((id = 5) OR (id = 50)) OR (id = 500)
> pushed columns (complete): s

-- A key's order spares the sort, forwards or backwards, with a limit or a filter or neither.
EXPLAIN SELECT s FROM analyzed ORDER BY id DESC;
> ScanExec: special.analyzed, coprocessor, in reverse, key ranges: all
> pushed columns (complete): id, s
EXPLAIN SELECT s FROM analyzed WHERE UPPER(s) = 'S1' ORDER BY id LIMIT 2;
> ScanExec: special.analyzed, coprocessor, in order, key ranges: all
> declined filter: upper(s) = 'S1' (function upper is not pushed)
> declined top-n: 2 by id (a filter remains)
> pushed columns (complete): id, s
EXPLAIN SELECT s FROM analyzed ORDER BY spread DESC LIMIT 2;
> ScanExec: special.analyzed, index spread, then coprocessor, in reverse, key ranges: all
> pushed top-n (partial): 2 by spread DESC
> pushed columns (complete): spread, s
EXPLAIN SELECT id FROM analyzed WHERE skewed = 0 ORDER BY id;
> ScanExec: special.analyzed, coprocessor, in order, key ranges: all
> pushed filter (exact): skewed = 0
> pushed columns (complete): id
EXPLAIN SELECT s FROM analyzed ORDER BY spread;
> SortExec
> ScanExec: special.analyzed, coprocessor, key ranges: all
> pushed columns (complete): spread, s
EXPLAIN SELECT MAX(spread) FROM analyzed;
> ScanExec: special.analyzed, covering index spread, in reverse, key ranges: 1
> pushed aggregate (partial): max(spread)

-- A join's keys narrow the scan of its other side.
EXPLAIN SELECT a.s FROM basic.pair_key p JOIN analyzed a ON a.id = p.a;
> ScanExec: basic.pair_key, coprocessor, key ranges: all
> pushed columns (complete): a
> ScanExec: special.analyzed, coprocessor, key ranges: all
> pushed columns (complete): id, s
> narrowed at run time by the join's keys: CAST(id AS Int64)

-- Indexes that are invisible, multi-valued or still being built are not used. One on an expression is.
SET access_path = 'index';
EXPLAIN SELECT id, n FROM adding_index WHERE n = 1;
> ScanExec: special.adding_index, coprocessor, key ranges: all
> pushed filter (exact): n = 1
> pushed columns (complete): id, n
EXPLAIN SELECT s FROM layouts.special_indexes WHERE n = 1;
> ScanExec: layouts.special_indexes, index pair, then rows by key, key ranges: 1
> pushed filter (exact): n = 1
> pushed columns (complete): s
EXPLAIN SELECT j FROM layouts.special_indexes WHERE LOWER(s) = 'hello';
> ScanExec: layouts.special_indexes, index lowered, then rows by key, key ranges: 1
> pushed filter (inexact): lower(s) = 'hello'
> pushed columns (complete): s, j
EXPLAIN SELECT id FROM layouts.generated_columns WHERE twice = 10;
> ScanExec: layouts.generated_columns, index twice, then rows by key, key ranges: 1
> pushed filter (inexact): twice = 10
> pushed columns (complete): id, twice
EXPLAIN SELECT tx FROM types.strings WHERE v LIKE 'long%';
> ScanExec: types.strings, index v, then coprocessor, key ranges: 5
> pushed filter (exact): v LIKE 'long%'
> pushed columns (complete): tx
EXPLAIN SELECT id FROM collations.words WHERE unicode LIKE 'a%';
> ScanExec: collations.words, covering index unicode, key ranges: 1
> pushed filter (inexact): unicode LIKE 'a%'
> pushed columns (complete): id, unicode
EXPLAIN SELECT a FROM basic.pair_key WHERE (note, q) IN (('first', 17), ('last', 8));
> ScanExec: basic.pair_key, index by_note, then coprocessor, key ranges: 2
> pushed filter (exact): ((note = 'first') AND (q = 17.00)) OR ((note = 'last') AND (q = 8.00))
> pushed columns (complete): a

-- Partitions are pruned.
SET access_path = 'cheapest';
USE parts;
EXPLAIN SELECT n FROM by_range WHERE id >= 0 AND id < 10;
> ScanExec: parts.by_range, coprocessor, partitions: 1 of 3, key ranges: all
> pushed filter (exact): id >= 0
> pushed filter (exact): id < 10
> pushed columns (complete): n
EXPLAIN SELECT id FROM by_year WHERE day > '2020-12-31';
> ScanExec: parts.by_year, coprocessor, partitions: 1 of 3, key ranges: 1
> pushed filter (exact): day > '2020-12-31'
> pushed columns (complete): id
EXPLAIN SELECT id FROM by_days WHERE at < '2024-02-01';
> ScanExec: parts.by_days, coprocessor, partitions: 1 of 2, key ranges: all
> pushed filter (exact): at < '2024-02-01 00:00:00'
> pushed columns (complete): id
EXPLAIN SELECT id FROM by_columns WHERE s = 'M' AND id >= 5;
> ScanExec: parts.by_columns, coprocessor, partitions: 2 of 3, key ranges: all
> pushed filter (exact): id >= 5
> pushed filter (exact): s = 'M'
> pushed columns (complete): id
EXPLAIN SELECT id FROM by_list WHERE n IN (1, 3);
> ScanExec: parts.by_list, coprocessor, partitions: 1 of 3, key ranges: all
> pushed filter (exact): (n = 1) OR (n = 3)
> pushed columns (complete): id
EXPLAIN SELECT id FROM by_list WHERE n IN (1, 4);
> ScanExec: parts.by_list, coprocessor, partitions: 2 of 3, key ranges: all
> pushed filter (exact): (n = 1) OR (n = 4)
> pushed columns (complete): id
EXPLAIN SELECT id FROM by_list_columns WHERE day IS NULL;
> ScanExec: parts.by_list_columns, coprocessor, partitions: 1 of 2, key ranges: all
> pushed filter (exact): day IS NULL
> pushed columns (complete): id
EXPLAIN SELECT n FROM by_hash WHERE id IN (1, -4);
> ScanExec: parts.by_hash, rows by key, partitions: 1 of 3, key ranges: 2
> pushed filter (exact): (id = 1) OR (id = -4)
> pushed columns (complete): n
EXPLAIN SELECT id FROM by_key WHERE n = 1 AND s = 'A' AND d = 1.5 AND day = '2020-01-01';
> ScanExec: parts.by_key, coprocessor, partitions: 1 of 7, key ranges: all
> pushed filter (exact): d = 1.50
> pushed filter (exact): day = '2020-01-01'
> pushed filter (exact): n = 1
> pushed filter (exact): s = 'A'
> pushed columns (complete): id
EXPLAIN SELECT id FROM global_index WHERE code = 'b';
> ScanExec: parts.global_index, index by_code, then rows by key, partitions: 3 of 3, key ranges: 1
> pushed filter (exact): code = 'b'
> pushed columns (complete): id
SELECT COUNT(*) FROM (SELECT id FROM by_key WHERE id > 0 LIMIT 9223372036854775807) every_row;
> COUNT(*)
> 6
