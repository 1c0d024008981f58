-- A slice is the runs that one cluster had submitted in one month of UTC, such as 202503.
-- Whatever changes a slice then gives it a new random mark. Inserts share the row whose deletion is 0. Each deletion
-- has a row of its own, whose mark is 0 until it is done. All rows have the same version, so the last written wins.
CREATE TABLE IF NOT EXISTS {{local "slice_marks"}} (
    cluster  LowCardinality(String),
    month    UInt32,
    deletion UInt64,
    mark     UInt64,
    version  UInt8
) ENGINE = {{replacing "slice_marks" "version"}}
ORDER BY (cluster, month, deletion)
SETTINGS {{durable}};
{{distribute "slice_marks" "cityHash64(cluster)"}}

-- Every slice that has runs must have a mark.
INSERT INTO {{local "slice_marks"}} (cluster, month, deletion, mark)
SELECT cluster, toYYYYMM(submit_time) AS month, 1, 1 FROM {{local "runs"}} GROUP BY cluster, month;

-- What a builder found in a slice, written after the slice's rollups. The columns are those of a query.Survey.
CREATE TABLE IF NOT EXISTS {{local "slice_surveys"}} (
    cluster    LowCardinality(String),
    month      UInt32,
    version    UInt64,
    mark       UInt64,
    definition UInt64,
    zone       LowCardinality(String),
    runs       UInt64,
    since      UInt32,
    until      UInt32,
    last_start UInt32,
    open       Bool,
    mixed      Bool,
    nonzero    Array(LowCardinality(String)),
    noted      String
) ENGINE = {{replacing "slice_surveys" "version"}}
ORDER BY (cluster, month)
SETTINGS {{durable}};
{{distribute "slice_surveys" "cityHash64(cluster)"}}

-- One rollup of one slice is one row of parallel arrays, so that it is replaced whole. `cell` has the start of each
-- element's hour, day or month. The arrays of dimensions and measures are added by query.RollupColumns.
CREATE TABLE IF NOT EXISTS {{local "rollups"}} (
    rollup  LowCardinality(String),
    month   UInt32,
    cluster LowCardinality(String),
    version UInt64,
    stamp   UInt32,
    since   UInt32,
    cell    Array(UInt32) CODEC(ZSTD(1))
) ENGINE = {{replacing "rollups" "version"}}
PARTITION BY rollup
ORDER BY (rollup, month, cluster)
SETTINGS {{durable}}, min_bytes_for_wide_part = 1073741824, index_granularity_bytes = 2097152;
{{distribute "rollups" "cityHash64(cluster, month)"}}
