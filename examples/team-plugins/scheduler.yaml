apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - plugins:
      multiPoint:
        enabled:
          - name: SameTeam
          - name: GpuLast
            weight: 2
    pluginConfig:
      - name: SameTeam
        args: {label: team}
