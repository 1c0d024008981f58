-- sequence is the report's message in the jobs stream, and change the import that it came with, or 0.
-- report_hash lets an import see that a record is the stored one. A row that was put together from several
-- reports has none, and lists their changes in merged_changes, with commas between. gpu_parts is the JSON of
-- a schemas.GPUParts: few runs have any, and arrays would slow every insert. hourly_cost is NULL where the run cannot
-- be priced.
--
-- The columns from used_memory_bytes on are the fields of schemas.Consumption and schemas.Figures. None is Nullable,
-- which would slow every insert. Unknown is -1 for a Float32, and otherwise 0.
--
-- Rows of format 1 have the defaults until the stream is read again.
{{addColumns "runs"
    "sequence UInt32"
    "change UInt32"
    "report_hash UInt32"
    "merged_changes LowCardinality(String)"
    "edition UInt32 DEFAULT 1"
    "traits UInt32 DEFAULT transform(format, [1, 2, 3, 4, 5], [64, 32, 160, 26, 21], 0)"
    "vanished Bool"
    "repeated_seconds UInt32"
    "start_edge UInt8"
    "end_edge UInt8"
    "queued_model LowCardinality(String)"
    "queued_rgu Nullable(Float64)"
    "gpu_parts LowCardinality(String)"
    "wckey LowCardinality(String)"
    "reservation LowCardinality(String)"
    "hourly_cost Nullable(Float64)"
    "used_memory_bytes UInt64"
    "used_gpu_memory_bytes UInt64"
    "energy_joules UInt64"
    "gpu_peaks Float32 DEFAULT -1"
    "jobstats_cpu Float32 DEFAULT -1"
    "jobstats_gpu Float32 DEFAULT -1"
    "jobstats_memory Float32 DEFAULT -1"
    "jobstats_gpu_memory Float32 DEFAULT -1"
    "gpu_watts Float64"
    "cpu_watts Float64"
    "own_meter Bool"
    "co2e_per_kwh Float64"
}}

-- These tell at once that a ledger has no such readings.
ALTER TABLE {{local "runs"}}
    ADD INDEX IF NOT EXISTS by_gpu_peaks gpu_peaks TYPE minmax GRANULARITY 16,
    ADD INDEX IF NOT EXISTS by_jobstats_gpu jobstats_gpu TYPE minmax GRANULARITY 16;

-- A run may hold part of a GPU.
{{modifyColumn "runs" "gpus Nullable(Float64)"}}

-- A part with a file for each column is read twice as fast, and costs a large merge or insert no more.
ALTER TABLE {{local "runs"}} MODIFY SETTING min_bytes_for_wide_part = 0, min_rows_for_wide_part = 131072;
