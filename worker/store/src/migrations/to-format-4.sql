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
