# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  # A sound site is quiet.
  - interval: 1m
    input_series:
      - {series: 'up{job="sluice", instance="h"}', values: 1x90}
      - {series: 'sluice_cluster_last_scrape_timestamp_seconds{cluster="a"}', values: 0+60x90}
      - {series: 'sluice_cluster_scrape_interval_seconds{cluster="a"}', values: 60x90}
      - {series: 'sluice_cluster_scrape_failing{cluster="a"}', values: 0x90}
      - {series: 'sluice_backlog_messages{stream="jobs"}', values: 2x90}
      - {series: sluice_worker_messages_total, values: 0+1x90}
      - {series: sluice_worker_rejects_total, values: 7x90}
      - {series: sluice_repricing, values: 0x90}
      - {series: 'sluice_collector_up{collector="backlog", instance="h"}', values: 1x90}
      - {series: 'sluice_check_faults{check="gaps"}', values: 0x90}
    alert_rule_test:
      - {alertname: SluiceDown, eval_time: 80m, exp_alerts: []}
      - {alertname: SluiceScrapeStale, eval_time: 80m, exp_alerts: []}
      - {alertname: SluiceScrapeFailing, eval_time: 80m, exp_alerts: []}
      - {alertname: SluiceWorkerStuck, eval_time: 80m, exp_alerts: []}
      - {alertname: SluiceRecordsRejected, eval_time: 80m, exp_alerts: []}
      - {alertname: SluiceRepricingSlow, eval_time: 80m, exp_alerts: []}
      - {alertname: SluiceBlind, eval_time: 80m, exp_alerts: []}
      - {alertname: SluiceCheckFails, eval_time: 80m, exp_alerts: []}

  # Each fault fires its alert.
  - interval: 1m
    input_series:
      - {series: 'up{job="sluice", instance="h"}', values: 0x90}
      - {series: 'sluice_cluster_last_scrape_timestamp_seconds{cluster="a"}', values: 60x90}
      - {series: 'sluice_cluster_scrape_interval_seconds{cluster="a"}', values: 60x90}
      - {series: 'sluice_cluster_scrape_failing{cluster="a"}', values: 1x90}
      - {series: 'sluice_backlog_messages{stream="jobs"}', values: 0+1x90}
      - {series: sluice_worker_messages_total, values: 5x90}
      - {series: sluice_worker_rejects_total, values: 0+1x90}
      - {series: sluice_repricing, values: 1x90}
      - {series: 'sluice_collector_up{collector="backlog", instance="h"}', values: 0x90}
      - {series: 'sluice_check_faults{check="gaps"}', values: 3x90}
    alert_rule_test:
      - alertname: SluiceDown
        eval_time: 80m
        exp_alerts:
          - exp_labels: {job: sluice, instance: h, severity: critical}
            exp_annotations: {summary: "h does not answer."}
      - alertname: SluiceScrapeStale
        eval_time: 80m
        exp_alerts:
          - exp_labels: {cluster: a, severity: warning}
            exp_annotations: {summary: "a has not been scraped lately; see `sluice status`."}
      - alertname: SluiceScrapeFailing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {cluster: a, severity: warning}
            exp_annotations: {summary: "Scrapes of a fail; `sluice status` shows the error."}
      - alertname: SluiceWorkerStuck
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Events wait in the stream, and no worker stores them; is ClickHouse up?"}
      - alertname: SluiceRecordsRejected
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Records could not be read; see `sluice sql 'SELECT * FROM rejects'`."}
      - alertname: SluiceRepricingSlow
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A change of rates has not reached every run after an hour."}
      - alertname: SluiceBlind
        eval_time: 80m
        exp_alerts:
          - exp_labels: {collector: backlog, instance: h, severity: warning}
            exp_annotations: {summary: "h cannot read its backlog metrics, so other alerts may be silent."}
      - alertname: SluiceCheckFails
        eval_time: 80m
        exp_alerts:
          - exp_labels: {check: gaps, severity: warning}
            exp_annotations: {summary: "The check gaps finds faults; see `sluice check`."}
