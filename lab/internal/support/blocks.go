package support

import (
	"regexp"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/output/secrets"
	"github.com/beskar7-lab/beskar7/vms/tiny"
)

// blocks finds secrets that span lines, and that only their first line identifies.
// Each field counts the lines still to redact, so that a block whose end is missing
// does not hide the rest of the log.
type blocks struct{ userData, privateKey, certificateKey int }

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

// hostBlocks tracks the blocks of each host whose console a log includes, and under "" the log's own.
type hostBlocks map[string]*blocks

func (all hostBlocks) find(line string) []secrets.Span {
	host, start := "", 0
	if found := eventOfHost.FindStringSubmatch(line); found != nil {
		host, start = strings.Clone(found[1]), len(found[0])
	}
	if all[host] == nil {
		all[host] = &blocks{}
	}
	return all[host].find(line, start)
}

func (b *blocks) find(line string, start int) (spans []secrets.Span) {
	switch at := strings.Index(line, tiny.UserDataPrefix); {
	case at >= 0:
		spans, b.userData = append(spans, secrets.Span{From: at + len(tiny.UserDataPrefix), To: len(line)}), userDataLines
	case line[start:] == tiny.ReadyLine:
		b.userData = 0
	case b.userData > 0:
		spans, b.userData = append(spans, secrets.Span{From: start, To: len(line)}), b.userData-1
	}

	switch marked := strings.Contains(line, "PRIVATE KEY"); {
	case marked && privateKeyOpen.MatchString(line):
		b.privateKey = privateKeyLines
	case b.privateKey > 0:
		spans, b.privateKey = append(spans, privateKeyLine.find(line)...), b.privateKey-1
		if marked && strings.Contains(line, "-----END ") {
			b.privateKey = 0
		}
	}

	// kubeadm prints the key on the line after this.
	if strings.Contains(line, "certificate key") {
		b.certificateKey = certificateKeyLines
	}
	if b.certificateKey > 0 {
		spans, b.certificateKey = append(spans, certificateKey.find(line)...), b.certificateKey-1
	}
	return spans
}
