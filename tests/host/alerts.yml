# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# For promtool test rules. Each node has the one trouble that it is named after.
rule_files: [../../packaging/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="ballast",instance="healthy"}', values: 1x30}
      - {series: 'ballast_up{instance="healthy"}', values: 1x28 0 0} # a restart
      - {series: 'ballast_agent_start_time_seconds{instance="healthy"}', values: 5x10 6x19}
      - {series: 'ballast_agent_ticks_total{instance="healthy"}', values: 0+60x10 0+60x19}
      - {series: 'ballast_agent_warnings{instance="healthy"}', values: 0x25 1x4}
      - {series: 'ballast_agent_failed_inserts_total{instance="healthy"}', values: 7x30}
      - {series: 'ballast_agent_tasks_tracked{instance="healthy"}', values: 800x30}
      - {series: 'ballast_agent_tasks_capacity{instance="healthy"}', values: 1000x30}
      - {series: 'ballast_history_working{instance="healthy"}', values: 1x30}
      - {series: 'ballast_events_total{instance="healthy",type="start"}', values: 0+50x30}
      - {series: 'ballast_events_total{instance="healthy",type="repair"}', values: 0x15 2x14}
      - {series: 'ballast_jobs_finished_total{instance="healthy",state="oom"}', values: 0x15 3x14}
      - {series: 'ballast_logins_oom_kills_total{instance="healthy"}', values: 2x30}
      - {series: 'ballast_logins_limits_pending{instance="healthy"}', values: 0x25 1x4}
      - {series: 'ballast_hook_failures_total{instance="healthy"}', values: 0x5 1x24}
      - {series: 'ballast_hook_dropped_total{instance="healthy"}', values: 0x30}
      - {series: 'ballast_node_memory_available_bytes{instance="healthy"}', values: 10x30}
      - {series: 'ballast_node_memory_total_bytes{instance="healthy"}', values: 100x30}
      - {series: 'ballast_power_watts{instance="healthy"}', values: 303x30}
      - {series: 'ballast_power_cap_watts{instance="healthy"}', values: 300x30}
      - {series: 'ballast_gpu_info{instance="healthy",state="allocated"}', values: 1x27 stale}
      - {series: 'ballast_gpu_info{instance="healthy",state="unknown"}', values: _x28 1 1 1} # a new driver
      - {series: 'ballast_gpu_stray_processes{instance="healthy"}', values: 0x25 1x4}

      - {series: 'ballast_gpu_info{instance="fallen",state="lost"}', values: 1x30}
      - {series: 'ballast_gpu_info{instance="blind",state="unknown"}', values: 1x30}
      - {series: 'ballast_gpu_stray_processes{instance="bypassed"}', values: 2x30}
      - {series: 'up{job="ballast",instance="unreachable"}', values: 1x20 0x9}
      - {series: 'ballast_up{instance="down"}', values: 1x20 0x9}
      - {series: 'ballast_agent_start_time_seconds{instance="restarting"}', values: 0+60x30}
      - {series: 'ballast_agent_ticks_total{instance="stuck"}', values: 0+60x10 600x19}
      - {series: 'ballast_agent_warnings{instance="warning"}', values: 1x30}
      - {series: 'ballast_agent_failed_inserts_total{instance="full"}', values: 0x25 4x4}
      - {series: 'ballast_agent_tasks_tracked{instance="filling"}', values: 950x30}
      - {series: 'ballast_agent_tasks_capacity{instance="filling"}', values: 1000x30}
      - {series: 'ballast_history_working{instance="diskless"}', values: 0x30}
      - {series: 'ballast_events_total{instance="failing",type="error"}', values: 0x25 1x4}
      - {series: 'ballast_events_total{instance="fought",type="repair"}', values: 0+1x30}
      - {series: 'ballast_jobs_finished_total{instance="oom",state="oom"}', values: 0+1x30}
      - {series: 'ballast_logins_oom_kills_total{instance="login"}', values: 0x25 1x4}
      - {series: 'ballast_logins_limits_pending{instance="held"}', values: 1x30}
      - {series: 'ballast_hook_failures_total{instance="mute"}', values: 0x25 1x4}
      - {series: 'ballast_hook_dropped_total{instance="behind"}', values: 0x25 9x4}
      - {series: 'ballast_node_memory_available_bytes{instance="short"}', values: 1x30}
      - {series: 'ballast_node_memory_total_bytes{instance="short"}', values: 100x30}
      - {series: 'ballast_power_watts{instance="hot"}', values: 330x30}
      - {series: 'ballast_power_cap_watts{instance="hot"}', values: 300x30}
    promql_expr_test:
      - expr: sum by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="BallastDown",instance="unreachable"}'}
          - {value: 1, labels: '{alertname="BallastDown",instance="down"}'}
          - {value: 1, labels: '{alertname="BallastRestarting",instance="restarting"}'}
          - {value: 1, labels: '{alertname="BallastNotSampling",instance="stuck"}'}
          - {value: 1, labels: '{alertname="BallastWarns",instance="warning"}'}
          - {value: 1, labels: '{alertname="BallastMissesTasks",instance="full"}'}
          - {value: 1, labels: '{alertname="BallastMissesTasks",instance="filling"}'}
          - {value: 1, labels: '{alertname="BallastHistoryFailing",instance="diskless"}'}
          - {value: 1, labels: '{alertname="BallastActionsFailing",instance="failing"}'}
          - {value: 1, labels: '{alertname="BallastLimitsOverwritten",instance="fought"}'}
          - {value: 1, labels: '{alertname="BallastJobsOutOfMemory",instance="oom"}'}
          - {value: 1, labels: '{alertname="BallastSessionsOutOfMemory",instance="login"}'}
          - {value: 1, labels: '{alertname="BallastUserLimitPending",instance="held"}'}
          - {value: 1, labels: '{alertname="BallastHookFailing",instance="mute"}'}
          - {value: 1, labels: '{alertname="BallastHookFailing",instance="behind"}'}
          - {value: 1, labels: '{alertname="BallastNodeShortOfMemory",instance="short"}'}
          - {value: 1, labels: '{alertname="BallastOverPowerCap",instance="hot"}'}
          - {value: 1, labels: '{alertname="BallastGpuLost",instance="fallen"}'}
          - {value: 1, labels: '{alertname="BallastGpuUnmeasured",instance="blind"}'}
          - {value: 1, labels: '{alertname="BallastGpuStrayProcess",instance="bypassed"}'}
