# Two Infinispan servers with the Services, endpoints and probes that its Helm chart makes.
apiVersion: v1
kind: Secret
metadata:
  name: grid-identities
stringData:
  username: monitor
  password: change-me
  identities-batch: |
    user create developer -p change-me -g admin
    user create monitor -p change-me --users-file metrics-users.properties --groups-file metrics-groups.properties
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: grid-configuration
data:
  infinispan.yml: |
    infinispan:
      cacheContainer:
        name: default
        security:
          authorization: {}
        transport:
          cluster: ${infinispan.cluster.name}
          stack: kubernetes
      server:
        interfaces:
          - name: public
            inetAddress:
              value: ${infinispan.bind.address}
        socketBindings:
          defaultInterface: public
          portOffset: 0
          socketBinding:
            - name: default
              port: 11222
            - name: metrics
              port: 11223
        security:
          securityRealms:
            - name: default
              propertiesRealm:
                groupsAttribute: Roles
                userProperties:
                  path: users.properties
                groupProperties:
                  path: groups.properties
            - name: metrics
              propertiesRealm:
                groupsAttribute: Roles
                userProperties:
                  path: metrics-users.properties
                groupProperties:
                  path: metrics-groups.properties
        endpoints:
          - socketBinding: default
            securityRealm: default
            connectors:
              rest:
                restConnector:
              hotrod:
                hotrodConnector:
          - socketBinding: metrics
            securityRealm: metrics
            connectors:
              rest:
                restConnector:
                  authentication:
                    mechanisms: BASIC
---
apiVersion: v1
kind: Service
metadata:
  name: grid
spec:
  selector: { app: grid }
  ports: [{ name: infinispan, port: 11222 }]
---
apiVersion: v1
kind: Service
metadata:
  name: grid-ping
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: grid }
  ports: [{ name: ping, port: 8888 }]
---
apiVersion: v1
kind: Service
metadata:
  name: grid-metrics
spec:
  clusterIP: None
  selector: { app: grid }
  ports: [{ name: infinispan-met, port: 11223 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: grid
spec:
  replicas: 2
  serviceName: ""
  selector:
    matchLabels: { app: grid }
  template:
    metadata:
      labels: { app: grid }
    spec:
      containers:
        - name: infinispan
          image: infinispan:15.2.6.Final
          args:
            - --cluster-name=grid
            - --server-config=/etc/config/infinispan.yml
            - --bind-address=0.0.0.0
            - -Djgroups.dns.query=grid-ping.$(POD_NAMESPACE).svc.cluster.local
          env:
            - name: IDENTITIES_BATCH
              value: /etc/security/identities-batch
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
          ports:
            - { name: infinispan, containerPort: 11222 }
            - { name: infinispan-met, containerPort: 11223 }
          startupProbe:
            httpGet: { path: rest/v2/container/health/status, port: 11222 }
            periodSeconds: 1
            timeoutSeconds: 80
            failureThreshold: 600
          readinessProbe: &probe
            httpGet: { path: rest/v2/container/health/status, port: 11222 }
            periodSeconds: 1
            timeoutSeconds: 80
            failureThreshold: 8
          livenessProbe: *probe
          volumeMounts:
            - { name: config, mountPath: /etc/config }
            - { name: identities, mountPath: /etc/security }
            - { name: data, mountPath: /opt/infinispan/server/data }
      volumes:
        - name: config
          configMap: { name: grid-configuration }
        - name: identities
          secret: { secretName: grid-identities }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
