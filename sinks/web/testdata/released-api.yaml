# What each endpoint of the released API takes, by its OpenAPI document, and the columns that it gives by default.
allocations:
  columns: [award, cluster, start, end, resource, measure, kind, awarded_years, used_years, left_years, pace,
    mean_in_use, level, runs_out, unknown_gpu_hours, uncounted_job_hours]
  parameters: [at, timezone, cluster, account, current, sort, limit, output]
  choices:
    output: [csv, json, jsonl, sql]
arrays:
  columns: [cluster, array_job_id, name, user, account, submit_time, end_time, tasks, runs, completed, cancelled,
    timed_out, failed, running, pending, seconds, cpu_hours, gpu_hours, rgu_hours, lost_seconds, lost_cpu_hours,
    lost_gpu_hours, lost_rgu_hours, redone_seconds, redone_cpu_hours, redone_gpu_hours, redone_rgu_hours,
    unknown_gpu_hours, uncounted_jobs]
  parameters: [from, to, timezone, array, tasks, sort, limit, cluster, account, user, group, partition, qos,
    gpu-model, state, billed-by, person, supervisor, listed, output]
  choices:
    output: [csv, json, jsonl, sql]
awards:
  columns: [award, cluster, start, end, resource, measure, kind, awarded_years, accounts]
  parameters: [timezone, output]
  choices:
    output: [csv, json, jsonl, sql]
billing-weights:
  columns: [cluster, since, until, partition, tres, weight, gpu_model, rgu, mode, origin]
  parameters: [cluster, output]
  choices:
    output: [csv, json, jsonl, sql]
burn-down:
  columns: [award, cluster, start, resource, period, awarded_years, used_years, left_years, steady_left_years,
    unknown_gpu_hours, uncounted_job_hours]
  parameters: [at, timezone, every, cluster, account, current, sort, limit, output]
  choices:
    every: [day, hour, month, week, year]
    output: [csv, json, jsonl, sql]
check:
  columns: [level, check, cluster, cause, gpu_hours, remedy]
  parameters: [from, to, output]
  choices:
    output: [csv, json, jsonl]
fairshare:
  columns: [account, user, partition, usage, usage_share, shares, share, level_fs, factor, recovered_at,
    unknown_seconds, reason]
  parameters: [at, timezone, cluster, measure, by, account, user, person, supervisor, listed, sort, limit, output]
  choices:
    measure: [billing, rgu]
    by: [account, user]
    output: [csv, json, jsonl, sql]
fairshare-history:
  columns: [at, account, user, partition, usage, usage_share, shares, share, level_fs, factor, recovered_at,
    unknown_seconds, reason]
  parameters: [from, to, timezone, every, cluster, measure, by, account, user, person, supervisor, listed, sort,
    limit, output]
  choices:
    every: [day, hour, month, week, year]
    measure: [billing, rgu]
    by: [account, user]
    output: [csv, json, jsonl, sql]
gpu-billing:
  columns: [cluster, since, until, partition, gpu_type, billing, gpu_model, rgu, mode, origin]
  parameters: [cluster, output]
  choices:
    output: [csv, json, jsonl, sql]
groups:
  columns: [period, group, cpu_hours, scaled_cpu_hours, cpu_time_hours, scaled_cpu_time_hours, untimed_cpu_hours,
    uncounted_job_hours, mean_cpus, queued_cpus, contributed_cores, share, share_line, core_limit, usage_share]
  parameters: [from, to, timezone, every, cluster, group, sort, limit, output]
  choices:
    every: [day, hour, month, week, year]
    output: [csv, json, jsonl, sql]
jobs:
  columns: [cluster, job_id, name, user, account, partition, state, submit_time, start_time, end_time, elapsed, cpus,
    gpus, gpu_model, rgu, billed_rgu, gpu_hours, rgu_hours, notes]
  parameters: [from, to, timezone, fields, with, clip, ran, job, array, name, note, after, sort, limit, cluster,
    account, user, group, partition, qos, gpu-model, state, billed-by, person, supervisor, listed, output]
  choices:
    fields: [account, allocated_tres, array_job_id, attempt, backfilled, billed_by, billed_gpu_hours, billed_gpus,
      billed_rgu, billed_rgu_hours, billing, billing_hours, cluster, command, comment, cpu_hours, cpu_seconds,
      cpu_utilization, cpus, cursor, elapsed, eligible_time, end_time, exit_code, expected_billing, gpu_hours,
      gpu_memory, gpu_model, gpu_power, gpu_type, gpu_utilization, gpus, group, het_job_id, job_id, mem_gib_hours,
      mem_mib, memory_bytes, name, node_count, node_hours, nodes, notes, overbilled_gpu_hours, overbilled_gpus,
      overbilled_rgu, overbilled_rgu_hours, overbilling, partition, peak_cpu_utilization, peak_gpu_memory,
      peak_gpu_power, peak_gpu_utilization, peak_memory_bytes, peak_sm_occupancy, person, priority, qos, range_tasks,
      reason, requested, requested_cpu_hours, requested_cpus, requested_gpu_hours, requested_gpus, requested_tres,
      resubmit_of, rgu, rgu_hours, scaled_cpu_hours, scaling, signal, sm_occupancy, splits, start_time, state,
      submit_time, supervisors, suspended, task_id, time_limit, unbilled_gpu_hours, unknown_billed_gpu_hours,
      unknown_gpu_hours, unmeasured_rgu_hours, used_rgu_hours, user, wait, waste, wasted_rgu_hours, work_dir]
    with: [account, allocated_tres, array_job_id, attempt, backfilled, billed_by, billed_gpu_hours, billed_gpus,
      billed_rgu, billed_rgu_hours, billing, billing_hours, cluster, command, comment, cpu_hours, cpu_seconds,
      cpu_utilization, cpus, cursor, elapsed, eligible_time, end_time, exit_code, expected_billing, gpu_hours,
      gpu_memory, gpu_model, gpu_power, gpu_type, gpu_utilization, gpus, group, het_job_id, job_id, mem_gib_hours,
      mem_mib, memory_bytes, name, node_count, node_hours, nodes, notes, overbilled_gpu_hours, overbilled_gpus,
      overbilled_rgu, overbilled_rgu_hours, overbilling, partition, peak_cpu_utilization, peak_gpu_memory,
      peak_gpu_power, peak_gpu_utilization, peak_memory_bytes, peak_sm_occupancy, person, priority, qos, range_tasks,
      reason, requested, requested_cpu_hours, requested_cpus, requested_gpu_hours, requested_gpus, requested_tres,
      resubmit_of, rgu, rgu_hours, scaled_cpu_hours, scaling, signal, sm_occupancy, splits, start_time, state,
      submit_time, supervisors, suspended, task_id, time_limit, unbilled_gpu_hours, unknown_billed_gpu_hours,
      unknown_gpu_hours, unmeasured_rgu_hours, used_rgu_hours, user, wait, waste, wasted_rgu_hours, work_dir]
    note: [billing_mismatch, billing_mode_unknown, gpu_count_unknown, gpu_model_unknown, gpu_type_unknown,
      inferred_rates, no_billing, no_gpu_weight, no_rates, no_rgu, node_size_unknown, open_past_limit,
      resources_unknown, text_ambiguous]
    output: [csv, json, jsonl, sql]
limits:
  columns: [cluster, policy, user, per, capped, since, until, cap, peak, seconds_at_cap, seconds_over_cap, breaches,
    first_breach, uncounted_jobs]
  parameters: [from, to, timezone, cluster, user, policy, breaches, person, supervisor, listed, sort, limit, output]
  choices:
    output: [csv, json, jsonl, sql]
load:
  columns: [period, running_jobs, mean_cpus, mean_gpus, mean_rgu, mean_unknown_gpus, mean_uncounted_jobs, queued_jobs,
    queued_cpus, queued_gpus]
  parameters: [from, to, timezone, by, every, sort, limit, cluster, account, user, group, partition, qos, gpu-model,
    state, billed-by, person, supervisor, listed, output]
  choices:
    by: [account, billed_by, cluster, gpu_model, group, partition, person, qos, state, supervisor, user]
    every: [day, hour, month, week, year]
    output: [csv, json, jsonl, sql]
overview:
  columns: [chart, period, name, jobs, rgu_hours, unknown_gpu_hours, uncounted_jobs]
  parameters: [from, to, timezone, every, measure, top, cluster, account, user, group, partition, qos, gpu-model,
    state, billed-by, person, supervisor, listed, output]
  choices:
    every: [day, hour, month, week, year]
    measure: [billed_gpu_hours, billed_rgu_hours, billing_hours, cpu_hours, gpu_hours, mem_gib_hours, node_hours,
      overbilled_gpu_hours, overbilled_rgu_hours, requested_cpu_hours, requested_gpu_hours, rgu_hours,
      scaled_cpu_hours, unbilled_gpu_hours, unknown_billed_gpu_hours, unknown_gpu_hours, unmeasured_rgu_hours,
      used_rgu_hours, wasted_rgu_hours]
    output: [csv, json, jsonl, sql]
people:
  columns: [person, cluster, login, supervisor, split, since, until]
  parameters: [timezone, person, supervisor, sort, limit, output]
  choices:
    output: [csv, json, jsonl, sql]
periods:
  columns: [period, since, until]
  parameters: [from, to, timezone, every, cluster, output]
  choices:
    every: [day, hour, month, week, year]
    output: [csv, json, jsonl, sql]
rejects:
  columns: [received, cluster, source, line, reason, record]
  parameters: [cluster, limit, output]
  choices:
    output: [csv, json, jsonl, sql]
rgus:
  columns: [gpu_model, rgu, scale, since, until, source]
  parameters: [output]
  choices:
    output: [csv, json, jsonl, sql]
status:
  columns: [cluster, last_scrape, backfill_days, backlog, runs, rejects, unknown_runs, unknown_gpu_hours, repricing,
    scrape_error]
  parameters: [output]
  choices:
    output: [csv, json, jsonl]
unlisted:
  columns: [period, cluster, user, jobs, cpu_hours, gpu_hours, rgu_hours, billed_rgu_hours, unknown_gpu_hours,
    unknown_billed_gpu_hours, uncounted_jobs, billing_hours]
  parameters: [from, to, timezone, sort, limit, cluster, account, user, group, partition, qos, gpu-model, state,
    billed-by, output]
  choices:
    output: [csv, json, jsonl, sql]
usage:
  columns: [period, jobs, cpu_hours, gpu_hours, rgu_hours, billed_rgu_hours, unknown_gpu_hours,
    unknown_billed_gpu_hours, uncounted_jobs, billing_hours]
  parameters: [from, to, timezone, by, every, fields, with, tres, sort, limit, cluster, account, user, group,
    partition, qos, gpu-model, state, billed-by, person, supervisor, listed, output]
  choices:
    by: [account, billed_by, cluster, gpu_model, group, partition, person, qos, state, supervisor, user]
    every: [day, hour, month, week, year]
    fields: [billed_gpu_hours, billed_rgu_hours, billing_hours, cpu_hours, gpu_hours, jobs, mean_cpus, mean_gpus,
      mean_rgu, means, mem_gib_hours, node_hours, overbilled_gpu_hours, overbilled_rgu_hours, overbilling, requested,
      requested_cpu_hours, requested_gpu_hours, rgu_hours, scaled_cpu_hours, unbilled_gpu_hours, uncounted_jobs,
      unknown_billed_gpu_hours, unknown_gpu_hours, unmeasured_rgu_hours, used_rgu_hours, waste, wasted_rgu_hours]
    with: [billed_gpu_hours, billed_rgu_hours, billing_hours, cpu_hours, gpu_hours, jobs, mean_cpus, mean_gpus,
      mean_rgu, means, mem_gib_hours, node_hours, overbilled_gpu_hours, overbilled_rgu_hours, overbilling, requested,
      requested_cpu_hours, requested_gpu_hours, rgu_hours, scaled_cpu_hours, unbilled_gpu_hours, uncounted_jobs,
      unknown_billed_gpu_hours, unknown_gpu_hours, unmeasured_rgu_hours, used_rgu_hours, waste, wasted_rgu_hours]
    output: [csv, json, jsonl, sql]
utilization:
  columns: [period, cluster, mean_cpus, capacity_cpus, cpu_utilization, mean_gpus, capacity_gpus, gpu_utilization,
    mean_rgu, capacity_rgu, rgu_utilization, mean_unknown_gpus, mean_uncounted_jobs, reason]
  parameters: [from, to, timezone, by, every, cluster, sort, limit, output]
  choices:
    by: [cluster, gpu_model]
    every: [day, hour, month, week, year]
    output: [csv, json, jsonl, sql]
waits:
  columns: [period, cluster, partition, gpu_model, size, jobs, wait_p50, wait_p90, wait_p99, wait_max, mean_held,
    backfilled_share, time_used_share, timeout_gpu_hours, preempted_gpu_hours, node_fail_gpu_hours, unknown_lost_jobs]
  parameters: [from, to, timezone, by, every, lost, priority, sort, limit, cluster, account, user, group, partition,
    qos, gpu-model, state, billed-by, person, supervisor, listed, output]
  choices:
    by: [account, billed_by, cluster, gpu_model, group, partition, person, qos, reason, size, state, supervisor, user]
    every: [day, hour, month, week, year]
    lost: [cpu_hours, gpu_hours, rgu_hours]
    output: [csv, json, jsonl, sql]
