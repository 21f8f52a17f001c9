{{- if .Values.networkPolicy.enabled }}
{{- $calls := include "clipmatch.calls" . | fromYaml }}
{{- if and .Values.peersSecret (not .Values.networkPolicy.peers) }}
{{- fail "With peersSecret, set networkPolicy.peers to where the other archives are, or none could be reached" }}
{{- end }}
{{- $workloads := include "clipmatch.workloads" . | fromYaml }}
{{- range $workload, $settings := $workloads }}
{{- $service := $settings.service }}
{{- $peers := and (eq $service "gateway") $.Values.peersSecret $.Values.networkPolicy.peers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "clipmatch.name" $ }}-{{ $workload }}
spec:
  podSelector:
    matchLabels: {{ include "clipmatch.labels" (list $ $workload) }}
  # Only the index may reach out, to the store, and the gateway to its peers.
  # The decoder, which reads callers' files, may reach nothing.
  policyTypes: [Ingress{{ if ne $service "index" }}, Egress{{ end }}]
  ingress:
    {{- with $.Values.networkPolicy.scrapers }}
    - ports: [{ port: 9464 }]
      from: {{ toJson . }}
    {{- end }}
    {{- if and (eq $service "gateway") $.Values.networkPolicy.callers }}
    - ports: [{ port: 50051 }]
      from: {{ toJson $.Values.networkPolicy.callers }}
    {{- end }}
    {{- with $peers }}
    - ports: [{ port: 50051 }]
      from: {{ toJson . }}
    {{- end }}
    {{- range $caller, $callees := $calls }}
    {{- if has $service $callees }}
    - ports: [{ port: 50051 }]
      from: [{ podSelector: { matchLabels: {{ include "clipmatch.labels" (list $ $caller) }} } }]
    {{- end }}
    {{- end }}
  {{- with $callees := get $calls $service }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- with $peers }}
    - to: {{ toJson . }}
    {{- end }}
    {{- range $callee, $its := $workloads }}
    {{- if has $its.service $callees }}
    - ports: [{ port: 50051 }]
      to: [{ podSelector: { matchLabels: {{ include "clipmatch.labels" (list $ $callee) }} } }]
    {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
