-- A row for each message that the database has stored, written after the message's own rows.
-- Every shard has all receipts and its own marks, so that an older copy of one shard shows.
-- data is set only for the rates stream.
CREATE TABLE IF NOT EXISTS {{local "receipts"}} (
    stream   LowCardinality(String),
    sequence UInt64 CODEC(Delta, ZSTD(1)),
    digest   UInt64,
    received DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    subject  LowCardinality(String),
    header   String CODEC(ZSTD(1)),
    data     String CODEC(NONE)
) ENGINE = {{replacing "receipts" "received"}}
ORDER BY (stream, sequence, digest)
SETTINGS {{durable}};
{{distribute "receipts" "0"}}

-- Numbers that only rise (see schemas.Watermark), and the list of the parts that the server had last.
CREATE TABLE IF NOT EXISTS {{local "watermarks"}} (
    name  LowCardinality(String),
    value UInt64,
    text  String CODEC(ZSTD(1))
) ENGINE = {{replacing "watermarks" "value"}}
ORDER BY name
SETTINGS {{durable}};
{{distribute "watermarks" "0"}}

-- A row on each shard with the number that the shard had when the database was new.
-- slot is a value of the sharding key that went to it.
CREATE TABLE IF NOT EXISTS {{local "shard_order"}} (
    slot  UInt64,
    shard UInt32
) ENGINE = {{replacing "shard_order" "shard"}}
ORDER BY slot
SETTINGS {{durable}};
{{distribute "shard_order" "slot"}}
