{{- $admits := include "keymoat.namespaces" . -}}
{{- $asksAPI := and $admits (not .Values.cluster.keys) -}}
{{- $hasTenants := include "keymoat.hasTenants" . -}}
{{- $drain := int .Values.drainSeconds -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  namespace: {{ .Release.Namespace | quote }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: keymoat-gateway}
  template:
    metadata:
      labels: {app: keymoat-gateway}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- if $asksAPI }}
      serviceAccountName: keymoat-gateway
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $drain 15 }} # the sleep below, the drain and the log's seal
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: keymoat-gateway}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532 # the image's, which may then read the Secrets
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: keymoat
          image: {{ .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - serve
            - --listen=:3128
            - --tokens
            - --tls-cert=/etc/keymoat/tls/tls.crt
            - --tls-key=/etc/keymoat/tls/tls.key
            - --identity=/etc/keymoat/identity
            - --policy=/etc/keymoat/policy/policy.yaml
            {{- if $admits }}
            - --policy=/etc/keymoat/admit/admit.yaml
            {{- end }}
            {{- if $hasTenants }}
            - --policy-dir=/etc/keymoat/tenants
            - --secrets-dir=/etc/keymoat/tenant-secrets
            {{- end }}
            {{- if .Values.fixedPlaceholders }}
            - --fixed-placeholders
            {{- end }}
            - --drain={{ $drain }}s
            - --label=pod=$(POD)
            - --admin=:9464
            - --audit=-
            {{- range .Values.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with .Values.storeSecret }}
            - name: KEYMOAT_STORE
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}
            {{- end }}
          ports:
            - {name: proxy, containerPort: 3128}
            - {name: admin, containerPort: 9464}
          readinessProbe:
            httpGet: {port: admin, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 6
          livenessProbe:
            httpGet: {port: admin, path: /healthz}
            timeoutSeconds: 6
          lifecycle:
            preStop:
              sleep: {seconds: 5} # for the Service to stop sending connections
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: policy, mountPath: /etc/keymoat/policy, readOnly: true}
            - {name: secrets, mountPath: /etc/keymoat/secrets, readOnly: true}
            - {name: identity, mountPath: /etc/keymoat/identity, readOnly: true}
            - {name: tls, mountPath: /etc/keymoat/tls, readOnly: true}
            - {name: state, mountPath: /var/lib/keymoat}
            {{- if $admits }}
            - {name: admit, mountPath: /etc/keymoat/admit, readOnly: true}
            {{- end }}
            {{- if $hasTenants }}
            - {name: tenants, mountPath: /etc/keymoat/tenants, readOnly: true}
            - {name: tenants-secrets, mountPath: /etc/keymoat/tenant-secrets}
            {{- end }}
            {{- range $name, $_ := .Values.tenants }}
            - {name: tenant-{{ $name }}, mountPath: /etc/keymoat/tenant-secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: policy
          configMap: {name: {{ .Values.policyConfigMap | default "keymoat-policy" | quote }}}
        - name: secrets
          secret: {secretName: keymoat-secrets, defaultMode: 0440, optional: true}
        - name: identity
          secret: {secretName: {{ .Values.identitySecret | default "keymoat-identity" | quote }}, defaultMode: 0440}
        - name: tls
          secret: {secretName: {{ .Values.tls.secret | default "keymoat-tls" | quote }}, defaultMode: 0440}
        - name: state # this replica's key for its log
          emptyDir: {medium: Memory}
        {{- if $admits }}
        - name: admit
          projected:
            defaultMode: 0440
            sources:
              - configMap: {name: keymoat-admit}
              {{- if $asksAPI }}
              - configMap: {name: kube-root-ca.crt}
              - serviceAccountToken: {path: token}
              {{- end }}
        {{- end }}
        {{- if $hasTenants }}
        - name: tenants
          configMap: {name: {{ .Values.tenantsConfigMap | default "keymoat-tenants" | quote }}}
        - name: tenants-secrets # so that the folder exists while there is no tenant
          emptyDir: {}
        {{- end }}
        {{- range $name, $_ := .Values.tenants }}
        - name: tenant-{{ $name }}
          secret: {secretName: keymoat-secrets-{{ $name }}, defaultMode: 0440, optional: true}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
  namespace: {{ .Release.Namespace | quote }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if or $admits .Values.service.clusterIP }}
  clusterIP: {{ include "keymoat.clusterIP" . | quote }}
  {{- end }}
  selector: {app: keymoat-gateway}
  ports:
    - {name: proxy, port: 3128, targetPort: proxy}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
  namespace: {{ .Release.Namespace | quote }}
spec:
  maxUnavailable: {{ toJson .Values.maxUnavailable }}
  selector:
    matchLabels: {app: keymoat-gateway}
{{- if $asksAPI }}
---
# It has no role. Any service account may read the cluster's public keys.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: keymoat-gateway
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- if .Values.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gateway
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels: {app: keymoat-gateway}
  podMetricsEndpoints:
    - {port: admin, path: /metrics}
{{- end }}
