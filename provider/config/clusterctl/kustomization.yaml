apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../default
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --bootstrap-url-base=${BESKAR7_BOOTSTRAP_URL_BASE:=https://capb7-controller-manager.capb7-system.svc:8082}
