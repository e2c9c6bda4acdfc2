package support

import (
	"regexp"
	"strings"

	"github.com/beskar7-lab/beskar7/vms/tiny"
)

// passages finds the secrets that only an earlier line gives away. Each field
// counts the lines that are still suspect, so that a passage which was cut off
// does not take the rest of a log with it.
type passages struct{ userData, privateKey, certificateKey int }

const (
	// The lab's events split a long line of user-data, and the kernel may interrupt one.
	userDataLines       = 10
	privateKeyLines     = 200
	certificateKeyLines = 10
)

var (
	// eventOfHost begins a line of the lab's events, where the hosts' consoles are mixed.
	eventOfHost    = regexp.MustCompile(`^\S+ ((?:host|sim)-\d{1,3}) +`)
	privateKeyOpen = regexp.MustCompile(keyBegins + `[^-]*$`)
	privateKeyLine = newPattern(`([A-Za-z0-9+/=]{20,})|(?:^|\s)([A-Za-z0-9+/=]+)\s*$`)
	certificateKey = newPattern(`\b([0-9a-f]{64})\b`)
)

// speakers has the passages of each host that a log quotes, and under "" its own.
type speakers map[string]*passages

func (s speakers) find(line string) []span {
	speaker, start := "", 0
	if found := eventOfHost.FindStringSubmatch(line); found != nil {
		speaker, start = strings.Clone(found[1]), len(found[0])
	}
	if s[speaker] == nil {
		s[speaker] = &passages{}
	}
	return s[speaker].find(line, start)
}

func (p *passages) find(line string, start int) (spans []span) {
	switch at := strings.Index(line, tiny.UserDataPrefix); {
	case at >= 0:
		spans, p.userData = append(spans, span{at + len(tiny.UserDataPrefix), len(line)}), userDataLines
	case line[start:] == tiny.ReadyLine:
		p.userData = 0
	case p.userData > 0:
		spans, p.userData = append(spans, span{start, len(line)}), p.userData-1
	}

	switch marked := strings.Contains(line, "PRIVATE KEY"); {
	case marked && privateKeyOpen.MatchString(line):
		p.privateKey = privateKeyLines
	case p.privateKey > 0:
		spans, p.privateKey = append(spans, privateKeyLine.find(line)...), p.privateKey-1
		if marked && strings.Contains(line, "-----END ") {
			p.privateKey = 0
		}
	}

	// kubeadm prints the key on the line after this.
	if strings.Contains(line, "certificate key") {
		p.certificateKey = certificateKeyLines
	}
	if p.certificateKey > 0 {
		spans, p.certificateKey = append(spans, certificateKey.find(line)...), p.certificateKey-1
	}
	return spans
}
