{{/* The agents' namespaces, each once, with spaces between. */}}
{{- define "keymoat.namespaces" -}}
  {{- $all := list -}}
  {{- range .Values.tenants -}}
    {{- $all = concat $all (.namespaces | default list) -}}
  {{- end -}}
  {{- if has .Release.Namespace $all -}}
    {{- fail "a pod in the gateway's namespace could mount its Secrets; give agents another" -}}
  {{- end -}}
  {{- $all | uniq | join " " -}}
{{- end -}}

{{/* Empty if the only policy is a named one in policyConfigMap. */}}
{{- define "keymoat.hasTenants" -}}
  {{- if or .Values.tenants .Values.tenantsConfigMap (not .Values.policyConfigMap) }}yes{{ end -}}
{{- end -}}

{{/* A policy's text, as a YAML string. */}}
{{- define "keymoat.policy" -}}
  {{- if kindIs "string" . }}{{ toJson . }}{{ else }}{{ toYaml . | toJson }}{{ end -}}
{{- end -}}

{{/*
The Service's address. Before it exists, that is a free one from the start of the cluster's range,
which Kubernetes keeps for those who choose their own. The API server has the first, and DNS by
custom the tenth.
*/}}
{{- define "keymoat.clusterIP" -}}
  {{- $own := lookup "v1" "Service" .Release.Namespace "gateway" -}}
  {{- $address := .Values.service.clusterIP | default (dig "spec" "clusterIP" "" $own) -}}
  {{- $first := lookup "v1" "Service" "default" "kubernetes" | dig "spec" "clusterIP" "" -}}
  {{- if and (not $address) (regexMatch "[.:]1$" $first) -}}
    {{- $taken := list -}}
    {{- range (lookup "v1" "Service" "" "").items -}}
      {{- $taken = append $taken .spec.clusterIP -}}
    {{- end -}}
    {{- range list 15 14 13 12 11 9 8 7 6 5 -}}
      {{- $each := print (trimSuffix "1" $first) . -}}
      {{- if not (or $address (has $each $taken)) }}{{ $address = $each }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- required "set service.clusterIP to a free address in the cluster's range for Services: agents have no DNS, and the chart cannot ask the cluster or finds none" $address -}}
{{- end -}}
