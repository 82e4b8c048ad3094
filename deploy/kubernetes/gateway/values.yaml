# After a change to the chart, in this folder:
#   helm template ../chart --namespace keymoat --values values.yaml > gateway.yaml
policyConfigMap: keymoat-policy
identitySecret: keymoat-identity
tls: {secret: keymoat-tls}
fixedPlaceholders: false # running sandboxes have those of the identity
