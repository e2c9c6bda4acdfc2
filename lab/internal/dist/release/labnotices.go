package release

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/dist/bundle"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

const labNoticesIntro = `These files of the lab are other projects' work, each under the Apache License
2.0, whose text is at the end. The Go programs, b7lab among them, also contain
Go modules under licences of their own: "go version -m FILE" lists them.

`

const pythonNoticesIntro = `
tools/sushy has these Python packages. Each one's .dist-info directory has its licence.

`

// projects are the upstream projects of the lab's files. The first file gives the version.
var projects = []struct {
	name, source string
	files        []string
}{
	{"Kubernetes", "kubernetes/kubernetes", []string{
		tools.Kubeadm, tools.Kubectl, tools.Kubelet, tools.KubeAPIServer, tools.KubeControllerManager, tools.KubeScheduler, tools.KubeProxy,
	}},
	{"Cluster API", "kubernetes-sigs/cluster-api", []string{
		tools.CAPICore, tools.CAPIBootstrap, tools.CAPIControlPlane, tools.Clusterctl,
		tools.Manifests(tools.CAPICore), tools.Manifests(tools.CAPIBootstrap), tools.Manifests(tools.CAPIControlPlane), tools.Manifests(tools.Clusterctl),
	}},
	{"etcd", "etcd-io/etcd", []string{tools.Etcd}},
	{"kind", "kubernetes-sigs/kind", []string{tools.KindBase}},
	{"CoreDNS, with fewer plugins", "coredns/coredns", []string{tools.CoreDNS}},
}

// labNotices says which files of the lab are others', and on what terms.
func labNotices(all bundle.Bundle, bin tools.Dir, in Inputs) ([]byte, error) {
	text := []byte(labNoticesIntro)
	var credited []string
	for _, p := range projects {
		title := strings.TrimSpace(p.name + " " + bin.Version(p.files[0]))
		text = fmt.Appendf(text, "%s: https://github.com/%s\n    %s\n", title, p.source, strings.Join(p.files, "\n    "))
		credited = append(credited, p.files...)
	}
	text = append(text, pythonNoticesIntro...)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		// Every file that make setup fetched has a version record.
		if _, fetched := all[tools.Record(name)]; fetched && !slices.Contains(credited, name) {
			return nil, fmt.Errorf("the notices do not say whose %s is; add it to lab/internal/dist/release/labnotices.go", name)
		}
		if strings.HasSuffix(path.Dir(name), ".dist-info") && path.Base(name) == "METADATA" {
			metadata, err := os.ReadFile(all[name].Source)
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "    %s\n", pythonPackage(string(metadata)))
		}
	}
	licence, err := unpacked(in.Licences).read("usr/share/common-licenses/Apache-2.0")
	return slices.Concat(text, []byte("\n"), licence), err
}

// pythonPackage returns a package's name, version and licence.
func pythonPackage(metadata string) string {
	headers, _, _ := strings.Cut(metadata, "\n\n")
	field := func(label string) string {
		_, rest, _ := strings.Cut("\n"+headers, "\n"+label)
		value, _, _ := strings.Cut(rest, "\n")
		return strings.TrimSpace(value)
	}
	licence := cmp.Or(field("License-Expression:"), field("Classifier: License :: OSI Approved ::"), field("License:"), "see its directory")
	return field("Name:") + " " + field("Version:") + ": " + licence
}
