# The cluster of cluster-template.yaml, with kube-vip holding the address of its control plane.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  clusterNetwork:
    pods:
      cidrBlocks: ["${POD_CIDR:=10.244.0.0/16}"]
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_HOST}"
    port: 6443
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: "${CLUSTER_NAME}"
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: Beskar7Cluster
    name: "${CLUSTER_NAME}"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Beskar7Cluster
metadata:
  name: "${CLUSTER_NAME}"
spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: "${CLUSTER_NAME}"
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: "${KUBERNETES_VERSION}"
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: Beskar7MachineTemplate
        name: "${CLUSTER_NAME}-control-plane"
  kubeadmConfigSpec:
    clusterConfiguration:
      encryptionAlgorithm: "${KEY_ALGORITHM:=RSA-2048}"
    files:
      - path: /etc/kube-vip/pod.yaml
        content: |
          apiVersion: v1
          kind: Pod
          metadata:
            name: kube-vip
            namespace: kube-system
          spec:
            hostNetwork: true
            priorityClassName: system-node-critical
            containers:
              - name: kube-vip
                image: "${BESKAR7_KUBE_VIP_IMAGE}"
                imagePullPolicy: IfNotPresent
                args: [manager]
                env:
                  - {name: address, value: "${CONTROL_PLANE_ENDPOINT_HOST}"}
                  - {name: port, value: "6443"}
                  - {name: vip_interface, value: "@INTERFACE@"}
                  - {name: vip_subnet, value: "32"}
                  - {name: vip_arp, value: "true"}
                  - {name: cp_enable, value: "true"}
                  - {name: cp_namespace, value: kube-system}
                  - {name: vip_leaderelection, value: "true"}
                  - {name: vip_leasename, value: plndr-cp-lock}
                  - {name: vip_leaseduration, value: "15"}
                  - {name: vip_renewdeadline, value: "10"}
                  - {name: vip_retryperiod, value: "2"}
                  - name: vip_nodename
                    valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
                securityContext:
                  capabilities: {add: [NET_ADMIN, NET_RAW], drop: [ALL]}
                volumeMounts:
                  - {name: kubeconfig, mountPath: /etc/kubernetes/admin.conf, readOnly: true}
                  - {name: hosts, mountPath: /etc/hosts, readOnly: true}
            volumes:
              - name: kubeconfig
                hostPath: {path: "/etc/kubernetes/@KUBECONFIG@", type: File}
              - name: hosts
                hostPath: {path: /etc/kube-vip/hosts, type: File}
      # kube-vip reaches its own node's API server by this name. Some kubelets
      # apply no hostAliases to a static pod until their Node has an address.
      - path: /etc/kube-vip/hosts
        content: |
          127.0.0.1 localhost kubernetes
      - path: /usr/local/sbin/start-kube-vip
        permissions: "0755"
        content: |
          #!/bin/sh
          # Has kube-vip hold the IPv4 address $1, on the interface that leads to it.
          set -eu
          if ! route=$(ip -4 -o route get "$1"); then
            echo "kube-vip cannot hold $1, so kubeadm is not run. Use a free IPv4 address on the nodes' network." >&2
            exit 1
          fi
          interface=$(echo "$route" | sed 's/.* dev //; s/ .*//')
          # kubeadm init gives admin.conf its rights through the address, so kube-vip cannot
          # wait for them. A node that joins has the rights already, and no super-admin.conf.
          kubeconfig=admin.conf
          if [ -e /run/kubeadm/kubeadm.yaml ]; then
            kubeconfig=super-admin.conf
          fi
          mkdir -p /etc/kubernetes/manifests
          sed "s/@INTERFACE@/$interface/; s/@KUBECONFIG@/$kubeconfig/" /etc/kube-vip/pod.yaml >/etc/kubernetes/manifests/kube-vip.yaml
    preKubeadmCommands:
      # An OS image can tune the control plane with kubeadm patches in this directory.
      - mkdir -p /etc/kubernetes/patches
      # cloud-init would go on to kubeadm, which would wait for the address in vain.
      - "/usr/local/sbin/start-kube-vip '${CONTROL_PLANE_ENDPOINT_HOST}' || exit 1"
    postKubeadmCommands:
      # The rights of super-admin.conf cannot be revoked, so kube-vip does not keep it.
      - sed -i s/super-admin.conf/admin.conf/ /etc/kubernetes/manifests/kube-vip.yaml
    initConfiguration:
      # A server gets longer than kubeadm's 4 minutes and 1 minute, since a retry means a new deploy.
      timeouts: {controlPlaneComponentHealthCheckSeconds: 900, kubernetesAPICallSeconds: 300}
      patches: {directory: /etc/kubernetes/patches}
      nodeRegistration:
        kubeletExtraArgs:
          - {name: provider-id, value: "{{ ds.meta_data.provider_id }}"}
    joinConfiguration:
      timeouts: {controlPlaneComponentHealthCheckSeconds: 900, kubernetesAPICallSeconds: 300}
      patches: {directory: /etc/kubernetes/patches}
      nodeRegistration:
        kubeletExtraArgs:
          - {name: provider-id, value: "{{ ds.meta_data.provider_id }}"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Beskar7MachineTemplate
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  template:
    spec:
      inspectionImageURL: "${BESKAR7_INSPECTION_IMAGE_URL}"
      targetImageURL: "${BESKAR7_TARGET_IMAGE_URL}"
      targetImageDigest: "${BESKAR7_TARGET_IMAGE_DIGEST}"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: "${CLUSTER_NAME}-workers"
spec:
  clusterName: "${CLUSTER_NAME}"
  replicas: ${WORKER_MACHINE_COUNT}
  selector: {}
  template:
    spec:
      clusterName: "${CLUSTER_NAME}"
      version: "${KUBERNETES_VERSION}"
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: "${CLUSTER_NAME}-workers"
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: Beskar7MachineTemplate
        name: "${CLUSTER_NAME}-workers"
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: "${CLUSTER_NAME}-workers"
spec:
  template:
    spec:
      joinConfiguration:
        timeouts: {controlPlaneComponentHealthCheckSeconds: 900, kubernetesAPICallSeconds: 300}
        nodeRegistration:
          kubeletExtraArgs:
            - {name: provider-id, value: "{{ ds.meta_data.provider_id }}"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Beskar7MachineTemplate
metadata:
  name: "${CLUSTER_NAME}-workers"
spec:
  template:
    spec:
      inspectionImageURL: "${BESKAR7_INSPECTION_IMAGE_URL}"
      targetImageURL: "${BESKAR7_TARGET_IMAGE_URL}"
      targetImageDigest: "${BESKAR7_TARGET_IMAGE_DIGEST}"
