package release

import (
	"fmt"
	"math"
	"net/url"
	"path/filepath"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/beskar7-lab/beskar7/provider/config"
)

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
