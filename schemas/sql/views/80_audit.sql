-- Runs whose billing is not what the rates in force give. Slurm keeps a job's
-- first billing across a requeue, so a run is explained if an earlier run of the
-- same job has the same billing.
CREATE OR REPLACE VIEW billing_mismatches AS
WITH mismatched AS (
    SELECT cluster, key_id, key_task, job_id, user, account, partition, submit_time, start_time, billing, billing_gap, gpus, elapsed
    FROM ledger AS r
    WHERE {{noted "billing_mismatch"}}
)
SELECT
    m.cluster AS cluster,
    if(m.job_id = 0, m.key_id, m.job_id) AS job_id,
    m.user AS user,
    m.account AS account,
    m.partition AS partition,
    m.submit_time AS submit_time,
    m.start_time AS start_time,
    m.billing AS billing,
    toUInt64(toInt64(m.billing) + m.billing_gap) AS expected_billing,
    toUInt64(m.gpus) * m.elapsed / 3600 AS gpu_hours,
    if(earliest.submitted > 0 AND earliest.submitted < m.submit_time, 'requeue', 'unexplained') AS cause
FROM mismatched AS m
LEFT JOIN (
    SELECT cluster, key_id, key_task, user, billing, min(submit_time) AS submitted
    FROM ledger
    WHERE key_id GLOBAL IN (SELECT key_id FROM mismatched)
    GROUP BY ALL
) AS earliest USING (cluster, key_id, key_task, user, billing);
