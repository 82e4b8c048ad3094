# A gateway for sandboxes on other machines. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: keymoat

resources:
  - namespace.yaml
  - gateway.yaml # made from ../chart, as values.yaml says

images:
  - name: keymoat
    newName: keymoat # where you pushed it, such as registry.example.com/keymoat

configMapGenerator:
  - name: keymoat-policy
    files: [policy.yaml]
    options:
      disableNameSuffixHash: true # so that a change is reloaded, and restarts no pod
