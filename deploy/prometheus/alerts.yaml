# Alerts on the gateway's /metrics. Name this file under rule_files in prometheus.yml. See docs/health.md.
groups:
  - name: hedged-bandits
    rules:
      - alert: BrokerGone
        expr: hb_broker_connected == 0
        for: 2m
        annotations:
          summary: The gateway has no link to the broker
      - alert: AgentOffline
        expr: hb_agent_up == 0 unless on (instance) hb_broker_connected == 0
        for: 2m
        annotations:
          summary: "{{ $labels.task }}: agent {{ $labels.agent }} is offline"
      - alert: SensorNotWorking
        expr: hb_sensor_health{health!~"ok|unknown"} unless on (instance) hb_broker_connected == 0
        for: 5m
        annotations:
          summary: "{{ $labels.task }}: sensor {{ $labels.sensor }} of {{ $labels.agent }} is {{ $labels.health }}"
      - alert: MachineInAlarm
        expr: hb_alarm_active == 1 unless on (instance, task) hb_alarm_state{state="shelved"}
        annotations:
          summary: "{{ $labels.task }} is in alarm"
