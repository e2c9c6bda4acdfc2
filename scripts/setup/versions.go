package main

import _ "embed"

// The pinned versions. Cluster API and kind are pinned in go.mod, and etcd in etcd.mod.
const (
	kubernetesVersion = "1.34.3"
	// previousVersion is what an upgrade is rehearsed from.
	previousVersion     = "1.33.4"
	tiltVersion         = "0.36.3"
	delveVersion        = "1.27.2"
	golangciLintVersion = "2.12.2"
	actionlintVersion   = "1.7.12"
)

//go:embed requirements.txt
var sushyRequirements string
