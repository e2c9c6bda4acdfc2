// Package release writes the provider's release: a local repository for
// clusterctl that also has the manager's image and what servers boot.
package release

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/beskar7-lab/beskar7/internal/ociimage"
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
	// Inspector is a directory with vmlinuz and initrd.img.
	Inspector string
	// The rest are directories of unpacked Debian packages. Licences has base-files.
	Kernel, IPXE, CARoots, Licences string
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
	for _, file := range []string{"vmlinuz", "initrd.img"} {
		if all[file], err = os.ReadFile(filepath.Join(in.Inspector, file)); err != nil {
			return nil, err
		}
	}
	for _, file := range []string{"ipxe.pxe", "snponly.efi"} {
		if all[file], err = unpacked(in.IPXE).read("usr/lib/ipxe/" + file); err != nil {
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
