# Upgrades the StatefulSet "cache". The operator does the work: see docs/operator.md.
apiVersion: rollwright.dev/v1alpha1
kind: Upgrade
metadata:
  name: cache
spec:
  driver: redis
  images:
    - image: redis:8.6.2
  # Stops short of the switch. Set Switched to make it, and then Committed or RolledBack.
  state: Prepared
