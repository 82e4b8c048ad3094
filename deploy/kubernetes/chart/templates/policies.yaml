{{- if and .Values.policy .Values.policyConfigMap }}
  {{- fail "give policy or policyConfigMap, not both" }}
{{- end }}
{{- range $name, $tenant := .Values.tenants }}
  {{- if and $tenant.policy $.Values.tenantsConfigMap }}
    {{- fail (printf "with tenantsConfigMap, tenants.%s.policy belongs there, as %s.yaml" $name $name) }}
  {{- else if not (or $tenant.policy $.Values.tenantsConfigMap) }}
    {{- fail (printf "tenants.%s needs a policy, as in --set-file tenants.%s.policy=%s.yaml" $name $name $name) }}
  {{- end }}
{{- end }}

{{- if not .Values.policyConfigMap }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: keymoat-policy
  namespace: {{ .Release.Namespace | quote }}
data:
  policy.yaml: {{ include "keymoat.policy" (.Values.policy | default "version: 1") }}
{{- end }}

{{- if and (include "keymoat.hasTenants" .) (not .Values.tenantsConfigMap) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: keymoat-tenants
  namespace: {{ .Release.Namespace | quote }}
data:
  {{- range $name, $tenant := .Values.tenants }}
  {{ $name }}.yaml: {{ include "keymoat.policy" $tenant.policy }}
  {{- end }}
{{- end }}

{{- if include "keymoat.namespaces" . }}
  {{- $keys := .Values.cluster.keys }}
  {{- $common := dict "issuer" .Values.cluster.issuer "audience" "keymoat" "keys" "keys.json" }}
  {{- if not $keys }}
    {{- $_ := mergeOverwrite $common (dict "keys" "https://kubernetes.default.svc/openid/v1/jwks" "ca_file" "ca.crt" "token_file" "token") }}
  {{- else if hasPrefix "https://" $keys }}
    {{- $_ := set $common "keys" $keys }}
  {{- end }}

  {{- $entries := list }}
  {{- $owners := dict }}
  {{- range $name, $tenant := .Values.tenants }}
    {{- $subjects := list }}
    {{- range $namespace := $tenant.namespaces }}
      {{- range $account := $tenant.serviceAccounts | default (list "*") }}
        {{- range $other, $owner := get $owners $namespace | default dict }}
          {{- if and (ne $owner $name) (or (eq $other $account) (has "*" (list $other $account))) }}
            {{- fail (printf "the tenants %s and %s both claim service accounts in %s; give each a namespace of its own" $owner $name $namespace) }}
          {{- end }}
        {{- end }}
        {{- $_ := mergeOverwrite $owners (dict $namespace (dict $account $name)) }}
        {{- $subjects = append $subjects (printf "system:serviceaccount:%s:%s" $namespace $account) }}
      {{- end }}
    {{- end }}
    {{- if $subjects }}
      {{- $entry := dict "match" (dict "sub" $subjects) "policy" $name }}
      {{- $entries = append $entries (merge $entry $common (pick $tenant "client" "session")) }}
    {{- end }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: keymoat-admit
  namespace: {{ .Release.Namespace | quote }}
data:
  admit.yaml: {{ include "keymoat.policy" (dict "admit" $entries) }}
  {{- if eq $common.keys "keys.json" }}
  keys.json: {{ toJson $keys }}
  {{- end }}
{{- end }}
