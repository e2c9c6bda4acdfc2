package bmcproxy

import (
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/felixge/httpsnoop"

	"github.com/beskar7-lab/beskar7/internal/recording"
)

// labSource marks a request to a BMC as the lab's own, which is no evidence.
var labSource = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}

// Replay is a recording that answers for a BMC.
type Replay struct {
	*recording.Replay
	// Log is that of the BMC. It gets each request as the client sent it, and that line is
	// the evidence: the requests that the replay makes of the BMC in turn are the lab's own.
	Log io.Writer
}

// replay logs a request before its answer is complete, so that the monitor has
// it before the provider can act on that.
func (p *Proxy) replay(w http.ResponseWriter, r *http.Request, replay *Replay, swap *Swap) {
	network := p.transport(labSource)
	handler := replay.Handler(roundTripper(func(request *http.Request) (*http.Response, error) {
		p.route(request, swap)
		return network.RoundTrip(request)
	}))
	fmt.Fprintln(replay.Log, LogLine(r, httpsnoop.CaptureMetrics(handler, w, r).Code))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
