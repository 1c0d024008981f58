-- Each schemas.Outage, as last reported. Every load keeps its own rows, so that undoing one leaves the others.
CREATE TABLE IF NOT EXISTS {{local "outage_records"}} (
    cluster  LowCardinality(String),
    kind     LowCardinality(String),
    name     String,
    since    DateTime('UTC'),
    -- 0 while a node is still down.
    until    DateTime('UTC'),
    -- The hostlist, and its names.
    nodes    String,
    hosts    Array(String),
    cpus     UInt32,
    gpus     UInt32,
    reason   String,
    -- A reservation's, or 0.
    id       UInt32,
    change   UInt32,
    sequence UInt64,
    revision UInt32
) ENGINE = {{replacing "outage_records" "sequence"}}
ORDER BY (cluster, kind, since, name, change)
SETTINGS {{durable}};
{{distribute "outage_records" "cityHash64(cluster)"}}
