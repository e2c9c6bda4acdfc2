# A kubeadm cluster. cloud-init gives each Node its provider ID, from the cidata partition.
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
      - path: /usr/local/sbin/share-address
        permissions: "0755"
        content: |
          #!/bin/sh
          # Has keepalived give the IPv4 address $1 to one of the nodes whose API server is ready.
          # While none is, any node holds it: one that is alone never gives it up.
          set -eu
          for program in keepalived curl; do
            command -v "$program" >/dev/null && continue
            echo "The OS image has no $program to hold $1, so kubeadm is not run." \
              "Add it to the image, or use the flavor kube-vip or a load balancer." >&2
            exit 1
          done
          cat >/etc/keepalived/keepalived.conf <<EOF
          global_defs {
            enable_script_security
            script_user root
          }
          vrrp_script api {
            script "$(command -v curl) --silent --fail --insecure --noproxy 127.0.0.1 https://127.0.0.1:6443/readyz"
            interval 2
            fall 2
            weight 50
            init_fail
          }
          vrrp_instance endpoint {
            interface $(ip -o route get "$1" | sed 's/.* dev //; s/ .*//')
            virtual_router_id $(($(echo "$1" | cut -d. -f4) % 255 + 1))
            virtual_ipaddress {
              $1
            }
            track_script {
              api
            }
          }
          EOF
          systemctl enable --now --no-reload keepalived
    preKubeadmCommands:
      # An OS image can tune the control plane with kubeadm patches in this directory.
      - mkdir -p /etc/kubernetes/patches
      # cloud-init would go on to kubeadm, which would wait for the address in vain.
      - "if [ '${BESKAR7_KEEPALIVED:=false}' = true ]; then /usr/local/sbin/share-address ${CONTROL_PLANE_ENDPOINT_HOST} || exit 1; fi"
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
