{{- /* Made once, and kept when the release goes: running agents trust its CA. */}}
{{- if not .Values.identitySecret }}
apiVersion: v1
kind: Secret
metadata:
  name: keymoat-identity
  namespace: {{ .Release.Namespace | quote }}
  annotations: {helm.sh/resource-policy: keep}
{{- with (lookup "v1" "Secret" .Release.Namespace "keymoat-identity").data }}
data: {{ toJson . }}
{{- else }}
{{- $ca := genCAWithKey "keymoat gateway" 3650 (genPrivateKey "ecdsa") }}
data:
  ca.key: {{ print $ca.Key $ca.Cert | b64enc }}
  ca.pem: {{ b64enc $ca.Cert }}
  placeholder.key: {{ randBytes 32 | sha256sum | b64enc }}
  token.key: {{ randBytes 32 | sha256sum | b64enc }}
{{- end }}
{{- end }}
