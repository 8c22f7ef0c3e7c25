{{- $pools := list }}
{{- range $pool, $accounts := .Values.pools }}
{{- range $accounts }}
{{- $pools = append $pools (printf "%s=%s" $pool .) }}
{{- end }}
{{- end }}

{{- range $pool := prepend (keys .Values.pools | sortAlpha) "" }}
{{- range $service := list "broker" "parser" "extractor" "drafter" "executor" }}
{{- $broker := eq $service "broker" }}
{{- if not (and $broker $pool) }}
{{- $own := index $.Values $service }}
{{- $name := list $.Release.Name $pool $service | compact | join "-" }}

{{- $env := dict }}
{{- range $key, $value := $.Values.env }}
{{- if not (and (eq $service "parser") (hasPrefix "OTEL_" $key)) }}
{{- $_ := set $env $key $value }}
{{- end }}
{{- end }}
{{- range $key, $value := $own.env }}
{{- $_ := set $env $key $value }}
{{- end }}
{{- $_ := set $env "SLUICEGATE_HEALTH_HOST" "0.0.0.0" }}
{{- if $pool }}
{{- $_ := set $env "SLUICEGATE_POOL" $pool }}
{{- else if $broker }}
{{- $_ := set $env "SLUICEGATE_CONFIG" "/etc/sluicegate" }}
{{- if $pools }}
{{- $_ := set $env "SLUICEGATE_POOLS" (join "," $pools) }}
{{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "sluicegate.release" $ | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels: &labels
      {{- include "sluicegate.release" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $service }}
      sluicegate/pool: {{ quote $pool }}
  template:
    metadata:
      labels: *labels
      {{- if and $broker (not $.Values.config.reload) }}
      annotations:
        # A broker reads changed files only when it is asked to, so a change replaces it.
        checksum/config: {{ toJson $.Values.config | sha256sum | quote }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service named sluicegate would otherwise set SLUICEGATE_PORT.
      enableServiceLinks: false
      # A service drains within 25 s, and the broker first sleeps for 5.
      terminationGracePeriodSeconds: {{ $own.graceSeconds | default 35 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ $service }}
          image: {{ printf "%s%s:%s" $.Values.image.prefix $service ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          args: [run, {{ $service }}, --env-file, /run/sluicegate/service.env]
          env:
            {{- range $key, $value := $env }}
            - name: {{ quote $key }}
              value: {{ kindIs "string" $value | ternary $value (toJson $value) | toJson }}
            {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {{ toJson $own.resources }}
          startupProbe:
            httpGet: {path: /livez, port: 8081}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: 8081}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: 8081}
            timeoutSeconds: 5
          {{- if $broker }}
          ports: [{name: http, containerPort: 8080}]
          # It stops listening at once on SIGTERM, so the Service must drop it first.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- end }}
          volumeMounts:
            - {name: secrets, mountPath: /run/sluicegate, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $broker }}
            - {name: config, mountPath: /etc/sluicegate, readOnly: true}
            {{- end }}
      volumes:
        - name: secrets
          secret: {secretName: {{ $name }}, defaultMode: 288}  # 0440
        - name: tmp
          emptyDir: {medium: Memory}
        {{- if $broker }}
        - name: config
          configMap:
            name: {{ $.Release.Name }}-config
            items:
              - {key: sluicegate.toml, path: sluicegate.toml}
              - {key: policy.cedar, path: policy.cedar}
              {{- range $workflow, $_ := $.Values.config.workflows }}
              - {key: workflow.{{ $workflow }}, path: workflows/{{ $workflow }}.toml}
              {{- end }}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}
