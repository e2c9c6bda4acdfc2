# A database of one pod, with its data on its node's disk. It prefers a worker.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: b7lab-database
spec:
  selector:
    matchLabels: {app: b7lab-database}
  template:
    metadata:
      labels: {app: b7lab-database}
    spec:
      terminationGracePeriodSeconds: 1
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]
      containers:
        - name: etcd
          command: [etcd, --data-dir=/data, "--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://b7lab-database:2379"]
          volumeMounts: [{name: data, mountPath: /data}]
      volumes:
        - name: data
          hostPath: {path: /var/lib/b7lab-database, type: DirectoryOrCreate}
