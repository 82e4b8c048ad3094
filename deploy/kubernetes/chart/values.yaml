# See docs/kubernetes.md. A namespace holds one release.

image: keymoat # where you pushed it, such as registry.example.com/keymoat:1.0
imagePullPolicy: IfNotPresent
imagePullSecrets: []
replicas: 3

# A tenant's secrets are the keys of the Secret keymoat-secrets-NAME, in the gateway's namespace.
tenants: {}
#  web:
#    policy: {include: [anthropic]} # or its text, by --set-file tenants.web.policy=web.yaml
#    namespaces: [agents]           # these are fenced, and their pods are admitted
#    serviceAccounts: ["*"]
#    client: sub                    # the claim that names a client
#    session: {}                    # a claim for each of the policy's session values

# A ConfigMap of your own with a NAME.yaml for each tenant, in place of each `policy` above.
tenantsConfigMap: ""

# The operator's policy, which applies to all tenants, as a mapping or as text. The keys of the
# Secret keymoat-secrets are files in /etc/keymoat/secrets.
policy:
policyConfigMap: "" # one of your own with a policy.yaml, in place of that

# How service accounts' tokens are checked.
cluster:
  issuer: https://kubernetes.default.svc.cluster.local
  keys: "" # the URL or the text of a JWKS; by default the API server is asked

# A Secret whose key `url` is redis://..., for the budgets and revocations that replicas share.
storeSecret: ""

# The chart makes these two Secrets once, unless you name your own.
identitySecret: ""
tls:
  secret: ""
  names: [] # in the certificate; agents use the first. The default is gateway.NAMESPACE.svc
  ca: ""    # PEM, for agents to verify your own certificate by; the default is the Secret's ca.crt

service:
  type: ClusterIP # for sandboxes outside the cluster: a LoadBalancer that passes TCP through
  clusterIP: ""   # agents have no DNS, so the chart must know it; by default it chooses one
  annotations: {}

drainSeconds: 600 # how long a replica that is being replaced keeps its streams
maxUnavailable: 1 # the disruption budget
fixedPlaceholders: true # those that `keymoat inject` writes
podMonitor: false # for the Prometheus Operator
podAnnotations: {}
extraArgs: []
resources:
  requests: {cpu: 250m, memory: 128Mi}
  limits: {memory: 2Gi}
nodeSelector: {}
tolerations: []
