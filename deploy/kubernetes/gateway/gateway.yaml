---
# Source: keymoat/templates/gateway.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
  namespace: "keymoat"
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: keymoat-gateway}

---
# Source: keymoat/templates/gateway.yaml
apiVersion: v1
kind: Service
metadata:
  name: gateway
  namespace: "keymoat"
spec:
  type: ClusterIP
  selector: {app: keymoat-gateway}
  ports:
    - {name: proxy, port: 3128, targetPort: proxy}
---
# Source: keymoat/templates/gateway.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  namespace: "keymoat"
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: keymoat-gateway}
  template:
    metadata:
      labels: {app: keymoat-gateway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 615 # the sleep below, the drain and the log's seal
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
          image: "keymoat"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=:3128
            - --tokens
            - --tls-cert=/etc/keymoat/tls/tls.crt
            - --tls-key=/etc/keymoat/tls/tls.key
            - --identity=/etc/keymoat/identity
            - --policy=/etc/keymoat/policy/policy.yaml
            - --drain=600s
            - --label=pod=$(POD)
            - --admin=:9464
            - --audit=-
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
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
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 250m
              memory: 128Mi
          volumeMounts:
            - {name: policy, mountPath: /etc/keymoat/policy, readOnly: true}
            - {name: secrets, mountPath: /etc/keymoat/secrets, readOnly: true}
            - {name: identity, mountPath: /etc/keymoat/identity, readOnly: true}
            - {name: tls, mountPath: /etc/keymoat/tls, readOnly: true}
            - {name: state, mountPath: /var/lib/keymoat}
      volumes:
        - name: policy
          configMap: {name: "keymoat-policy"}
        - name: secrets
          secret: {secretName: keymoat-secrets, defaultMode: 0440, optional: true}
        - name: identity
          secret: {secretName: "keymoat-identity", defaultMode: 0440}
        - name: tls
          secret: {secretName: "keymoat-tls", defaultMode: 0440}
        - name: state # this replica's key for its log
          emptyDir: {medium: Memory}
