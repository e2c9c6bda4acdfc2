package release

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/dist/bundle"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

const noticesIntro = `These parts of the release are Debian's, unchanged. Each is named with its source
package, which Debian's snapshot archive keeps. Their licences follow.

`

const firmwareNotice = `The firmware in initrd.img
    The source packages firmware-free and firmware-nonfree. Much of it has no
    source code. The licences are in the ramdisk, under /usr/share/doc:
    zstd -dc initrd.img | cpio -i --to-stdout 'usr/share/doc/*/copyright'
`

// commonLicence matches where a copyright file leaves a licence's text to base-files.
var commonLicence = regexp.MustCompile(`usr/share/common-licenses/[\w.-]*\w`)

// notices says which files come from Debian, where their source is, and on what terms.
func notices(in Inputs) ([]byte, error) {
	var list, terms []byte
	quote := func(title string, text []byte) {
		terms = fmt.Appendf(terms, "\n%s\n%s\n\n%s", title, strings.Repeat("=", len(title)), text)
	}
	for _, part := range []struct{ files, directory, pattern string }{
		{"vmlinuz, and the kernel modules in initrd.img, both also in inspector.iso", in.Kernel, "*"},
		{"shim in inspector.iso", in.Loaders, "shim-signed"},
		{"GRUB in inspector.iso", in.Loaders, "grub-efi-amd64-signed"},
		{"ISOLINUX in inspector.iso", in.Loaders, "isolinux"},
		{"ipxe.pxe, undionly.kpxe and snponly.efi", in.IPXE, "*"},
		{"The CA roots in beskar7-manager.tar", in.CARoots, "*"},
	} {
		o, err := unpacked(part.directory).origin(part.pattern)
		if err != nil {
			return nil, err
		}
		list = fmt.Appendf(list, "%s\n    %s %s\n", part.files, o.source, o.version)
		quote("Copyright of "+o.source, o.copyright)
	}

	shipped, err := unpacked(in.Licences).find("usr/share/common-licenses/*")
	if err != nil {
		return nil, err
	}
	named := commonLicence.FindAllString(string(terms), -1)
	for _, file := range shipped {
		if !slices.Contains(named, file) {
			continue
		}
		text, err := unpacked(in.Licences).read(file)
		if err != nil {
			return nil, err
		}
		quote("The licence "+path.Base(file), text)
	}
	return slices.Concat([]byte(noticesIntro), list, []byte(firmwareNotice), terms), nil
}

const labNoticesIntro = `These files of the lab are other projects' work, each under the Apache License
2.0, whose text follows the lists. The Go programs, b7lab among them, also
contain Go modules under licences of their own, which come after that.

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
			return nil, fmt.Errorf("the notices do not say whose %s is; add it to lab/internal/dist/release/notices.go", name)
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
