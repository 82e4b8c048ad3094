apiVersion: v1
kind: Namespace
metadata:
  name: keymoat
  labels:
    pod-security.kubernetes.io/enforce: restricted
