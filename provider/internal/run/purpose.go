package run

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// purposes has every kind of run. To add one, describe it in a file like provision.go and
// list it here. CONTRIBUTING.md has the other steps.
var purposes = []*Purpose{Provision}

// Purpose holds the rules that differ between kinds of run.
type Purpose struct {
	// name is stored with the credentials, and signed in each binding.
	name token.Purpose
	// routes has the routes that the run's credentials open, and when.
	routes map[wire.Route]rule
	// phase reads the run's phase from its host's status. It returns 0 for another purpose's state.
	phase func(*infrav1.PhysicalHostStatus) Phase
	// clock returns when the present phase began, and how long it may last.
	clock func(*Run, Timeouts) (began *metav1.Time, limit time.Duration)
	// failure explains a run that has failed or run out of time.
	failure func(*Run, Timeouts) Failure
	// failurePrefix comes before the reason that an inspector gives for its failure.
	failurePrefix string
	// boot returns the ramdisk's URL, and the kernel parameters that the purpose adds.
	boot func(*Run) (ramdisk string, params wire.Params, err error)
	// settings returns, by field, what must not change once the boot script has been served.
	settings func(*Run) map[string]string
}

// Boot returns the URL of the directory with the ramdisk, and the kernel parameters of the
// run's purpose. Its error names a field that a boot script cannot hold.
func (r *Run) Boot() (ramdisk string, params wire.Params, err error) { return r.Purpose.boot(r) }

// Settings returns what the run begins with, by field. The CRDs refuse an edit of these
// only once a status shows the run, and the server may fetch its script before that. So
// the boot route records them together with the use of the nonce.
func (r *Run) Settings() map[string]string { return r.Purpose.settings(r) }

func (r *Run) changedSettings() string {
	then, now := r.Credentials.Served(), r.Settings()
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(then)), func(field string) bool { return then[field] == now[field] }), ", ")
}

// CheckSettings returns a token.Denied if a setting has changed since the boot script was
// served. The server may be running the script that it got first.
func (r *Run) CheckSettings() error {
	if changed := r.changedSettings(); changed != "" {
		return token.Denied("this has changed since the boot script was served: " + changed)
	}
	return nil
}

// CheckURL returns an error unless a boot script can hold a URL.
// It does not repeat the value, which may hold a password or a signature.
func CheckURL(name, value string) error {
	if !wire.IsScriptWord(value) {
		return fmt.Errorf(`%s holds white space, a control character, a quote, "\" or "${"; percent-encode it`, name)
	}
	if u, err := url.Parse(value); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return fmt.Errorf("%s must be an http or https URL with a host", name)
	}
	return nil
}

func checkPattern(name, value string, pattern *regexp.Regexp) error {
	if !pattern.MatchString(value) {
		return fmt.Errorf("%s must match %s", name, pattern)
	}
	return nil
}
