image: nginx:1.27
port: 80
replicas: 2
# Left empty, the chart makes one up, and then keeps it.
password: ""
migration:
  image: busybox:1
  script: echo migrating
