package manager

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/url"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/server/medium"
)

// MediaOptions say how BMCs get their media. The help text in bind describes them.
type MediaOptions struct {
	ImageURL        string
	URLBase         string
	HTTPBindAddress string
	HTTPURLBase     string
	CacheDir        string
}

func (o *MediaOptions) bind(fs *flag.FlagSet) {
	fs.StringVar(&o.ImageURL, "media-image-url", "", "The `URL` of the base image for virtual media. (default inspector.iso beside each run's inspector)")
	fs.StringVar(&o.URLBase, "media-url-base", "", "The https `URL` at which BMCs reach the callback port, to fetch virtual media. (default --bootstrap-url-base)")
	fs.StringVar(&o.HTTPBindAddress, "media-http-bind-address", "",
		"The `address` that serves virtual media without TLS, to BMCs whose credentials Secret allows that, such as :8084. (default off)")
	fs.StringVar(&o.HTTPURLBase, "media-http-url-base", "", "The http `URL` at which BMCs reach that address. (default its port, on the host of --media-url-base)")
	fs.StringVar(&o.CacheDir, "media-cache-dir", "", "A writable `directory` for the base images of virtual media, with room for 2 GiB. (default the system's temporary directory)")
}

func (o *MediaOptions) validate() error {
	var problems []error
	if o.ImageURL != "" {
		problems = append(problems, run.CheckURL("--media-image-url", o.ImageURL))
	}
	for _, base := range []struct{ flag, scheme, value string }{{"--media-url-base", "https", o.URLBase}, {"--media-http-url-base", "http", o.HTTPURLBase}} {
		u, err := url.Parse(base.value)
		if base.value != "" && (err != nil || u.Scheme != base.scheme || u.Hostname() == "" || u.User != nil || strings.ContainsAny(base.value, "?#")) {
			problems = append(problems, fmt.Errorf("%s must be an %s URL with no user, query or fragment", base.flag, base.scheme))
		}
	}
	if _, _, err := net.SplitHostPort(o.HTTPBindAddress); err != nil && o.HTTPBindAddress != "" {
		problems = append(problems, fmt.Errorf("--media-http-bind-address must be [host]:port, such as :8084, not %q", o.HTTPBindAddress))
	}
	return errors.Join(problems...)
}

// newMaker takes options that are valid.
func newMaker(ctx context.Context, live client.Client, scripts bootscript.Renderer, o MediaOptions) *medium.Maker {
	maker := &medium.Maker{
		Images: medium.NewImages(ctx, o.CacheDir), ImageURL: o.ImageURL, Scripts: scripts, Runs: run.NewStore(live),
		HTTPSBase: cmp.Or(o.URLBase, scripts.API), HTTPBase: o.HTTPURLBase,
	}
	if maker.HTTPBase == "" && o.HTTPBindAddress != "" {
		secure, _ := url.Parse(maker.HTTPSBase)
		_, port, _ := net.SplitHostPort(o.HTTPBindAddress)
		maker.HTTPBase = "http://" + net.JoinHostPort(secure.Hostname(), port)
	}
	return maker
}
