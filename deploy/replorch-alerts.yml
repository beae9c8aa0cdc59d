# Prometheus alert rules. ReplorchDown expects the scrape job to be named replorch.
groups:
  - name: replorch
    rules:
      - alert: ReplorchDown
        expr: up{job="replorch"} == 0 or absent(up{job="replorch"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The service cannot be scraped, so no other alert of it can fire.
          description: "See its log: journalctl -u replorch"

      - alert: ReplorchLinkStalled
        expr: replorch_link_status{status="stalled"} == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Rows do not flow on {{ $labels.link }}."
          description: "For the cause and the remedy: replorch health {{ $labels.link }}"

      - alert: ReplorchWalRetained
        expr: replorch_link_finding_active{code=~"wal-retained|orphan-slot"} == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "A slot holds WAL that puts the disk of the source of {{ $labels.link }} at risk."
          description: "For the cause and the remedy: replorch health {{ $labels.link }}"

      - alert: ReplorchLinkReleased
        expr: replorch_link_finding_active{code="released-at-limit"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.link }} was released to save its source's disk, and needs a resync."
          description: "For the cause and the remedy: replorch health {{ $labels.link }}"

      - alert: ReplorchRowsDiffer
        expr: replorch_link_finding_active{code="data-differs"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The subscriber of {{ $labels.link }} has other rows than its source."
          description: "For the tables and the remedy: replorch health {{ $labels.link }}"

      - alert: ReplorchLinkDegraded
        expr: replorch_link_status{status="degraded"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.link }} needs attention."
          description: "For the cause and the remedy: replorch health {{ $labels.link }}"

      - alert: ReplorchLinkNotChecked
        expr: time() - replorch_link_last_check_timestamp_seconds > ignoring (link) group_left () 3 * replorch_check_interval_seconds + 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.link }} is not being checked, so its status may be out of date."
          description: "Look for a full disk, or a long action such as a table rewrite: journalctl -u replorch"

      - alert: ReplorchWebhooksWaiting
        expr: replorch_webhooks_waiting > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A webhook's receiver does not take its messages.
          description: "For the cause: journalctl -u replorch --grep webhook"
