-- Each import keeps its own row of a reject, so that undoing one leaves the others.
ALTER TABLE {{local "rejected_records"}} ADD COLUMN IF NOT EXISTS change UInt32,
    MODIFY ORDER BY (cluster, source, line, cityHash64(reason, record), change);
{{addColumns "rejected_records"
    "change UInt32" "sequence UInt32" "key_id UInt64" "key_task Int64" "neighbor_id UInt64"
}}

-- An index of the jobs stream: where every report of a run is, whether it won, lost or was undone.
CREATE TABLE IF NOT EXISTS {{local "reports"}} (
    cluster      LowCardinality(String),
    submit_time  DateTime('UTC') CODEC(Delta, LZ4),
    key_id       UInt64 CODEC(Delta, LZ4),
    key_task     Int64 CODEC(Delta, LZ4),
    attempt      UInt32,
    sequence     UInt32,
    -- shape and irregular are those of a schemas.IndexEntry.
    shape        UInt32,
    change       UInt32,
    irregular    UInt8,
    revision     UInt32,

    INDEX by_sequence sequence TYPE minmax GRANULARITY 1,
    INDEX by_change change TYPE minmax GRANULARITY 1
) ENGINE = {{replacing "reports" "revision"}}
PARTITION BY toYear(submit_time)
ORDER BY (cluster, submit_time, key_id, key_task, attempt, sequence, irregular, shape)
SETTINGS {{durable}}, min_bytes_for_wide_part = 268435456, merge_selector_base = 10;
{{distribute "reports" "cityHash64(cluster, key_id)"}}

-- The last scrape of each cluster that succeeded, and the last that failed. "Last" goes by the stream,
-- so that a mark from a clock that was wrong gives way to the next one.
CREATE TABLE IF NOT EXISTS {{local "scrape_marks"}} (
    cluster          LowCardinality(String),
    succeeded        Bool,
    sequence         UInt64,
    at_ms            UInt64,
    revision         UInt32,
    error            String,
    accounts         Array(String),
    interval_seconds UInt32,
    backfill_left    Int64,
    -- The start of the finished backfill; 0 if the scraper did not say, as those of format 1 did not.
    covered_from     DateTime('UTC'),
    -- The time before the scrape that is not covered, since the source lists no open runs.
    uncovered_seconds UInt32
) ENGINE = {{replacing "scrape_marks" "sequence"}}
ORDER BY (cluster, succeeded)
SETTINGS {{durable}};
{{distribute "scrape_marks" "cityHash64(cluster)"}}

-- For each message with runs from files, the first and the last instant that they prove.
CREATE TABLE IF NOT EXISTS {{local "file_spans"}} (
    cluster  LowCardinality(String),
    sequence UInt64,
    change   UInt32,
    revision UInt32,
    since    DateTime('UTC'),
    until    DateTime('UTC')
) ENGINE = {{replacing "file_spans" "revision"}}
ORDER BY (cluster, sequence)
SETTINGS {{durable}};
{{distribute "file_spans" "cityHash64(cluster)"}}

DROP TABLE IF EXISTS scrapes;
DROP TABLE IF EXISTS {{local "scrapes"}};
