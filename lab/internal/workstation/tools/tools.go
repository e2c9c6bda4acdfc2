// Package tools finds the programs and data files that the lab needs beside
// the b7lab executable.
package tools

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Names of the helper files, as paths relative to a Dir.
const (
	B7lab     = "b7lab"
	Manager   = "manager"
	Inspector = "inspector"
	Plugin    = "kubectl-b7"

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

const (
	// InstallMark is a file that only an installed or unpacked Dir has.
	InstallMark = ".b7lab-install"
	// Sushy is the Python environment of SushyPython.
	Sushy = "tools/sushy"

	// InstallAgain is the remedy for damage to an installed Dir.
	InstallAgain = "install b7lab again, with `make install` or from its tarball"
)

// Required lists the files of a whole lab.
func Required() []string { return append(Minimal(), ForClusters()...) }

// Minimal lists the files without which no lab can start.
func Minimal() []string {
	return []string{
		B7lab, Manager, Inspector, Plugin,
		KubeAPIServer, KubeControllerManager, KubeScheduler, KubeProxy, Kubeadm, Kubelet, Kubectl,
		Etcd, Pause, KindBase, TinyInit, Reloader, SushyPython,
		CAPICore, Manifests(CAPICore), Manifests(Clusterctl),
	}
}

// ForClusters lists the files that only workload clusters need.
func ForClusters() []string {
	return []string{CoreDNS, CAPIBootstrap, CAPIControlPlane, Clusterctl, Manifests(CAPIBootstrap), Manifests(CAPIControlPlane)}
}

// OfKubernetes lists the files that belong to a release of Kubernetes.
func OfKubernetes() []string {
	return []string{KubeAPIServer, KubeControllerManager, KubeScheduler, KubeProxy, Kubeadm, Kubelet, Kubectl}
}

// Previous names a helper file as it is for the previous minor version of Kubernetes. A lab
// starts without those that differ.
func Previous(name string) string {
	if slices.Contains(OfKubernetes(), name) {
		return name + "-previous"
	}
	return name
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

// Installed reports whether the directory is a copy, with no checkout around it.
func (d Dir) Installed() bool {
	_, err := os.Stat(d.Path(InstallMark))
	return err == nil
}

// Remedy says what to do about a damaged helper file.
func (d Dir) Remedy() string {
	if d.Installed() {
		return InstallAgain
	}
	return "delete the file and run `make setup`"
}

// Record names the file in which set-up writes the version of a helper file.
func Record(name string) string {
	return path.Join(path.Dir(name), ".versions", path.Base(name))
}

// Version returns the version of a third-party program, as in "v1.34.3", or "" if
// the program or its record is missing.
func (d Dir) Version(name string) string {
	record, _ := os.ReadFile(d.Path(Record(name)))
	version := strings.TrimPrefix(strings.TrimSpace(string(record)), "v")
	if _, err := os.Stat(d.Path(name)); err != nil || version == "" {
		return ""
	}
	return "v" + version
}
