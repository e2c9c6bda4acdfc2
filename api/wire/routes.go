// Package wire is the contract between the provider's callback server and the
// inspector: the routes, the kernel parameters and the request bodies. It is
// version 4.5 of the Beskar7 contract. Nothing is negotiated, so both ends
// ignore parameters and fields that they do not know.
package wire

import (
	"net/url"
	"strings"
)

// ContractVersion is what an inspector puts in its report.
const ContractVersion = "v4.5"

// Route is a callback endpoint, written as a net/http path pattern.
type Route string

// The callback routes. RouteBoot is authenticated by the nonce in its path,
// the others by the host's bearer token.
const (
	RouteBoot            Route = "/api/v1/boot/{namespace}/{host}/{nonce}"
	RouteInspection      Route = "/api/v1/inspection/{namespace}/{host}"
	RouteBootstrap       Route = "/api/v1/bootstrap/{namespace}/{host}"
	RouteProvisioned     Route = "/api/v1/provisioned/{namespace}/{host}"
	RouteProvisionFailed Route = "/api/v1/provision-failed/{namespace}/{host}"
	// RouteNetworkData gives the OS's network-config. It answers 404 only if there is none to
	// give, and 409 if there should be.
	RouteNetworkData Route = "/api/v1/network-data/{namespace}/{host}"
	// RouteCleaned takes a Status, and RouteCleanFailed a Failure. They end a run in ModeClean or ModeErase.
	RouteCleaned     Route = "/api/v1/cleaned/{namespace}/{host}"
	RouteCleanFailed Route = "/api/v1/clean-failed/{namespace}/{host}"
	// RouteErase takes a Report, and answers with an EraseOrder if that is from the right
	// server, and else with 409. It and RouteEraseProgress are this project's additions.
	RouteErase         Route = "/api/v1/erase/{namespace}/{host}"
	RouteEraseProgress Route = "/api/v1/erase-progress/{namespace}/{host}"
)

// URL returns the address of a bearer route for one host. base is the
// manager's --bootstrap-url-base.
func (r Route) URL(base, namespace, host string) string {
	fill := strings.NewReplacer("{namespace}", url.PathEscape(namespace), "{host}", url.PathEscape(host))
	return strings.TrimRight(base, "/") + fill.Replace(string(r))
}

// BootURL returns the address from which a host fetches its boot script. It
// holds the nonce, so it must not be logged.
func BootURL(base, namespace, host, nonce string) string {
	return strings.Replace(RouteBoot.URL(base, namespace, host), "{nonce}", url.PathEscape(nonce), 1)
}

// NonceParameter is the query parameter that stands in for the nonce in
// RouteBoot's path. iPXE prints each URL on the console, except for its query.
const NonceParameter = "nonce"

// NetbootPath is where the first boot stage answers, on its own listener. An
// iPXE client names itself in the query: NetbootPath + "?mac=52:54:00:00:00:01".
const NetbootPath = "/netboot"

// ProviderID returns the Cluster API provider ID of a host.
func ProviderID(namespace, host string) string {
	return "b7://" + namespace + "/" + host
}
