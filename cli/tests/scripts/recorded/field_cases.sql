-- Reads that other TiKV connectors have got wrong, of tables that TiDB wrote.

-- A lax mode stores number 0 for a text that is not a member.
SELECT id, e, e + 0 FROM types.invalid_enum ORDER BY e;
> id | e | e + 0
> 1 | '' | 0
> 2 | q | 2

-- An integer in JSON may be unsigned.
SELECT j FROM types.documents WHERE id = 4;
> j
> 18446744073709551615

-- A zero date is an error, or on request NULL. It is never another date.
SELECT dt FROM types.zero_dates;
> Invalid: reading types.zero_dates: column `dt`: a zero or invalid date has no Arrow value; the setting zero_dates = 'null' reads it as NULL
SET zero_dates = 'null';
SELECT day, dt, ts FROM types.zero_dates ORDER BY id;
> day | dt | ts
> NULL | NULL | NULL
> NULL | NULL | NULL
> 2020-05-10 | 2020-05-10 01:00:00 | 2020-05-10 01:00:00
SELECT id FROM types.zero_dates WHERE day IS NULL ORDER BY id;
> id
> 1
> 2

-- An index leads to rows whose clustered key has every type.
SET zero_dates = 'error';
SET access_path = 'index';
SELECT * FROM layouts.mixed_key WHERE n > 0 ORDER BY n;
> d | at | ts | u | e | b | vb | t | x | n
> -1.500 | 2020-01-02 03:04:05.678 | 2020-01-02 03:04:05 | 18446744073709551615 | y | 9 | 0x00 | -01:00:00 | -2.5 | 1
> 2.000 | 1999-01-01 00:00:00.000 | 2001-01-01 00:00:00 | 0 | z | 0 | 0x | 100:00:00 | 0.5 | 2
SELECT * FROM layouts.prefix_key WHERE u > 0 ORDER BY u;
> k | n | u
> abcdef | 1 | 1
> abcxyz | 2 | 2
> a | 1 | 4
