// Package tools finds the programs and data files that the lab needs beside
// the b7lab executable.
package tools

import (
	"fmt"
	"os"
	"path/filepath"
)

// Names of the helper files, as paths relative to a Dir.
const (
	B7lab     = "b7lab"
	Manager   = "manager"
	Inspector = "inspector"

	KubeAPIServer         = "tools/kube-apiserver"
	KubeControllerManager = "tools/kube-controller-manager"
	KubeScheduler         = "tools/kube-scheduler"
	KubeProxy             = "tools/kube-proxy"
	Kubeadm               = "tools/kubeadm"
	Kubelet               = "tools/kubelet"
	Kubectl               = "tools/kubectl"
	Etcd                  = "tools/etcd"
	Pause                 = "tools/pause"
	CoreDNS               = "tools/coredns"

	// Cluster API's programs. Each has manifests: see Manifests.
	CAPICore         = "tools/capi-core"
	CAPIBootstrap    = "tools/capi-kubeadm-bootstrap"
	CAPIControlPlane = "tools/capi-kubeadm-control-plane"
	Clusterctl       = "tools/clusterctl"

	// KindBase is a tar of the files that kind adds to a node's root directory.
	KindBase = "tools/kind-base.tar"
	// TinyInit is the init of the tiny OS image.
	TinyInit = "tools/tiny-init"
	// Reloader runs new builds of the manager in its pod.
	Reloader = "tools/reloader"
	// Tilt and Delve are only for development, so a lab starts without them.
	Tilt  = "tools/tilt"
	Delve = "tools/dlv"
	// SushyPython is the interpreter of the environment that holds sushy-tools.
	SushyPython = "tools/sushy/bin/python"
)

// Required lists the files without which a lab cannot start.
func Required() []string {
	return []string{
		B7lab, Manager, Inspector,
		KubeAPIServer, KubeControllerManager, KubeScheduler, KubeProxy, Kubeadm, Kubelet, Kubectl,
		Etcd, Pause, CoreDNS, KindBase, TinyInit, Reloader, SushyPython,
		CAPICore, CAPIBootstrap, CAPIControlPlane, Clusterctl,
		Manifests(CAPICore), Manifests(CAPIBootstrap), Manifests(CAPIControlPlane), Manifests(Clusterctl),
	}
}

// Manifests names the file of objects that one of Cluster API's programs needs in a cluster.
func Manifests(program string) string { return program + ".yaml" }

// Dir is the directory that holds b7lab: bin in a checkout.
type Dir string

// Locate returns the directory of the running executable. Linux resolves symbolic
// links, so a link to b7lab from a directory on PATH works.
func Locate() (Dir, error) {
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find the directory that holds b7lab: %w", err)
	}
	return Dir(filepath.Dir(path)), nil
}

// Path returns the path of a helper file, whether or not it exists.
func (d Dir) Path(name string) string {
	return filepath.Join(string(d), name)
}
