groups:
  - name: socialjgcf
    rules:
      - alert: ServiceDown
        expr: up{job="socialjgcf"} == 0
        for: 2m
        annotations: { summary: The API is not answering scrapes. }
      - alert: StateStoreFailing
        expr: rate(socialjgcf_state_errors_total[5m]) > 0
        for: 2m
        annotations: { summary: Requests are failing because the state store is not answering. }
      - alert: ServerErrors
        expr: >
          sum(rate(socialjgcf_request_seconds_count{status=~"5.."}[5m]))
          / sum(rate(socialjgcf_request_seconds_count[5m])) > 0.01
        for: 5m
        annotations: { summary: More than 1% of requests end in a 5xx. }
      - alert: SlowLists
        expr: >
          histogram_quantile(0.99, sum by (le)
          (rate(socialjgcf_request_seconds_bucket{route="/users/{id}/recommendations"}[5m]))) > 0.1
        for: 10m
        annotations: { summary: The slowest 1% of lists take over 100 ms. }
      - alert: ModelRefused
        expr: socialjgcf_model_refused == 1
        for: 5m
        annotations: { summary: The active version is damaged or the models folder is not answering. See the API's log. }
      - alert: ModelHeldBack
        expr: socialjgcf_model_held_back == 1
        annotations: { summary: The newest version looked wrong and was not activated. See the trainer's log. }
      - alert: ModelStale
        expr: socialjgcf_model_age_seconds > 86400
        annotations: { summary: No new model has been activated for a day. See the trainer's log. }
