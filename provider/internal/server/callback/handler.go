// Package callback serves the routes that a booting server calls. It changes no
// status: what it learns reaches the host controller as a signed annotation, so
// it can run on every replica, and a paused host loses nothing.
package callback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/semaphore"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
	"github.com/beskar7-lab/beskar7/provider/internal/server/medium"
)

// Config is what the routes need.
type Config struct {
	// Client must read from the API server. A cache could still show a claim
	// that has ended, or not yet show one that has begun.
	Client client.Client
	// Cache finds hosts and machines by bootclient.AddressIndex, for the boot route, and has
	// ownership.Indexes, for the erase route.
	Cache client.Reader
	// Namespaces are those whose hosts are served. Empty means all.
	Namespaces     []string
	Scripts        bootscript.Renderer
	Media          *medium.Maker
	TrustedProxies httpserver.Networks
	// Changes wakes a bootstrap request that is being held, for at most Hold.
	Changes *Changes
	Hold    time.Duration
	Log     logr.Logger
	// Now is the clock. Nil means time.Now.
	Now func() time.Time
}

// How many requests may work at once. The others wait for their turn.
const (
	// A lookup comes before authentication, so these bound what an unauthenticated client can
	// ask of the API server, and keep one such client from using it all. Yet behind
	// a proxy a whole fleet is one client, and all of it must be answered in time.
	lookupsPerClient = 16
	lookupsInAll     = 64
	// requestsPerHost bounds the memory that one token can fill with bodies.
	requestsPerHost = 8
)

type handler struct {
	Config

	runs     run.Store
	admitted admissions
	limiter  httpserver.Limiter
	clients  semaphore.PerKey[netip.Addr]
	lookups  semaphore.PerKey[struct{}]
	hosts    semaphore.PerKey[client.ObjectKey]
}

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=physicalhosts,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=get

func newHandler(config Config) *handler {
	if config.Now == nil {
		config.Now = time.Now
	}
	h := &handler{Config: config, runs: run.NewStore(config.Client)}
	h.clients.Limit, h.lookups.Limit, h.hosts.Limit = lookupsPerClient, lookupsInAll, requestsPerHost
	return h
}

// NewHandler returns all routes of the callback server.
func NewHandler(config Config) http.Handler {
	h := newHandler(config)
	return httpserver.Routes(map[string]http.HandlerFunc{
		string(wire.RouteBoot):            httpserver.Only(http.MethodGet, h.boot),
		string(wire.RouteMedia):           h.media,
		string(wire.RouteBootstrap):       httpserver.Only(http.MethodGet, h.bearer(h.bootstrap)),
		string(wire.RouteNetworkData):     httpserver.Only(http.MethodGet, h.bearer(h.networkData)),
		string(wire.RouteInspection):      httpserver.Only(http.MethodPost, h.bearer(h.inspection)),
		string(wire.RouteProvisioned):     httpserver.Only(http.MethodPost, h.bearer(h.succeeded)),
		string(wire.RouteProvisionFailed): httpserver.Only(http.MethodPost, h.bearer(h.failed)),
		string(wire.RouteErase):           httpserver.Only(http.MethodPost, h.bearer(h.erase)),
		string(wire.RouteEraseProgress):   httpserver.Only(http.MethodPost, h.bearer(h.eraseProgress)),
		string(wire.RouteCleaned):         httpserver.Only(http.MethodPost, h.bearer(h.succeeded)),
		string(wire.RouteCleanFailed):     httpserver.Only(http.MethodPost, h.bearer(h.failed)),
		"/healthz":                        func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok")) },
	})
}

// statusError is a failure with an HTTP status of its own.
type statusError struct {
	status int
	cause  error
}

func (e statusError) Error() string { return e.cause.Error() }
func (e statusError) Unwrap() error { return e.cause }

type bearerRoute func(http.ResponseWriter, *http.Request, *run.Run) error

// bearer authenticates before the route reads a byte of the body, and turns the
// route's error into an answer that reveals nothing.
func (h *handler) bearer(route bearerRoute) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := h.serveBearer(w, r, route)
		if err == nil {
			return
		}
		// An inspector gives up on 401, so that is kept for a definite refusal.
		status := http.StatusServiceUnavailable
		if known, ok := errors.AsType[statusError](err); ok {
			status = known.status
		} else if token.IsDenied(err) {
			status = http.StatusUnauthorized
		}
		h.logFailure(r, status, err)
		writeJSON(w, status, map[string]string{"error": strings.ToLower(http.StatusText(status))})
		if status == http.StatusRequestEntityTooLarge {
			// Some clients read no answer until they have sent everything.
			_ = http.NewResponseController(w).Flush()
			_, _ = io.CopyN(io.Discard, r.Body, wire.MaxReportSize)
		}
	}
}

func (h *handler) serveBearer(w http.ResponseWriter, r *http.Request, route bearerRoute) error {
	current, err := h.authenticate(r)
	if err != nil {
		return err
	}
	release, err := h.hosts.Acquire(r.Context(), hostKey(r))
	if err != nil {
		return err
	}
	defer release()
	return route(w, r, current)
}

// logger names the route by its pattern, because the path may hold a nonce or a key.
func (h *handler) logger(r *http.Request) logr.Logger {
	return h.Log.WithValues("route", r.Pattern, "host", fmt.Sprintf("%.320s", hostKey(r)),
		"peer", httpserver.ClientAddr(r, h.TrustedProxies).String())
}

func (h *handler) logFailure(r *http.Request, status int, err error) {
	switch {
	case errors.Is(r.Context().Err(), context.Canceled), errors.Is(err, run.ErrNotYet):
		h.logger(r).V(1).Info("Request not served", "cause", err.Error())
	case status >= http.StatusInternalServerError:
		h.logger(r).Error(err, "Request failed", "status", status)
	default:
		h.logger(r).Info("Request refused", "status", status, "cause", err.Error())
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	data, _ := json.Marshal(body) // The bodies hold only texts, numbers and booleans.
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	_, _ = w.Write(data)
}
