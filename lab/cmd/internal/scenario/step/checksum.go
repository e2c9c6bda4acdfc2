package step

import (
	"context"

	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

func init() {
	register(Kind{
		Name: "checksum", Required: []string{"host"},
		Doc:   "Records what the host's disk holds, for the fact `disk`",
		parse: parseChecksum,
		undo:  noUndo,
	})
}

// Checksum records what a host's disk holds.
type Checksum struct{ Host string }

// checksummedHosts are those that a checksum step has named.
type checksummedHosts map[string]bool

// checksums has the last one of each host.
type checksums map[string]string

func parseChecksum(p *Parser, body yamlfile.Node, keys []string) Action {
	host := p.host(body.Map(keys...).Need("host"))
	mapOf[checksummedHosts](&p.state)[host] = true
	return Checksum{host}
}

func (a Checksum) Scope() Scope { return Scope{Host: a.Host} }

func (a Checksum) Run(ctx context.Context, e *Env) error {
	var server control.ServerState
	err := e.Lab.Ask(ctx, control.Request{Op: control.ReadDisk, Host: a.Host}, &server)
	mapOf[checksums](&e.state)[a.Host] = server.Checksum
	return err
}
