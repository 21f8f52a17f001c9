{{- $name := include "clipmatch.name" . }}
{{- $calls := include "clipmatch.calls" . | fromYaml }}
{{- if not (hasPrefix "s3://" .Values.library) }}
{{- fail "Set library to a bucket, such as --set library=s3://bucket/clipmatch" }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-index
  annotations: {{ toJson .Values.s3.serviceAccountAnnotations }}
{{- range $workload, $settings := include "clipmatch.workloads" . | fromYaml }}
{{- $service := $settings.service }}
{{- $labels := include "clipmatch.labels" (list $ $workload) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $workload }}
  labels: {{ $labels }}
spec:
  {{- if not $.Values.autoscaling.enabled }}
  replicas: {{ $settings.replicas }}
  {{- end }}
  selector:
    matchLabels: {{ $labels }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: {{ $labels }}
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      {{- if eq $service "index" }}
      serviceAccountName: {{ $name }}-index
      {{- end }}
      {{- include "clipmatch.pod" $ | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 10 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $labels }}
      containers:
        - name: {{ $service }}
          image: {{ $settings.image | default (include "clipmatch.image" $) }}
          args:
            - serve
            - {{ $service }}
            - --listen={{ $.Values.listenHost }}:50051
            - --health-listen={{ $.Values.listenHost }}:50052
            - --metrics-listen={{ $.Values.listenHost }}:9464
            - --concurrency={{ $.Values.concurrency }}
            - --drain-seconds={{ $.Values.drainSeconds }}
            - --scratch={{ $settings.scratch }}
            - --tls-cert=/etc/clipmatch/tls.crt
            - --tls-key=/etc/clipmatch/tls.key
            - --tls-ca=/etc/clipmatch/ca.crt
            - --service-token-file=/etc/clipmatch/service-token
            {{- range get $calls $service | default list }}
            - --{{ . }}={{ $name }}-{{ . }}.{{ include "clipmatch.domain" $ }}:50051
            {{- end }}
            {{- if has "index" (get $calls $service | default list) }}
            {{- range $.Values.indexGroups }}
            - {{ printf "--index-group=%s=%s-index-%v.%s:50051" (join "," .collections) $name .name (include "clipmatch.domain" $) | quote }}
            {{- end }}
            {{- end }}
            {{- if eq $service "gateway" }}
            - --tokens=/etc/clipmatch/tokens.toml
            {{- if dig "describer" "enabled" false $.Values.AsMap }}
            - --describer={{ $name }}-describer.{{ include "clipmatch.domain" $ }}:50051
            {{- end }}
            {{- if $.Values.peersSecret }}
            - --peers=/etc/clipmatch-peers/peers.toml
            {{- end }}
            {{- else if eq $service "index" }}
            - {{ printf "--library=%s" $.Values.library | quote }}
            {{- with $settings.collections }}
            - {{ print "--collections=" (join "," .) | quote }}
            {{- end }}
            {{- with $settings.except }}
            - {{ print "--except-collections=" (join "," .) | quote }}
            {{- end }}
            {{- end }}
          env:
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            {{- include "clipmatch.cores" $settings | nindent 12 }}
            {{- with $settings.cacheMb }}
            - { name: CLIPMATCH_INDEX_CACHE_MB, value: "{{ int . }}" }
            {{- end }}
          {{- if eq $service "index" }}
          {{- include "clipmatch.storeAccess" $ | indent 10 }}
          {{- end }}
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: health, containerPort: 50052 }
            - { name: metrics, containerPort: 9464 }
          # Probes cannot speak TLS, so they have a port that serves nothing else.
          startupProbe: { grpc: { port: 50052 }, periodSeconds: 2, failureThreshold: 90 }
          readinessProbe: { grpc: { port: 50052 }, periodSeconds: 5, timeoutSeconds: 5 }
          livenessProbe: { grpc: { port: 50052 }, periodSeconds: 20, timeoutSeconds: 10 }
          resources: {{ toJson $settings.resources }}
          securityContext: {{ include "clipmatch.containerSecurity" $ }}
          volumeMounts:
            - { name: secrets, mountPath: /etc/clipmatch, readOnly: true }
            - { name: scratch, mountPath: /tmp }
            {{- $hasPeers := and (eq $service "gateway") $.Values.peersSecret }}
            {{- if $hasPeers }}
            - { name: peers, mountPath: /etc/clipmatch-peers, readOnly: true }
            {{- end }}
      volumes:
        {{- if $hasPeers }}
        - name: peers
          projected:
            defaultMode: 0440
            sources: [{ secret: { name: {{ quote $.Values.peersSecret }} } }]
        {{- end }}
        - name: scratch
          emptyDir: { sizeLimit: {{ $settings.scratch }} }
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              - secret: { name: {{ $.Values.secrets.tls | default (print $name "-tls") }} }
              - secret: { name: {{ $.Values.secrets.serviceToken | default (print $name "-service-token") }} }
              {{- if eq $service "gateway" }}
              - secret: { name: {{ $.Values.secrets.tokens | default (print $name "-tokens") }} }
              {{- end }}
{{- end }}
