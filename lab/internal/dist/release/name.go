package release

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/beskar7-lab/beskar7/provider/config"
)

// The defaults of make's VERSION and IMAGE.
const (
	DefaultVersion    = config.DefaultVersion
	DefaultRepository = "localhost/beskar7-manager"
)

// The limits of a tag and of a repository's name.
const (
	maxVersion    = 128
	maxRepository = 255
)

// repositoryName requires a registry, without which podman and containerd would each
// assume their own.
var repositoryName = func() *regexp.Regexp {
	const (
		label     = `[a-z0-9]([a-z0-9-]*[a-z0-9])?`
		port      = `:[0-9]{1,5}`
		registry  = `localhost|` + label + `(\.` + label + `)+(` + port + `)?|` + label + port
		directory = `[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*`
	)
	return regexp.MustCompile(`^(` + registry + `)(/` + directory + `)+$`)
}()

// Name is a valid version, and the repository of the manager's image.
type Name struct {
	version, repository string
	major, minor        uint
}

// ParseName checks the values of make's VERSION and IMAGE. An empty one takes its default.
func ParseName(tag, repository string) (Name, error) {
	n := Name{
		version:    cmp.Or(strings.TrimSpace(tag), DefaultVersion),
		repository: cmp.Or(strings.TrimSpace(repository), DefaultRepository),
	}
	var problems []error
	parsed, err := version.ParseSemantic(n.version)
	switch {
	case err != nil || !strings.HasPrefix(n.version, "v"):
		problems = append(problems, fmt.Errorf("VERSION %q is not a semantic version that begins with v; write it like v1.2.3 or v1.2.3-rc.1", n.version))
	case parsed.BuildMetadata() != "" || len(n.version) > maxVersion:
		problems = append(problems, fmt.Errorf("VERSION %q cannot be the image's tag; use no + and at most %d characters", n.version, maxVersion))
	case parsed.Major() > maxSeries || parsed.Minor() > maxSeries:
		problems = append(problems, fmt.Errorf("VERSION %q is too high for clusterctl; keep its first two numbers within %d", n.version, maxSeries))
	default:
		n.major, n.minor = parsed.Major(), parsed.Minor()
	}
	if !repositoryName.MatchString(n.repository) || len(n.repository) > maxRepository {
		problems = append(problems, fmt.Errorf("IMAGE %q is not a repository; write a registry and a path in lower case, "+
			"like registry.example.com/beskar7-manager, and leave the tag to VERSION", n.repository))
	}
	return n, errors.Join(problems...)
}

// Image returns the name of the manager's image.
func (n Name) Image() string { return n.repository + ":" + n.version }
