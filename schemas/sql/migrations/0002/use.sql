-- What the record says that a run used, and what its energy is worked out from: the fields of schemas.Consumption and
-- schemas.Figures. None is Nullable, which would slow every insert. Unknown is -1 for a Float32, and otherwise 0.
{{addColumns "runs"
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

{{addColumns "measurements" "seen_until DateTime('UTC')"}}
