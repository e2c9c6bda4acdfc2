// Package release writes the provider's release: a local repository for
// clusterctl that also has the manager's image and what servers boot.
package release

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/beskar7-lab/beskar7/internal/ociimage"
	"github.com/beskar7-lab/beskar7/lab/internal/network/dhcp"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/staging"
	"github.com/beskar7-lab/beskar7/provider/config"
)

const (
	providerName = "beskar7"
	// providerDir is the name that clusterctl requires for the directory of versions.
	providerDir = "infrastructure-" + providerName

	componentsFile = "infrastructure-components.yaml"
	// ConfigFile is the configuration for clusterctl, beside the repository.
	ConfigFile = "clusterctl.yaml"
)

// files holds contents by name.
type files map[string][]byte

// Inputs are the paths of what a release is made of.
type Inputs struct {
	// Kubectl renders the manifests.
	Kubectl string
	// Manager is the program.
	Manager string
	// Plugins is what BuildPlugins has filled.
	Plugins string
	// LinuxOnly leaves out the plugins for macOS, which take minutes to compile.
	LinuxOnly bool
	// Inspector is a directory with vmlinuz, initrd.img and inspector.iso.
	Inspector string
	// The rest are directories of unpacked Debian packages. Licences has base-files.
	Kernel, Loaders, IPXE, CARoots, Licences string
}

// Write puts a release into the local repository root, in place of any of the
// same version, and returns its directory. That directory is never half written.
func Write(ctx context.Context, root string, name Name, in Inputs) (directory string, err error) {
	all, err := assemble(ctx, name, in)
	if err != nil {
		return "", err
	}
	if root, err = filepath.Abs(root); err != nil {
		return "", err
	}
	directory = filepath.Join(root, providerDir, name.version)
	if err := publish(ctx, root, directory, all); err != nil {
		return "", fmt.Errorf("cannot write the release; see that %s is yours and has room: %w", root, err)
	}
	return directory, nil
}

func assemble(ctx context.Context, name Name, in Inputs) (all files, err error) {
	all = templates()
	all["metadata.yaml"] = metadata(name)
	kustomization := fmt.Sprintf(overlay, name.repository, name.version)
	if all[componentsFile], err = config.Render(ctx, in.Kubectl, config.FS, kustomization); err != nil {
		return nil, err
	}
	if all["beskar7-manager.tar"], err = managerImage(name, in); err != nil {
		return nil, err
	}
	for _, file := range []string{"vmlinuz", "initrd.img", "inspector.iso"} {
		if all[file], err = os.ReadFile(filepath.Join(in.Inspector, file)); err != nil {
			return nil, err
		}
	}
	for _, file := range dhcp.Loaders {
		if all[file], err = unpacked(in.IPXE).read("usr/lib/ipxe/" + file); err != nil {
			return nil, err
		}
	}
	for _, p := range in.platforms() {
		if all[p.file()], err = os.ReadFile(filepath.Join(in.Plugins, p.file())); err != nil {
			return nil, err
		}
	}
	if all["NOTICES.txt"], err = notices(in); err != nil {
		return nil, err
	}
	all["checksums.txt"] = checksums(all)
	return all, nil
}

func managerImage(name Name, in Inputs) ([]byte, error) {
	roots, err := unpacked(in.CARoots).caBundle()
	if err != nil {
		return nil, err
	}
	const licenceFile = "usr/share/doc/ca-certificates/copyright"
	licence, err := unpacked(in.CARoots).read(licenceFile)
	if err != nil {
		return nil, err
	}
	return ociimage.Image{
		Name: name.Image(), Source: in.Manager, Program: "/manager", User: "65532:65532",
		Files: files{"etc/ssl/certs/ca-certificates.crt": roots, licenceFile: licence},
		Labels: map[string]string{
			"org.opencontainers.image.title":   "beskar7-manager",
			"org.opencontainers.image.version": name.version,
		},
	}.Layout()
}

func checksums(all files) []byte {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(all)) {
		text = fmt.Appendf(text, "%x  %s\n", sha256.Sum256(all[name]), name)
	}
	return text
}

// overlay gives the manifests that clusterctl init applies.
const overlay = `resources: [config/clusterctl]
images: [{name: beskar7-manager, newName: %q, newTag: %q}]
`

// templates returns what clusterctl generate cluster reads.
func templates() files {
	all := files{}
	entries, _ := config.FS.ReadDir("templates") // Reading what is embedded cannot fail.
	for _, entry := range entries {
		all[entry.Name()], _ = config.FS.ReadFile("templates/" + entry.Name())
	}
	return all
}

const (
	// maxSeries is the highest major or minor version that metadata.yaml can hold.
	maxSeries = math.MaxInt32
	// upgradeSeries is how many minor versions back an upgrade may start.
	upgradeSeries = 20
)

// metadata names the contract of the release's series. It lists earlier series
// too, because clusterctl upgrade looks up the installed one in the newest file.
func metadata(name Name) []byte {
	text := []byte("apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nkind: Metadata\nreleaseSeries:\n")
	for back := range min(name.minor, upgradeSeries) + 1 {
		text = fmt.Appendf(text, "  - {major: %d, minor: %d, contract: %s}\n", name.major, name.minor-back, clusterv1.GroupVersion.Version)
	}
	return text
}

// clusterctlConfig names the release in a directory, given by its absolute path.
func clusterctlConfig(directory string) []byte {
	location := url.URL{Scheme: "file", Path: filepath.Join(directory, componentsFile)}
	// clusterctl would take a $ for the start of a variable.
	escaped := strings.ReplaceAll(location.String(), "$", "%24")
	return fmt.Appendf(nil, "providers:\n  - name: %s\n    type: InfrastructureProvider\n    url: %q\n", providerName, escaped)
}

// publish gives directory exactly these files, and points the clusterctl configuration in root at it.
func publish(ctx context.Context, root, directory string, all files) error {
	if err := os.MkdirAll(filepath.Dir(directory), 0o755); err != nil {
		return err
	}
	return stage(root, func(scratch string) error {
		staged, config := filepath.Join(scratch, "new"), filepath.Join(scratch, ConfigFile)
		if err := os.Mkdir(staged, 0o755); err != nil {
			return err
		}
		for name, content := range all {
			if err := writeDurably(filepath.Join(staged, name), content); err != nil {
				return err
			}
		}
		if err := errors.Join(writeDurably(config, clusterctlConfig(directory)), ctx.Err()); err != nil {
			return err
		}
		if err := staging.Replace(staged, directory); err != nil {
			return err
		}
		return os.Rename(config, filepath.Join(root, ConfigFile))
	})
}

func stage(root string, do func(scratch string) error) error {
	return staging.In(filepath.Join(root, ".partial"), "release", do)
}

func writeDurably(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}
