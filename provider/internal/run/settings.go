package run

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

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

// CheckInspectorURL is CheckURL for the directory that holds an inspector.
func CheckInspectorURL(name, value string) error {
	if err := CheckURL(name, value); err != nil || !strings.ContainsAny(value, "?#") {
		return err
	}
	return fmt.Errorf("%s names a directory, so it can have no query or fragment", name)
}

func checkPattern(name, value string, pattern *regexp.Regexp) error {
	if !pattern.MatchString(value) {
		return fmt.Errorf("%s must match %s", name, pattern)
	}
	return nil
}
