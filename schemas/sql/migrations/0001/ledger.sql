-- One row for each report of a run. Merges keep the greatest version of each key.
-- The key never changes for a run, and it holds the partition's column, so FINAL
-- works one month at a time. A time of 0 means "none".
CREATE TABLE IF NOT EXISTS {{local "runs"}} (
    cluster          LowCardinality(String),
    submit_time      DateTime('UTC') CODEC(Delta, LZ4),
    key_id           UInt64 CODEC(Delta, LZ4),
    key_task         Int64 CODEC(Delta, LZ4),
    attempt          UInt32,
    version          UInt128,
    revision         UInt32,

    job_id           UInt64 CODEC(Delta, LZ4),
    array_id         UInt64,
    task             Int64 DEFAULT -1,
    -- Above 0 only for a range of tasks.
    range_tasks      UInt32,
    het_id           UInt64,
    resubmit_of      UInt64,
    format           UInt8,
    name             String CODEC(ZSTD(1)),
    user             LowCardinality(String),
    `group`          LowCardinality(String),
    account          LowCardinality(String),
    partition        LowCardinality(String),
    qos              LowCardinality(String),
    state            LowCardinality(String),
    reason           LowCardinality(String),
    exit_code        Nullable(Int32),
    signal           UInt32,
    backfilled       Bool,
    priority         UInt32,
    comment          String CODEC(ZSTD(1)),
    work_dir         String CODEC(ZSTD(1)),
    command          String CODEC(ZSTD(1)),

    eligible_time    DateTime('UTC') CODEC(Delta, LZ4),
    start_time       DateTime('UTC'),
    ended            Bool,
    -- How far the report proves the run to have run or waited: its end, if it has one.
    proven_until     DateTime('UTC'),
    -- How far later scrapes may extend it. No run counts past this.
    reach            DateTime('UTC'),
    suspended        UInt32,
    time_limit       UInt32,
    -- What the scheduler reported, less what the ledger counts, in seconds.
    start_shift      Int64,
    elapsed_shift    Int64,
    cpu_seconds      Nullable(Float64),

    nodes            String,
    allocated        LowCardinality(String),
    requested        LowCardinality(String),
    resource_ids     String,
    stated_model     String,
    gpus_unlisted    Bool,

    node_count       Nullable(UInt32),
    cpus             Nullable(UInt32),
    mem_mib          Nullable(UInt64),
    billing          Nullable(UInt64),
    requested_gpus   Nullable(UInt32),
    gpus             Nullable(UInt32),
    gpu_type         LowCardinality(String),
    gpu_model        LowCardinality(String),
    rgu              Nullable(Float64),
    billed_gpus      Nullable(Float64),
    billed_rgu       Nullable(Float64),
    -- What the rates give, less the scheduler's billing. It holds where billed_by is set.
    billing_gap      Int64,
    -- What truncation took off the billing. Slurm's fair share counts it.
    billing_fraction Float32,
    billed_by        LowCardinality(String),
    scaling          Float64,
    note_bits        UInt32,

    INDEX by_reach reach TYPE minmax GRANULARITY 1,
    INDEX by_job_id job_id TYPE minmax GRANULARITY 1,
    INDEX by_key_id key_id TYPE minmax GRANULARITY 1
) ENGINE = {{replacing "runs" "version"}}
PARTITION BY toYYYYMM(submit_time)
ORDER BY (cluster, submit_time, key_id, key_task, attempt)
-- A part of one file needs few syncs. A merge costs as much as an insert, so young parts wait for more company.
SETTINGS {{durable}}, min_bytes_for_wide_part = 268435456, merge_selector_base = 10;
{{distribute "runs" "cityHash64(cluster, submit_time, key_id)"}}

CREATE TABLE IF NOT EXISTS {{local "measurements"}} (
    cluster              LowCardinality(String),
    submit_time          DateTime('UTC') CODEC(Delta, LZ4),
    key_id               UInt64 CODEC(Delta, LZ4),
    key_task             Int64 CODEC(Delta, LZ4),
    attempt              UInt32,
    fetched_ms           UInt64,
    revision             UInt32,
    gpu_utilization      Nullable(Float64),
    peak_gpu_utilization Nullable(Float64),
    sm_occupancy         Nullable(Float64),
    peak_sm_occupancy    Nullable(Float64),
    gpu_memory           Nullable(Float64),
    peak_gpu_memory      Nullable(Float64),
    gpu_power            Nullable(Float64),
    peak_gpu_power       Nullable(Float64),
    cpu_utilization      Nullable(Float64),
    peak_cpu_utilization Nullable(Float64),
    memory_bytes         Nullable(Float64),
    peak_memory_bytes    Nullable(Float64)
) ENGINE = {{replacing "measurements" "fetched_ms"}}
PARTITION BY toYYYYMM(submit_time)
ORDER BY (cluster, submit_time, key_id, key_task, attempt)
SETTINGS {{durable}};
{{distribute "measurements" "cityHash64(cluster, submit_time, key_id)"}}

CREATE TABLE IF NOT EXISTS {{local "priority_terms"}} (
    cluster    LowCardinality(String),
    at         DateTime('UTC'),
    job_id     UInt64,
    revision   UInt32,
    age        Float64,
    fair_share Float64,
    partition  Float64,
    qos        Float64,
    total      Float64
) ENGINE = {{replacing "priority_terms" "revision"}}
ORDER BY (cluster, at, job_id)
SETTINGS {{durable}};
{{distribute "priority_terms" "cityHash64(cluster)"}}

-- The last scrape of each cluster that succeeded, and the last that failed.
CREATE TABLE IF NOT EXISTS {{local "scrapes"}} (
    cluster          LowCardinality(String),
    succeeded        Bool,
    at_ms            UInt64,
    revision         UInt32,
    error            String,
    accounts         Array(String),
    interval_seconds UInt32,
    backfill_left    Int64
) ENGINE = {{replacing "scrapes" "at_ms"}}
ORDER BY (cluster, succeeded)
SETTINGS {{durable}};
{{distribute "scrapes" "cityHash64(cluster)"}}

CREATE TABLE IF NOT EXISTS {{local "rejected_records"}} (
    cluster     LowCardinality(String),
    source      String,
    line        UInt64,
    reason      String CODEC(ZSTD(1)),
    record      String CODEC(ZSTD(1)),
    received    DateTime('UTC'),
    revision    UInt32
) ENGINE = {{replacing "rejected_records" "received"}}
ORDER BY (cluster, source, line, cityHash64(reason, record))
SETTINGS {{durable}};
{{distribute "rejected_records" "cityHash64(cluster)"}}

-- Small tables that follow from the rates. Each is one row, so that it is
-- replaced whole and no reader sees half of a change.
CREATE TABLE IF NOT EXISTS {{local "lookups"}} (
    kind    LowCardinality(String),
    cluster String,
    version UInt64,
    rows    String CODEC(ZSTD(1))
) ENGINE = {{replacing "lookups" "version"}}
ORDER BY (kind, cluster)
SETTINGS {{durable}}, index_granularity = 1;
{{distribute "lookups" "0"}}
