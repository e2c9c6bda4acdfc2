apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../default
patches:
  # The kubelet fills in POD_NAMESPACE, so the default suits any target namespace.
  # clusterctl takes an empty default for none; YAML drops the space that stands for it.
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --bootstrap-url-base=${BESKAR7_BOOTSTRAP_URL_BASE:=https://capb7-controller-manager.$(POD_NAMESPACE).svc:8082}
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --netboot-bind-address=${BESKAR7_NETBOOT_BIND_ADDRESS:= }
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --netboot-allowed-cidrs=${BESKAR7_NETBOOT_ALLOWED_CIDRS:= }
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --inspector-image-url=${BESKAR7_INSPECTOR_IMAGE_URL:= }
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --inspection-timeout=${BESKAR7_INSPECTION_TIMEOUT:=10m}
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --deployment-timeout=${BESKAR7_DEPLOYMENT_TIMEOUT:=20m}
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --cleaning-timeout=${BESKAR7_CLEANING_TIMEOUT:=20m}
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --enable-node-provider-id=${BESKAR7_ENABLE_NODE_PROVIDER_ID:=false}
