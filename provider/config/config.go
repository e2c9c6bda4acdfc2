// Package config holds the provider's kustomize manifests, and renders them.
package config

import "embed"

//go:generate go tool controller-gen crd paths=../../api/v1beta2 output:crd:dir=crd/bases
//go:generate go tool controller-gen rbac:roleName=capb7-manager paths=../internal/... output:rbac:dir=rbac

// DefaultVersion is the provider's version in a lab, and a release's unless the user names
// another. They match so that clusterctl can use that release's templates in a lab.
const DefaultVersion = "v0.1.0"

// FS holds the manifests. The directory "default" is the kustomization to apply, and
// "clusterctl" is the same with clusterctl's variables in it. "templates" has what
// clusterctl generate cluster reads.
//
//go:embed clusterctl crd default manager rbac templates
var FS embed.FS
