{{- /* The gateway's certificate is made here, since agents need its CA. */}}
{{- $names := .Values.tls.names | default (list (printf "gateway.%s.svc" .Release.Namespace)) }}
{{- $secret := lookup "v1" "Secret" .Release.Namespace (.Values.tls.secret | default "keymoat-tls") }}
{{- $tls := $secret.data | default dict }}

{{- if not .Values.tls.secret }}
  {{- /* New names get a new certificate from the same CA, which running agents still trust. */}}
  {{- if ne (get $tls "names" | b64dec) (join " " $names) }}
    {{- $ca := genCAWithKey "keymoat gateway's TLS" 3650 (genPrivateKey "ecdsa") }}
    {{- if hasKey $tls "ca.key" }}
      {{- $ca = buildCustomCert (get $tls "ca.crt") (get $tls "ca.key") }}
    {{- end }}
    {{- $leaf := genSignedCertWithKey (first $names) nil $names 3650 $ca (genPrivateKey "ecdsa") }}
    {{- $tls = dict "names" (join " " $names | b64enc) "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: keymoat-tls
  namespace: {{ .Release.Namespace | quote }}
  annotations: {helm.sh/resource-policy: keep}
type: kubernetes.io/tls
data: {{ toJson $tls }}
{{- end }}

{{- with include "keymoat.namespaces" . }}
{{- $address := include "keymoat.clusterIP" $ }}
{{- $ca := $.Values.tls.ca | default (get $tls "ca.crt" | b64dec) | required "set tls.ca to the CA that signed the gateway's certificate: its Secret has no ca.crt" }}
{{- range splitList " " . }}
---
# What the sidecar of `keymoat inject` mounts.
apiVersion: v1
kind: ConfigMap
metadata:
  name: keymoat-gateway
  namespace: {{ quote . }}
data:
  url: https://{{ first $names }}:3128
  hosts: {{ printf "%s %s\n" $address (first $names) | toJson }}
  ca.pem: {{ toJson $ca }}
---
# No pod here reaches anything but the gateway, not even DNS, which would carry data out. It stays
# when the release goes, since the pods do.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: keymoat-fence
  namespace: {{ quote . }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}
          podSelector:
            matchLabels: {app: keymoat-gateway}
      ports:
        - {protocol: TCP, port: 3128}
{{- end }}
{{- end }}
