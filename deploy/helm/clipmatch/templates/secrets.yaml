{{- $name := include "clipmatch.name" . }}
{{- $made := dict }}

{{- if not .Values.secrets.tls }}
{{- $hosts := concat (list "localhost") .Values.extraNames }}
{{- range $suffix := list "" "-gateway" "-segmentation" "-features" "-index" "-matching" }}
{{- $host := print $name $suffix }}
{{- $hosts = concat $hosts (list $host (print $host "." $.Release.Namespace) (print $host "." $.Release.Namespace ".svc") (print $host "." (include "clipmatch.domain" $))) }}
{{- end }}
{{- $authority := genCA "clipmatch authority" 3650 }}
{{- $certificate := genSignedCert "clipmatch" (list "127.0.0.1") $hosts 3650 $authority }}
{{- $_ := set $made "tls" (dict "ca.crt" $authority.Cert "tls.crt" $certificate.Cert "tls.key" $certificate.Key) }}
{{- end }}

{{- if not .Values.secrets.tokens }}
{{- $token := randAlphaNum 48 }}
{{- $table := printf "[admin]\ntoken = %q\naccess = \"write\"\ncollections = [\"*\"]\n" $token }}
{{- $_ := set $made "tokens" (dict "admin-token" $token "tokens.toml" $table) }}
{{- end }}

{{- if not .Values.secrets.serviceToken }}
{{- $_ := set $made "service-token" (dict "service-token" (randAlphaNum 48)) }}
{{- end }}

{{- range $suffix, $files := $made }}
{{- $kept := lookup "v1" "Secret" $.Release.Namespace (print $name "-" $suffix) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-{{ $suffix }}
data:
  {{- range $file, $content := $files }}
  {{ $file }}: {{ dig "data" $file (b64enc $content) $kept }}
  {{- end }}
{{- end }}
