{{- if .Values.networkPolicy.enabled }}
{{- $calls := include "clipmatch.calls" . | fromYaml }}
{{- range $service, $_ := .Values.services }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "clipmatch.name" $ }}-{{ $service }}
spec:
  podSelector:
    matchLabels: {{ include "clipmatch.labels" (list $ $service) }}
  # Only the index may reach out, to the store. The decoder, which reads callers' files, may reach nothing.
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
    {{- range $caller, $callees := $calls }}
    {{- if has $service $callees }}
    - ports: [{ port: 50051 }]
      from: [{ podSelector: { matchLabels: {{ include "clipmatch.labels" (list $ $caller) }} } }]
    {{- end }}
    {{- end }}
  {{- with get $calls $service }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- range . }}
    - ports: [{ port: 50051 }]
      to: [{ podSelector: { matchLabels: {{ include "clipmatch.labels" (list $ .) }} } }]
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
