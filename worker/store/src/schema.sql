-- The whole schema of today's format. The JSON in `events` and `notes` is part of the format too.
--
-- All but `log` is private: even `events` hold the v4 gap, which the public view leaves out.

-- Each distinct version of the rules that has decided something.
CREATE TABLE rules (
    id       INTEGER PRIMARY KEY,
    settings TEXT NOT NULL UNIQUE
) STRICT;

CREATE TABLE events (
    seq   INTEGER PRIMARY KEY,
    at    TEXT NOT NULL,
    rules INTEGER NOT NULL REFERENCES rules,
    event TEXT NOT NULL
) STRICT;

CREATE TABLE log (
    number INTEGER PRIMARY KEY,
    line   TEXT NOT NULL
) STRICT;

-- Each Merkle tree that the log has committed to.
CREATE TABLE pools (
    id     INTEGER PRIMARY KEY,
    root   BLOB NOT NULL UNIQUE,
    leaves BLOB NOT NULL
) STRICT;

CREATE TABLE announcements (
    draw       INTEGER PRIMARY KEY,
    seed_block INTEGER NOT NULL,
    pool_root  BLOB NOT NULL
) STRICT;

-- Those that were seeded. The seed follows from the secret, the block hash and the number.
CREATE TABLE draws (
    number         INTEGER PRIMARY KEY,
    block          INTEGER NOT NULL,
    block_hash     TEXT NOT NULL,
    pool_version   TEXT NOT NULL,
    prompts_sha256 TEXT NOT NULL
) STRICT;

CREATE TABLE draw_items (
    draw INTEGER NOT NULL REFERENCES draws,
    item TEXT NOT NULL,
    PRIMARY KEY (draw, item)
) STRICT, WITHOUT ROWID;

CREATE TABLE item_uses (
    item        TEXT PRIMARY KEY,
    count       INTEGER NOT NULL,
    last_unix_s INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- One model's answers on one draw, kept as soon as they exist.
CREATE TABLE runs (
    draw       INTEGER NOT NULL REFERENCES draws,
    model      TEXT NOT NULL,
    provenance TEXT NOT NULL,
    answers    TEXT NOT NULL,
    PRIMARY KEY (draw, model)
) STRICT;

-- Each time that a model is sent a draw's prompts, kept from before they are sent.
CREATE TABLE tries (
    id    INTEGER PRIMARY KEY,
    draw  INTEGER NOT NULL REFERENCES draws,
    model TEXT NOT NULL,
    -- Null unless the try failed and was blamed.
    fault TEXT
) STRICT;

CREATE INDEX tries_by_draw ON tries (draw);

-- Of each entry and each base.
CREATE TABLE fingerprints (
    model   TEXT PRIMARY KEY,
    digest  TEXT NOT NULL,
    -- Stands for the method and the secret key, which must be the same for two that are compared.
    key_tag TEXT NOT NULL,
    -- The hashes and the probe answers.
    summary TEXT NOT NULL,
    -- The embedding, the head, and each layer's two blocks, in little-endian F32.
    parts   BLOB NOT NULL
) STRICT;

-- The files of each engine entry's own layers.
CREATE TABLE engine_files (
    entry     INTEGER NOT NULL,
    path      TEXT NOT NULL,
    sha256    TEXT NOT NULL,
    size      INTEGER NOT NULL,
    is_common INTEGER NOT NULL DEFAULT 0,
    is_native INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (entry, path, sha256)
) STRICT, WITHOUT ROWID;

-- The earliest engine entry that holds each content, and whether it has it from a package or base.
CREATE TABLE engine_origins (
    sha256    TEXT PRIMARY KEY,
    entry     INTEGER NOT NULL,
    is_common INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- One row: the highest block of any snapshot that was taken in.
CREATE TABLE chain (
    highest_block INTEGER NOT NULL
) STRICT;

INSERT INTO chain VALUES (0);

-- Why the latest cycle abstained, for `status`.
CREATE TABLE abstentions (
    reason TEXT NOT NULL
) STRICT;

-- What the owner's commands ask of the running worker.
CREATE TABLE orders (
    id      INTEGER PRIMARY KEY,
    request TEXT NOT NULL,
    -- Null while it waits, empty once it is carried out, and otherwise why it was refused.
    refusal TEXT
) STRICT;

-- Small facts that are neither events nor evidence, as JSON.
CREATE TABLE notes (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

-- A hash of what each drawn item asks, which outlives its row.
CREATE TABLE drawn_contents (
    content BLOB PRIMARY KEY,
    item    TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The item behind each tag that an order of the owner's retires.
CREATE TABLE retired_items (
    tag  TEXT PRIMARY KEY,
    item TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The shares that the worker has published. A row holds until the next one.
CREATE TABLE share_history (
    id     INTEGER PRIMARY KEY,
    unix_s INTEGER NOT NULL,
    -- JSON, which is null for a time whose shares are not known.
    shares TEXT NOT NULL
) STRICT;
