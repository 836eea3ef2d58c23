-- A CHECK is named after the table, and not after its draft.
BULK LOAD TABLE checked (n INT CHECK (n > 0), CONSTRAINT checked_chk_1 CHECK (n < 99), CONSTRAINT CHECK (n <> 7)) AS SELECT 1 AS n;
> 1 rows
INSERT INTO checked VALUES (0);
> Invalid: CHECK constraint checked_chk_2 of test.checked, `n` > 0, is violated by a row with n = 0
CREATE TABLE copied (n INT, CHECK (n > 0)) AS SELECT 1 AS n;
> 1 rows
INSERT INTO copied VALUES (0);
> Invalid: CHECK constraint copied_chk_1 of test.copied, `n` > 0, is violated by a row with n = 0
