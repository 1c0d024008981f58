CREATE OR REPLACE VIEW last_scrapes AS
SELECT cluster, toDateTime(intDiv(max(at_ms), 1000), 'UTC') AS scraped
FROM scrape_marks FINAL
WHERE succeeded
GROUP BY cluster;

-- The winning report of each run, as it is stored, and how far it counts. Other
-- views build on this one.
CREATE OR REPLACE VIEW ledger AS
WITH (SELECT (groupArray(CAST(cluster AS String)), groupArray(scraped)) FROM last_scrapes) AS scraped_clusters
SELECT
    *,
    CAST(transform(cluster, scraped_clusters.1, scraped_clusters.2, toDateTime(0, 'UTC')) AS DateTime('UTC')) AS last_scrape,
    greatest(proven_until, least(reach, last_scrape)) AS until,
    toUInt32(bitOr(note_bits, if(reach > proven_until AND last_scrape > reach, {{openPastLimit}}, 0))) AS current_notes,
    toUInt32(if(start_time = 0, 0, greatest(0, toInt64(until) - toInt64(start_time) - suspended))) AS elapsed
FROM runs FINAL;

{{/*
The rows r of the ledger that reach a time. FINAL widens what the index on reach
picks to all parts whose keys overlap it, which is most of history, so whole months
are ruled out first. That cannot revive a superseded report: all of a run's share a month.
*/ -}}
{{define "reaching" -}}
r.reach >= {{.}} AND (r.submit_time >= {{.}} OR has(
        (SELECT groupUniqArray(toYYYYMM(submit_time)) FROM runs WHERE reach >= {{.}} AND submit_time < {{.}}), toYYYYMM(r.submit_time)))
{{- end -}}

{{/* A run's key as one number, on which a join costs half of what five columns do. */ -}}
{{define "run_hash"}}cityHash64(cityHash64({{.}}.cluster), {{.}}.submit_time, {{.}}.key_id, {{.}}.key_task, {{.}}.attempt){{end -}}

-- The ledger with NULL for what is unknown, and the figures that follow from the stored ones.
CREATE OR REPLACE VIEW ledger_figures AS
SELECT
    r.* EXCEPT (gpu_model, billed_by),
    if(r.gpu_model = '' AND ifNull(r.gpus, 1) > 0, NULL, CAST(r.gpu_model AS String)) AS gpu_model,
    nullIf(r.billed_by, '') AS billed_by,
    {{template "run_hash" "r"}} AS run_hash,
    -- The instant that decides whose run it is.
    greatest(r.start_time, r.submit_time) AS member_time,
    -- From when it was free to start. A Slurm job that was never eligible has not queued.
    if(r.start_time != 0, least(greatest(r.eligible_time, r.submit_time), r.start_time),
        if(r.eligible_time = 0 AND r.format NOT IN ({{format "GRIDENGINE"}}, {{format "OAR"}}), r.until,
            least(greatest(r.eligible_time, r.submit_time), r.until))) AS queued_time,
    -- The GPUs that totals of RGUs, of billed RGUs and of billed GPUs leave out.
    ifNull(r.gpus, 0) * isNull(r.rgu) AS unknown_gpus,
    ifNull(r.gpus, 0) * isNull(r.billed_rgu) AS unknown_billed_gpus,
    ifNull(r.gpus, 0) * isNull(r.billed_gpus) AS unbilled_gpus,
    -- A truncated billing can fall just short of the GPUs, which is no discount. Adding 0 turns -0 into 0.
    (r.billed_gpus - r.gpus) * (r.billed_gpus - r.gpus > 1e-9) + 0 AS overbilled_gpus,
    (r.billed_rgu - r.rgu) * (r.billed_rgu - r.rgu > 1e-9) + 0 AS overbilled_rgu,
    {{tres "r.requested" "cpu"}} AS requested_cpus
FROM ledger AS r;

{{define "job_columns"}}
    r.cluster AS cluster,
    if(r.job_id = 0, r.key_id, r.job_id) AS job_id,
    nullIf(r.array_id, 0) AS array_job_id,
    if(r.task < 0 OR r.range_tasks > 0, NULL, toUInt32(r.task)) AS task_id,
    nullIf(r.range_tasks, 0) AS range_tasks,
    nullIf(r.het_id, 0) AS het_job_id,
    nullIf(r.resubmit_of, 0) AS resubmit_of,
    r.attempt AS attempt,
    if({{noted "text_ambiguous"}}, NULL, r.name) AS name,
    r.user AS user,
    r.`group` AS `group`,
    r.account AS account,
    r.partition AS partition,
    r.qos AS qos,
    r.state AS state,
    r.exit_code AS exit_code,
    r.signal AS signal,
    r.submit_time AS submit_time,
    nullIf(r.eligible_time, 0) AS eligible_time,
    nullIf(r.start_time, 0) AS start_time,
    if(r.ended, r.proven_until, NULL) AS end_time,
    if(r.start_time = 0, NULL, toUInt32(r.start_time - r.queued_time)) AS wait,
    r.elapsed AS elapsed,
    r.suspended AS suspended,
    nullIf(r.time_limit, 0) AS time_limit,
    r.reason AS reason,
    r.backfilled AS backfilled,
    r.priority AS priority,
    nullIf(r.nodes, '') AS nodes,
    r.node_count AS node_count,
    r.cpus AS cpus,
    r.mem_mib AS mem_mib,
    r.billing AS billing,
    r.requested_cpus AS requested_cpus,
    r.requested_gpus AS requested_gpus,
    r.gpus AS gpus,
    nullIf(CAST(r.gpu_type AS String), '') AS gpu_type,
    r.gpu_model AS gpu_model,
    r.rgu AS rgu,
    r.billed_gpus AS billed_gpus,
    r.billed_rgu AS billed_rgu,
    toUInt64(r.cpus) * r.elapsed / 3600 AS cpu_hours,
    toUInt64(r.gpus) * r.elapsed / 3600 AS gpu_hours,
    r.rgu * r.elapsed / 3600 AS rgu_hours,
    r.billed_rgu * r.elapsed / 3600 AS billed_rgu_hours,
    r.overbilled_gpus AS overbilled_gpus,
    r.overbilled_rgu AS overbilled_rgu,
    r.cpu_seconds AS cpu_seconds,
    r.scaling AS scaling,
    if(isNull(r.billed_by), NULL, toUInt64(toInt64(r.billing) + r.billing_gap)) AS expected_billing,
    CAST(r.billed_by AS Nullable(String)) AS billed_by,
    r.allocated AS allocated_tres,
    r.requested AS requested_tres,
    if({{noted "text_ambiguous"}}, NULL, r.comment) AS comment,
    if({{noted "text_ambiguous"}}, NULL, r.work_dir) AS work_dir,
    if({{noted "text_ambiguous"}}, NULL, r.command) AS command,
    {{notes}} AS notes
{{end}}
CREATE OR REPLACE VIEW jobs AS
SELECT {{template "job_columns"}}
FROM ledger_figures AS r;

CREATE OR REPLACE VIEW rejects AS
SELECT cluster, source, line, reason, record, received
FROM rejected_records FINAL
UNION ALL
SELECT r.cluster, 'stream SLUICE_RATES', r.revision, r.reason, '', toDateTime(r.received, 'UTC')
FROM {{lookup "set_aside" "cluster String, revision UInt64, reason String, received UInt32"}};
