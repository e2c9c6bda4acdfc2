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
func (s *setup) plan(ctx context.Context, goals []string) ([]hostdeps.Need, []tool, error) {
	const choices = "choose among test, lint, lab, e2e, bench, tilt, delve and release"
	if len(goals) == 0 {
		return nil, nil, errors.New("no goal given; " + choices)
	}
	modules, err := s.requiredModules(ctx)
	if err != nil {
		return nil, nil, err
	}
	var (
		apiServer  = s.kubernetes("kube-apiserver", "kubernetes-server")
		kubectl    = s.kubernetes("kubectl", "kubernetes-client")
		etcd       = s.goTool("etcd", modules.etcd, "")
		clusterctl = s.goTool("clusterctl", modules.clusterAPI, "cmd/clusterctl")
		lab        = []tool{
			apiServer, kubectl,
			s.kubernetes("kube-controller-manager", "kubernetes-server"),
			s.kubernetes("kube-scheduler", "kubernetes-server"),
			s.kubernetes("kube-proxy", "kubernetes-node"),
			s.kubernetes("kubeadm", "kubernetes-node"),
			s.kubernetes("kubelet", "kubernetes-node"),
			s.sushy(),
			s.kindBase(modules.kind),
			s.manifests("capi-core.yaml", modules.clusterAPI, "core/config/default"),
			s.manifests("capi-kubeadm-bootstrap.yaml", modules.clusterAPI, "bootstrap/kubeadm/config/default"),
			s.manifests("capi-kubeadm-control-plane.yaml", modules.clusterAPI, "controlplane/kubeadm/config/default"),
			s.manifests("clusterctl.yaml", modules.clusterAPI, "cmd/clusterctl/config/crd"),
			etcd,
			s.goTool("capi-core", modules.clusterAPI, "core"),
			s.goTool("capi-kubeadm-bootstrap", modules.clusterAPI, "bootstrap/kubeadm"),
			s.goTool("capi-kubeadm-control-plane", modules.clusterAPI, "controlplane/kubeadm"),
			clusterctl,
		}

		needs []hostdeps.Need
		tools []tool
	)
	for _, goal := range goals {
		switch goal {
		case "test":
			needs = append(needs, hostdeps.Test()...)
			tools = append(tools, apiServer, kubectl, etcd, clusterctl)
		case "lint":
			needs = append(needs, hostdeps.Lint()...)
			tools = append(tools,
				s.linter("golangci-lint", golangciLintVersion, "github.com/golangci/golangci-lint/v2"),
				s.linter("actionlint", actionlintVersion, "github.com/rhysd/actionlint"),
			)
		case "lab":
			needs = append(needs, hostdeps.Lab()...)
			tools = append(tools, lab...)
		case "e2e":
			needs = append(needs, hostdeps.E2E()...)
		case "bench":
			needs = append(needs, hostdeps.Bench()...)
		case "tilt":
			tools = append(tools, s.tilt())
		case "delve":
			tools = append(tools, s.delve())
		case "release":
			needs = append(needs, hostdeps.Release()...)
			tools = append(tools, lab...)
		default:
			return nil, nil, fmt.Errorf("unknown goal %q; %s", goal, choices)
		}
	}
	return needs, tools, nil
}

// installTools installs the tools that are absent or at another version.
func (s *setup) installTools(ctx context.Context, tools []tool) error {
	if err := s.installFromConda(ctx, tools); err != nil {
		return err
	}
	for _, t := range tools {
		if s.box.has(t) {
			continue
		}
		s.say("%s", t.progress)
		if err := s.box.install(t, func(path string) error { return t.create(ctx, path) }); err != nil {
			return err
		}
	}
	return nil
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
