# A scheduler that starts pods as its work needs them. Put your image's name in both places.
apiVersion: v1
kind: ConfigMap
metadata: {name: roost}
data:
  pools.toml: |
    cluster_file = "/state/cluster.json"
    state = "/state/journal"
    listen = "0.0.0.0:8786"
    contact_address = "roost:8786"

    [pool.main]
    kind = "kubernetes"
    image = "localhost/roost"
    cores = 2
    memory = "4GiB"
    maximum = 10
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: roost}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: roost}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, list, delete]}
  - {apiGroups: [""], resources: [pods, pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: roost}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: roost}
subjects: [{kind: ServiceAccount, name: roost}]
---
apiVersion: v1
kind: Service
metadata: {name: roost}
spec:
  selector: {app.kubernetes.io/name: roost-scheduler}
  ports: [{port: 8786}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: roost}
spec:
  serviceName: roost
  selector:
    matchLabels: {app.kubernetes.io/name: roost-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: roost-scheduler}
    spec:
      serviceAccountName: roost
      # With the default policy each restart would open the key's file to the group, and Roost
      # would then make a new key.
      securityContext: {runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: scheduler
          image: localhost/roost
          command: [roost, up, /etc/roost/pools.toml]
          env: [{name: ROOST_CLUSTER, value: /state/cluster.json}]
          resources: {requests: {cpu: 500m, memory: 1Gi}}
          volumeMounts:
            - {name: config, mountPath: /etc/roost}
            - {name: state, mountPath: /state}
      volumes: [{name: config, configMap: {name: roost}}]
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
