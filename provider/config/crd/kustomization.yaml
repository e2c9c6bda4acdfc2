apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/infrastructure.cluster.x-k8s.io_beskar7clusters.yaml
  - bases/infrastructure.cluster.x-k8s.io_beskar7clustertemplates.yaml
  - bases/infrastructure.cluster.x-k8s.io_beskar7machines.yaml
  - bases/infrastructure.cluster.x-k8s.io_beskar7machinetemplates.yaml
  - bases/infrastructure.cluster.x-k8s.io_beskar7remediations.yaml
  - bases/infrastructure.cluster.x-k8s.io_beskar7remediationtemplates.yaml
  - bases/infrastructure.cluster.x-k8s.io_physicalhosts.yaml
  - physicalhostpools.yaml
