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

{{- define "clipmatch.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end -}}

{{/*
The settings of each deployment, by its name, as YAML. `service` is what it runs.
A collection belongs to the first group that it fits, so an index leaves out those of the groups before it.
*/}}
{{- define "clipmatch.workloads" -}}
{{- $workloads := dict }}
{{- range $service, $settings := .Values.services }}
{{- $_ := set $workloads $service (merge (dict "service" $service) (deepCopy $settings)) }}
{{- end }}
{{- with .Values.describer }}
{{- if .enabled }}
{{- $image := printf "%s:%s" $.Values.image.repository (.imageTag | default (print $.Chart.AppVersion "-describe")) }}
{{- $_ := set $workloads "describer" (merge (dict "service" "features" "image" $image) (deepCopy .)) }}
{{- end }}
{{- end }}
{{- $taken := list }}
{{- range .Values.indexGroups }}
{{- $key := print "index-" (required "Each of indexGroups needs a name" .name) }}
{{- if or (hasKey $workloads $key) (not (kindIs "slice" .collections)) (not .collections) }}
{{- fail (printf "The index group %s needs a name of its own, and a list of collections" (toString .name)) }}
{{- end }}
{{- $own := dict "service" "index" "except" $taken }}
{{- $_ := set $workloads $key (mergeOverwrite (deepCopy $.Values.services.index) (deepCopy .) $own) }}
{{- $taken = concat $taken .collections }}
{{- end }}
{{- $_ := set $workloads.index "except" $taken }}
{{- toYaml $workloads }}
{{- end -}}

{{/* The last items of a container's `env`, and its `envFrom`, for a container that reaches the store. */}}
{{- define "clipmatch.storeAccess" -}}
{{- with .Values.s3 }}
  - { name: AWS_REGION, value: {{ quote .region }} }
  {{- if .endpoint }}
  - { name: AWS_ENDPOINT_URL, value: {{ quote .endpoint }} }
  {{- end }}
  {{- if .credentialsSecret }}
  - { name: AWS_EC2_METADATA_DISABLED, value: "true" }
envFrom:
  - secretRef: { name: {{ quote .credentialsSecret }} }
  {{- end }}
{{- end }}
{{- end -}}

{{/* What every pod has, under the restricted profile. */}}
{{- define "clipmatch.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
{{- end -}}

{{- define "clipmatch.containerSecurity" -}}
{ allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
{{- end -}}

{{/* An item of `env`. A request alone is no quota, so the process could not find it out, and would use all of the node's. */}}
{{- define "clipmatch.cores" -}}
{{- if and (dig "resources" "requests" "cpu" "" .) (not (dig "resources" "limits" "cpu" "" .)) -}}
- { name: CLIPMATCH_CORES, valueFrom: { resourceFieldRef: { resource: requests.cpu } } }
{{- end }}
{{- end -}}
