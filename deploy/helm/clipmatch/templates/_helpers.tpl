{{- define "clipmatch.name" -}}
{{- contains "clipmatch" .Release.Name | ternary .Release.Name (printf "%s-clipmatch" .Release.Name) | trunc 48 | trimSuffix "-" -}}
{{- end -}}

{{- define "clipmatch.domain" -}}
{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{/* The labels of one service's pods, on one line. Takes (list $ "index"). */}}
{{- define "clipmatch.labels" -}}
{{- dict "app.kubernetes.io/name" "clipmatch" "app.kubernetes.io/instance" (first .).Release.Name "app.kubernetes.io/component" (last .) | toJson -}}
{{- end -}}

{{/* Who calls whom, as YAML. */}}
{{- define "clipmatch.calls" -}}
gateway: [segmentation, features, index, matching]
matching: [features, index]
{{- end -}}
