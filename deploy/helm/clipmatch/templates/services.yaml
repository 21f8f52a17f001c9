{{- $name := include "clipmatch.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  type: {{ .Values.gatewayServiceType }}
  selector: {{ include "clipmatch.labels" (list . "gateway") }}
  ports: [{ name: grpc, port: 50051 }]
{{- range $service, $_ := include "clipmatch.workloads" . | fromYaml }}
---
# Headless: the name lists every ready pod, and callers spread their calls over them.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-{{ $service }}
spec:
  clusterIP: None
  selector: {{ include "clipmatch.labels" (list $ $service) }}
  ports: [{ name: grpc, port: 50051 }, { name: metrics, port: 9464 }]
{{- end }}
