# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Prometheus alert rules for ballast. Name this file under rule_files, and the scrape job "ballast".
groups:
  - name: ballast
    rules:
      - alert: BallastDown
        expr: ballast_up == 0 or up{job="ballast"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "ballastd does not answer on {{ $labels.instance }}"
          description: Limits stay as they are, and ballast run fails. Run ballast doctor there.

      - alert: BallastRestarting
        expr: changes(ballast_agent_start_time_seconds[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "ballastd keeps restarting on {{ $labels.instance }}"
          description: See journalctl -u ballastd there.

      - alert: BallastNotSampling
        expr: increase(ballast_agent_ticks_total[5m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "ballast's figures stand still on {{ $labels.instance }}"
          description: The agent is stuck, or its textfile is no longer written. Run ballast status there.

      - alert: BallastWarns
        expr: ballast_agent_warnings > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "There is something that ballastd cannot do on {{ $labels.instance }}"
          description: ballast status says what, and how to fix it.

      - alert: BallastMissesTasks
        expr: >-
          increase(ballast_agent_failed_inserts_total[15m]) > 0
          or ballast_agent_tasks_tracked / ballast_agent_tasks_capacity > 0.9
        labels: {severity: warning}
        annotations:
          summary: "ballast's task map is full, or nearly, on {{ $labels.instance }}"
          description: Tasks beyond it go uncounted. Raise MaxTasks, and restart the agent.

      - alert: BallastHistoryFailing
        expr: ballast_history_working == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Finished jobs are not being recorded on {{ $labels.instance }}"
          description: They wait in memory for a while. Check the disk under /var/lib/ballast.

      - alert: BallastRecordingFailing
        expr: ballast_recording_working == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The state of {{ $labels.instance }} is not being recorded"
          description: ballast top --at will have a gap. ballast status says why; check the disk under /var/lib/ballast.

      - alert: BallastSlurmControllerSilent
        expr: ballast_slurm_controller_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Slurm's controller does not answer ballast on {{ $labels.instance }}"
          description: Records lack Slurm's names, accounts and final states. ballast status has the error.

      - alert: BallastSlurmStatesMissed
        expr: increase(ballast_slurm_states_missed_total[1h]) > 10
        labels: {severity: info}
        annotations:
          summary: "Slurm forgets jobs before {{ $labels.instance }} learns how they ended"
          description: Raise MinJobAge in slurm.conf.

      - alert: BallastActionsFailing
        expr: increase(ballast_events_total{type=~"error|freeze_failed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "An action of ballastd failed on {{ $labels.instance }}"
          description: ballast events has the details.

      - alert: BallastLimitsOverwritten
        expr: increase(ballast_events_total{type="repair"}[1h]) > 10
        labels: {severity: warning}
        annotations:
          summary: "Something keeps changing what ballastd sets on {{ $labels.instance }}"
          description: ballast events names the values, and ballast doctor the likely writers.

      - alert: BallastJobsOutOfMemory
        expr: increase(ballast_jobs_finished_total{state="oom"}[1h]) > 10
        labels: {severity: info}
        annotations:
          summary: "Many jobs run out of memory on {{ $labels.instance }}"
          description: ballast history --state oom lists them, and ballast report suggests a size.

      - alert: BallastSessionsOutOfMemory
        expr: increase(ballast_logins_oom_kills_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: "Programs in users' sessions are killed for memory on {{ $labels.instance }}"
          description: ballast events names the users and the limits.

      - alert: BallastUserLimitPending
        expr: ballast_logins_limits_pending > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "A user holds more memory than their limit on {{ $labels.instance }}"
          description: ballast users says who. Their programs may stand still until they end one.

      - alert: BallastHookFailing
        expr: increase(ballast_hook_failures_total[15m]) > 0 or increase(ballast_hook_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The hook fails, or misses events, on {{ $labels.instance }}"
          description: journalctl -u ballastd has the reason, and what the hook printed.

      - alert: BallastNodeShortOfMemory
        expr: ballast_node_memory_available_bytes / ballast_node_memory_total_bytes < 0.03
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has almost no memory left"
          description: ballast top shows who has it. Raise SystemReserve, or limit login sessions.

      - alert: BallastMemoryTrouble
        expr: ballast_guard_trouble == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} stalls for lack of memory"
          description: ballast events names the culprit. The guard acts only with Enforce=yes under [guard].

      - alert: BallastGuardKeepsFrozen
        expr: ballast_guard_frozen > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "The guard keeps a program frozen on {{ $labels.instance }}"
          description: ballast status names it and its user, who may want to end it.

      - alert: BallastPowerMeterFaulty
        expr: ballast_power_meter_ok == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The meter {{ $labels.name }} has a fault on {{ $labels.instance }}"
          description: Another meter or a model stands in for it, if there is one. ballast power says which.

      - alert: BallastOverPowerCap
        expr: ballast_power_watts > 1.05 * ballast_power_cap_watts
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} draws more than its power cap"
          description: ballast power says whether the cap can be reached, and what was tried.

      - alert: BallastGpuLost
        expr: ballast_gpu_info{state="lost"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} is lost on {{ $labels.instance }}"
          description: No job is given it. ballast gpus says why, and dmesg has the driver's complaint.

      - alert: BallastGpuUnmeasured
        expr: ballast_gpu_info{state="unknown"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} gives no figures on {{ $labels.instance }}"
          description: Its driver hangs, or does not match its library. Run ballast doctor there.

      - alert: BallastGpuStrayProcess
        expr: ballast_gpu_stray_processes > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} is used outside any allocation on {{ $labels.instance }}"
          description: ballast gpus names the process. Isolate=yes under [gpus] and Gpus=no under [users] prevent it.
