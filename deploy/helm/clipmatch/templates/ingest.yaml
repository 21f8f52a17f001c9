{{- /* The spec of one ingest's Job. Takes (list $ $settings). */}}
{{- define "clipmatch.ingestJob" -}}
{{- $ := first . }}
{{- $settings := last . }}
{{- $labels := include "clipmatch.labels" (list $ "ingest") -}}
completionMode: Indexed
completions: {{ $settings.shards }}
parallelism: {{ $settings.parallelism | default $settings.shards }}
# Each share is retried by itself, and goes on where it stopped. One that fails for good does not stop the others.
backoffLimitPerIndex: {{ $settings.retries }}
podFailurePolicy:
  rules:
    - { action: Ignore, onPodConditions: [{ type: DisruptionTarget, status: "True" }] }  # an eviction costs no retry
    - { action: FailJob, onExitCodes: { operator: In, values: [2] } }  # the arguments are wrong
template:
  metadata:
    labels: {{ $labels }}
  spec:
    restartPolicy: Never
    serviceAccountName: {{ include "clipmatch.name" $ }}-index
    {{- include "clipmatch.pod" $ | nindent 4 }}
    containers:
      - name: add
        image: {{ include "clipmatch.image" $ }}
        args:
          - add
          - --shard=$(SHARD)/{{ $settings.shards }}
          - --json
          {{- $own := list (print "--library=" $.Values.library) (print "--collection=" $settings.collection) }}
          {{- range concat $own $settings.args (list $settings.source) }}
          {{- /* Kubernetes would take $(NAME) in a key for a variable. */}}
          - {{ toString . | replace "$" "$$" | quote }}
          {{- end }}
        env:
          - name: SHARD
            valueFrom: { fieldRef: { fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']" } }
          {{- include "clipmatch.cores" $settings | nindent 10 }}
        {{- include "clipmatch.storeAccess" $ | indent 8 }}
        resources: {{ toJson $settings.resources }}
        securityContext: {{ include "clipmatch.containerSecurity" $ }}
        volumeMounts: [{ name: scratch, mountPath: /tmp }]
    volumes: [{ name: scratch, emptyDir: { sizeLimit: {{ $settings.scratch }} } }]
{{- end }}

{{- range $key, $given := .Values.ingest.sources }}
{{- $settings := mergeOverwrite (deepCopy $.Values.ingest.defaults) (deepCopy $given) }}
{{- if not (hasPrefix "s3://" ($settings.source | default "")) }}
{{- fail (printf "Set ingest.sources.%s.source to a bucket, such as s3://bucket/prefix" $key) }}
{{- end }}
{{- if lt (int $settings.shards) 1 }}
{{- fail (printf "ingest.sources.%s needs 1 or more shards" $key) }}
{{- end }}
{{- $spec := include "clipmatch.ingestJob" (list $ $settings) }}
{{- $name := printf "%s-add-%s" (include "clipmatch.name" $) $key }}
---
apiVersion: batch/v1
{{- if $settings.schedule }}
kind: CronJob
metadata:
  name: {{ $name }}
spec:
  schedule: {{ quote $settings.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec: {{- $spec | nindent 6 }}
{{- else }}
kind: Job
metadata:
  # A Job cannot be changed, so other settings make another Job.
  name: {{ $name }}-{{ sha256sum $spec | trunc 6 }}
spec: {{- $spec | nindent 2 }}
{{- end }}
{{- end }}

{{- if and .Values.ingest.sources .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "clipmatch.name" . }}-ingest
spec:
  podSelector:
    matchLabels: {{ include "clipmatch.labels" (list . "ingest") }}
  policyTypes: [Ingress]  # nothing may call these pods
{{- end }}
