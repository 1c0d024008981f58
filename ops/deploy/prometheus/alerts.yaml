# Alerts on sluice's /metrics, in the order of the data's path. They expect the scrape job to be named sluice.
groups:
  - name: sluice
    rules:
      - alert: SluiceDown
        expr: up{job="sluice"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: SluiceScrapeStale
        expr: >
          time() - max by (cluster) (sluice_cluster_last_scrape_timestamp_seconds)
          > 900 + 3 * max by (cluster) (sluice_cluster_scrape_interval_seconds)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has not been scraped lately; see `sluice status`."

      - alert: SluiceScrapeFailing
        expr: max by (cluster) (sluice_cluster_scrape_failing) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Scrapes of {{ $labels.cluster }} fail; `sluice status` shows the error."

      - alert: SluiceWorkerStuck
        expr: >
          max(sluice_backlog_messages{stream="jobs"}) > 0
          and sum(increase(sluice_worker_messages_total[10m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Events wait in the stream, and no worker stores them; is ClickHouse up?"

      - alert: SluiceRecordsRejected
        expr: sum(increase(sluice_worker_rejects_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Records could not be read; see `sluice sql 'SELECT * FROM rejects'`."

      - alert: SluiceRepricingSlow
        expr: max(sluice_repricing) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A change of rates has not reached every run after an hour."

      - alert: SluiceBlind
        expr: sluice_collector_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read its {{ $labels.collector }} metrics, so other alerts may be silent."

      - alert: SluiceCheckFails
        expr: max by (check) (sluice_check_faults) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The check {{ $labels.check }} finds faults; see `sluice check`."
