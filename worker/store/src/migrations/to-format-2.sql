CREATE TABLE orders (
    id      INTEGER PRIMARY KEY,
    request TEXT NOT NULL,
    refusal TEXT
) STRICT;

CREATE TABLE notes (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

CREATE TABLE drawn_contents (
    content BLOB PRIMARY KEY,
    item    TEXT NOT NULL
) STRICT, WITHOUT ROWID;

ALTER TABLE engine_files ADD is_common INTEGER NOT NULL DEFAULT 0;
ALTER TABLE engine_files ADD is_native INTEGER NOT NULL DEFAULT 0;
