# The cluster of cluster-template.yaml, as a class.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: beskar7
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: Beskar7ClusterTemplate
      name: beskar7
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: beskar7
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: Beskar7MachineTemplate
        name: beskar7
  workers:
    machineDeployments:
      - class: worker
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: beskar7
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: Beskar7MachineTemplate
            name: beskar7
  variables:
    - name: inspectionImageURL
      required: true
      schema:
        openAPIV3Schema: {type: string, description: The directory with the inspector's vmlinuz and initrd.img.}
    - name: targetImageURL
      required: true
      schema:
        openAPIV3Schema: {type: string, description: The OS image.}
    - name: targetImageDigest
      required: true
      schema:
        openAPIV3Schema: {type: string, description: The SHA-256 of the OS image as it is served.}
    - name: endpointHost
      required: true
      schema:
        openAPIV3Schema: {type: string, pattern: "^[-.:0-9A-Za-z]+$", description: The host of the Cluster's controlPlaneEndpoint.}
    - name: keepalived
      required: false
      schema:
        openAPIV3Schema: {type: boolean, default: false, description: Whether keepalived holds that address.}
    - name: keyAlgorithm
      required: false
      schema:
        openAPIV3Schema: {type: string, default: RSA-2048, description: The encryptionAlgorithm of kubeadm.}
  patches:
    - name: keyAlgorithm
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - op: replace
              path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/encryptionAlgorithm
              valueFrom: {variable: keyAlgorithm}
    - name: images
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: Beskar7MachineTemplate
            matchResources:
              controlPlane: true
              machineDeploymentClass: {names: [worker]}
          jsonPatches:
            - op: replace
              path: /spec/template/spec/inspectionImageURL
              valueFrom: {variable: inspectionImageURL}
            - op: replace
              path: /spec/template/spec/targetImageURL
              valueFrom: {variable: targetImageURL}
            - op: replace
              path: /spec/template/spec/targetImageDigest
              valueFrom: {variable: targetImageDigest}
    - name: keepalived
      enabledIf: "{{ .keepalived }}"
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/preKubeadmCommands/-
              valueFrom: {template: "/usr/local/sbin/share-address {{ .endpointHost }} || exit 1"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Beskar7ClusterTemplate
metadata:
  name: beskar7
spec:
  template:
    spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: beskar7
spec:
  template:
    spec:
      kubeadmConfigSpec:
        clusterConfiguration:
          encryptionAlgorithm: RSA-2048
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
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: beskar7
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
  name: beskar7
spec:
  template:
    spec:
      # Each cluster's variables replace these.
      inspectionImageURL: http://images.invalid/inspector
      targetImageURL: http://images.invalid/os.raw
      targetImageDigest: sha256:0000000000000000000000000000000000000000000000000000000000000000
