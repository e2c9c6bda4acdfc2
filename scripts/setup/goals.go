package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
)

// plan returns the packages that the goals need, and their tools in the order
// of installation.
func (s *setup) plan(ctx context.Context, goals []string) (needs []hostdeps.Need, tools []tool, err error) {
	const choices = "choose among test, lint, demo, lab, e2e, bench, tilt, delve, previous and release"
	if len(goals) == 0 {
		return nil, nil, errors.New("no goal given; " + choices)
	}
	modules, err := s.requiredModules(ctx)
	if err != nil {
		return nil, nil, err
	}
	var (
		apiServer  = s.kubernetes("kube-apiserver", kubernetesVersion)
		kubectl    = s.kubernetes("kubectl", kubernetesVersion)
		etcd       = s.goTool("etcd", modules.etcd, "")
		clusterctl = s.goTool("clusterctl", modules.clusterAPI, "cmd/clusterctl")
		demo       = []tool{
			apiServer, kubectl,
			s.kubernetes("kube-controller-manager", kubernetesVersion),
			s.kubernetes("kube-scheduler", kubernetesVersion),
			s.kubernetes("kube-proxy", kubernetesVersion),
			s.kubernetes("kubeadm", kubernetesVersion),
			s.kubernetes("kubelet", kubernetesVersion),
			s.sushy(),
			s.kindBase(modules.kind),
			s.manifests("capi-core.yaml", modules.clusterAPI, "core/config/default"),
			s.manifests("clusterctl.yaml", modules.clusterAPI, "cmd/clusterctl/config/crd"),
			s.goTool("capi-core", modules.clusterAPI, "core"),
			etcd,
		}
		lab = slices.Concat(demo, []tool{
			s.manifests("capi-kubeadm-bootstrap.yaml", modules.clusterAPI, "bootstrap/kubeadm/config/default"),
			s.manifests("capi-kubeadm-control-plane.yaml", modules.clusterAPI, "controlplane/kubeadm/config/default"),
			s.goTool("capi-kubeadm-bootstrap", modules.clusterAPI, "bootstrap/kubeadm"),
			s.goTool("capi-kubeadm-control-plane", modules.clusterAPI, "controlplane/kubeadm"),
			clusterctl,
		})
		linters = []tool{
			s.goInstall("golangci-lint", golangciLintVersion, "github.com/golangci/golangci-lint/v2", "golangci-lint"),
			s.goInstall("actionlint", actionlintVersion, "github.com/rhysd/actionlint", "actionlint"),
		}
		// Never from conda-forge: it must be static, to run in the manager's image.
		delve = s.goInstall("dlv", delveVersion, "github.com/go-delve/delve", "")
	)
	known := map[string]struct {
		needs []hostdeps.Need
		tools []tool
	}{
		"test":     {hostdeps.Test(), []tool{apiServer, kubectl, etcd, clusterctl}},
		"lint":     {hostdeps.Lint(), linters},
		"demo":     {hostdeps.Lab(), demo},
		"lab":      {hostdeps.Lab(), lab},
		"e2e":      {hostdeps.E2E(), nil},
		"bench":    {hostdeps.Bench(), nil},
		"tilt":     {nil, []tool{s.tilt()}},
		"delve":    {nil, []tool{delve}},
		"previous": {nil, s.previousKubernetes()},
		"release":  {hostdeps.Release(), lab},
	}
	for _, name := range goals {
		goal, ok := known[name]
		if !ok {
			return nil, nil, fmt.Errorf("unknown goal %q; %s", name, choices)
		}
		needs = append(needs, goal.needs...)
		for _, t := range goal.tools {
			if !slices.ContainsFunc(tools, func(listed tool) bool { return listed.name == t.name }) {
				tools = append(tools, t)
			}
		}
	}
	return needs, tools, nil
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
