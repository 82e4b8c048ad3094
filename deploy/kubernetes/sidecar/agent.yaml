apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        seccompProfile: {type: RuntimeDefault}

      # As from `keymoat inject --pod`. No other container starts until its startup probe passes.
      initContainers:
        - name: keymoat
          image: keymoat
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          args:
            - serve
            - --pod
            - --fixed-placeholders
            - --export=/run/keymoat
            - --admin=/var/lib/keymoat/admin.sock
            - --audit=-
            - --policy=/etc/keymoat/policy/policy.yaml
          envFrom: # for presets, which read variables
            - secretRef: {name: keymoat-secrets}
          startupProbe:
            exec:
              command: [keymoat, probe, /var/lib/keymoat/admin.sock, /readyz]
            periodSeconds: 1
            timeoutSeconds: 6
            failureThreshold: 60
          livenessProbe:
            exec:
              command: [keymoat, probe, /var/lib/keymoat/admin.sock, /healthz]
            timeoutSeconds: 6
          securityContext:
            runAsUser: 0 # Kubernetes gives capabilities to no other user
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN, NET_RAW, NET_BIND_SERVICE]
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: keymoat-secrets, mountPath: /etc/keymoat/secrets, readOnly: true}
            - {name: keymoat-policy, mountPath: /etc/keymoat/policy, readOnly: true}
            - {name: keymoat-state, mountPath: /var/lib/keymoat}
            - {name: keymoat-export, mountPath: /run/keymoat}

      containers:
        - name: agent
          image: buildpack-deps:bookworm-curl # yours, unchanged
          command: [sh, -c, "trap exit TERM; sleep infinity & wait"]
          envFrom:
            - configMapRef: {name: agent-env}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: keymoat-export, mountPath: /run/keymoat, readOnly: true}

      volumes:
        - name: keymoat-policy
          configMap: {name: keymoat-policy}
        - name: keymoat-secrets
          secret: {secretName: keymoat-secrets, defaultMode: 0400}
        - name: keymoat-state # the CA, which so outlives a restart of the container
          emptyDir: {medium: Memory}
        - name: keymoat-export
          emptyDir: {}
