apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: capb7-system
labels:
  # clusterctl finds a provider's objects by this label.
  - pairs:
      cluster.x-k8s.io/provider: infrastructure-beskar7
    includeTemplates: true
resources:
  - ../crd
  - ../rbac
  - ../manager
