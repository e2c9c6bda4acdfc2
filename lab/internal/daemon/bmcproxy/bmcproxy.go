// Package bmcproxy answers in a BMC's place while it has a fault that
// sushy-emulator cannot show by itself, and for good if it replays a recording.
// Otherwise only a twin's packets come here.
package bmcproxy

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

const (
	// statusClientLeft is logged for a request whose client did not wait.
	statusClientLeft = 499
	// maxBody is how much of a request is read before the delay.
	maxBody = 64 << 10
)

// source is where passed requests come from. The firewall does not divert a
// loopback address, and 127.0.0.1 would mark them as the lab's own.
var source = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}

// Proxy is in front of one BMC.
type Proxy struct {
	// Traffic returns what the BMC's faults do to a request at this moment.
	Traffic func() fault.Traffic
	// Swapped returns the BMC that has taken the real one's address, if one has.
	Swapped func() *Swap
	// BMC is the real one, and TLS trusts its certificate.
	BMC   netip.AddrPort
	TLS   *tls.Config
	Decoy netip.AddrPort
	// Trusted and Foreign are certificates for the BMC's address.
	Trusted, Foreign tls.Certificate
	// Log gets a line, in the BMC's own format, for each request that does not reach the BMC.
	Log io.Writer
	// Replay is nil unless the BMC has a recording.
	Replay *Replay
}

// Swap is another BMC at this one's address. It takes this one's password, as in a rack
// whose BMCs all have the same.
type Swap struct {
	BMC netip.AddrPort
	// Password is the one that clients know for the address, and ItsPassword the BMC's own.
	Password, ItsPassword string
	Replay                *Replay
}

func (p *Proxy) route(r *http.Request, swap *Swap) {
	r.URL.Scheme, r.URL.Host = "https", p.BMC.String()
	if swap != nil {
		r.URL.Host = swap.BMC.String()
		if user, password, _ := r.BasicAuth(); password == swap.Password {
			r.SetBasicAuth(user, swap.ItsPassword)
		}
	}
}

func (p *Proxy) transport(from net.Addr) *http.Transport {
	return &http.Transport{
		DialContext:           (&net.Dialer{LocalAddr: from, Timeout: time.Minute}).DialContext,
		TLSClientConfig:       p.TLS.Clone(),
		TLSHandshakeTimeout:   time.Minute,
		ResponseHeaderTimeout: time.Minute,
		DisableKeepAlives:     true,
	}
}

// Serve answers on listener until that is closed.
func (p *Proxy) Serve(listener net.Listener) error {
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { p.route(r.Out, p.Swapped()) }, Transport: p.transport(source)}
	// A dead BMC sends no 502.
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	return ServeTLS(listener, p.certificate, func(w http.ResponseWriter, r *http.Request) {
		if delay := p.Traffic().Delay; delay > 0 {
			// The server notices that a client has left only once it has read the body.
			body, _ := io.ReadAll(io.LimitReader(r.Body, maxBody)) // A failure ends the context.
			r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
			select {
			case <-time.After(delay):
			case <-r.Context().Done():
				p.logRequest(r, statusClientLeft)
				return
			}
		}
		swap, replay := p.Swapped(), p.Replay
		if swap != nil {
			replay = swap.Replay
		}
		switch traffic := p.Traffic(); {
		case traffic.Redirect:
			p.logRequest(r, http.StatusTemporaryRedirect)
			http.Redirect(w, r, "https://"+p.Decoy.String()+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		case traffic.Status != 0:
			p.logRequest(r, traffic.Status)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(traffic.Status)
			fmt.Fprint(w, `{"error": {"code": "Base.1.0.InternalError", "message": "The lab has broken this BMC."}}`)
		case replay != nil:
			p.replay(w, r, replay, swap)
		default:
			proxy.ServeHTTP(w, r)
		}
	})
}

func (p *Proxy) certificate() *tls.Certificate {
	if p.Traffic().ForeignCertificate {
		return &p.Foreign
	}
	return &p.Trusted
}

func (p *Proxy) logRequest(r *http.Request, status int) { fmt.Fprintln(p.Log, LogLine(r, status)) }

// LogLine formats a request as sushy-emulator's log does.
func LogLine(r *http.Request, status int) string {
	client, _, _ := net.SplitHostPort(r.RemoteAddr)
	return fmt.Sprintf(`%s %s "%s %s %s" %d -`, time.Now().UTC().Format(journal.TimeLayout), client, r.Method, r.URL.EscapedPath(), r.Proto, status)
}

// ServeTLS serves as sushy-emulator does: HTTP/1.1, and one request on a
// connection. So a fault that begins or ends affects the next request.
func ServeTLS(listener net.Listener, certificate func() *tls.Certificate, handler http.HandlerFunc) error {
	server := &http.Server{Handler: handler, ReadTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0)}
	server.SetKeepAlivesEnabled(false)
	return server.Serve(tls.NewListener(listener, &tls.Config{
		MinVersion:             tls.VersionTLS12,
		SessionTicketsDisabled: true,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate(), nil },
	}))
}
