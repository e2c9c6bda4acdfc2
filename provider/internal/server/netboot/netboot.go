// Package netboot is the first boot stage. It tells an iPXE client, known only
// by its MAC address, either to fetch its boot script or to start its own disk.
//
// A MAC can be spoofed. The damage is limited by the allowed networks, by the
// short time in which a host is due, by the nonce serving one address only, and
// by the refusal of other servers' addresses.
package netboot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootclient"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
)

// chainScript tries three times, so that a manager's restart does not cost a
// run. A chain that succeeds never returns.
func chainScript(url string) string {
	attempt := "imgfree\nchain " + url
	return "#!ipxe\n" + strings.Repeat(attempt+" || sleep 5\n", 2) + attempt + "\n"
}

// MACIndex is the cache index that MACs fills.
const MACIndex = "netboot.mac"

// MACs returns the addresses by which a PhysicalHost is known, in one spelling.
func MACs(obj client.Object) []string {
	host := obj.(*infrav1.PhysicalHost)
	var macs []string
	for _, text := range append([]string{host.Spec.BootMACAddress}, host.Status.HardwareDetails.MACAddresses...) {
		if mac, err := net.ParseMAC(text); err == nil && !slices.Contains(macs, mac.String()) {
			macs = append(macs, mac.String())
		}
	}
	return macs
}

// Config is what the first boot stage needs.
type Config struct {
	// Cache finds hosts by MACIndex, and by bootclient.AddressIndex. It may lag,
	// so it decides nothing else while the API server answers.
	Cache client.Reader
	// Client must read from the API server.
	Client client.Client
	// API is the manager's --bootstrap-url-base.
	API            string
	Allowed        httpserver.Networks
	TrustedProxies httpserver.Networks
	Log            logr.Logger
}

type handler struct {
	Config

	// Outsiders have a limiter of their own, so that they cannot fill this one.
	limiter, outsiders httpserver.Limiter
}

// NewHandler returns the handler of the first boot stage's listener.
func NewHandler(config Config) http.Handler {
	h := &handler{Config: config}
	return httpserver.Routes(map[string]http.HandlerFunc{wire.NetbootPath: httpserver.Only(http.MethodGet, h.serve)})
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) {
	peer := httpserver.ClientAddr(r, h.TrustedProxies)
	log := h.Log.WithValues("peer", peer.String())
	allowed, limiter := h.Allowed.Contains(peer), &h.limiter
	if !allowed {
		limiter = &h.outsiders
	}
	if !limiter.Allow(peer, time.Now()) {
		httpserver.TooManyRequests(w)
		return
	}
	if !allowed {
		log.Info("Refused a client outside --netboot-allowed-cidrs")
		http.Error(w, "forbidden", http.StatusForbidden)
		return
	}

	mac := bootscript.ParseMAC(r.URL.Query().Get("mac"))
	log = log.WithValues("mac", mac.String())
	url, err := h.bootURL(r.Context(), mac, peer)
	switch {
	case err == nil:
		log.Info("Sent a client to the inspector")
		httpserver.WriteSecret(w, "text/plain", []byte(chainScript(url)))
	case token.IsDenied(err):
		log.Info("Sent a client to its disk", "cause", err.Error())
		httpserver.WriteSecret(w, "text/plain", []byte(h.localDisk(r.Context(), mac)))
	default:
		log.Error(err, "Cannot tell what a client should boot")
		http.Error(w, "service unavailable", http.StatusServiceUnavailable)
	}
}

// bootURL returns a token.Denied for a client that should start its disk.
func (h *handler) bootURL(ctx context.Context, mac net.HardwareAddr, peer netip.Addr) (string, error) {
	if mac == nil {
		return "", token.Denied("the request names no MAC address; chain to " + wire.NetbootPath + "?mac=${netX/mac}")
	}
	var hosts infrav1.PhysicalHostList
	if err := h.Cache.List(ctx, &hosts, client.MatchingFields{MACIndex: mac.String()}); err != nil {
		return "", err
	}
	if len(hosts.Items) == 0 {
		return "", token.Denied("no host has this MAC address; if one should, set its spec.bootMACAddress")
	}
	cached := &hosts.Items[0]
	if len(hosts.Items) > 1 {
		if cached = ownership.HostInUse(hosts.Items); cached == nil {
			return "", token.Denied(fmt.Sprintf("hosts %s and %s share this MAC address; correct or delete one",
				client.ObjectKeyFromObject(&hosts.Items[0]), client.ObjectKeyFromObject(&hosts.Items[1])))
		}
	}
	key := client.ObjectKeyFromObject(cached)

	var url string
	err := patcher.Retry(func() (err error) {
		url, err = h.hostBootURL(ctx, key, mac, peer)
		return err
	})
	if err != nil && !token.IsDenied(err) && lifecycle.Provisioned(&cached.Status) {
		// A server that is in service must start even while Kubernetes is down.
		err = errors.Join(token.Denied("it was last seen provisioned"), err)
	}
	if err != nil {
		return "", fmt.Errorf("host %s: %w", key, err)
	}
	return url, nil
}

func (h *handler) hostBootURL(ctx context.Context, key client.ObjectKey, mac net.HardwareAddr, peer netip.Addr) (string, error) {
	host := &infrav1.PhysicalHost{}
	if err := h.Client.Get(ctx, key, host); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	if !slices.Contains(MACs(host), mac.String()) {
		return "", token.Denied("it is gone, or no longer has this MAC address")
	}
	// Most boots are of live nodes, and a whole rack of them may start at once.
	if lifecycle.Provisioned(&host.Status) && ownership.JobOf(host) == nil {
		return "", token.Denied("it is provisioned")
	}
	runs := run.NewStore(h.Client)
	current, err := runs.Open(ctx, host)
	if err != nil {
		return "", err
	}
	if err := runs.Admit(ctx, current, wire.RouteBoot); err != nil {
		return "", err
	}
	if err := bootclient.Check(ctx, h.Cache, peer, current); err != nil {
		return "", err
	}
	credentials := current.Credentials
	if err := credentials.CheckNonce(credentials.Nonce(), peer.String(), time.Now()); err != nil {
		return "", fmt.Errorf("its nonce is refused: %w", err)
	}
	query := fmt.Sprintf("?mac=%s&%s=%s", mac, wire.NonceParameter, credentials.Nonce())
	return wire.BootURL(h.API, host.Namespace, host.Name, "script") + query, nil
}

// A BIOS numbers its disks from firstDrive. biosDrives of them are tried.
const firstDrive, biosDrives = 0x80, 32

const bootPartition = "${efi/" + wire.BootPartitionVariable + ":string}"

// localDisk returns the script that starts the installed OS.
//
// Some BIOSes halt when iPXE exits, so there it boots the first disk that has a boot
// sector, beginning behind any data disk of which the inspector has told.
//
// UEFI may first spend minutes on other kinds of network boot, so there it starts the
// partition that the inspector named, and no other: a second disk may hold someone
// else's OS. Failing that it exits with an error, without which UEFI would open its
// menu and not try its next boot option.
func (h *handler) localDisk(ctx context.Context, mac net.HardwareAddr) string {
	var bios strings.Builder
	skipped := h.skippedDrives(ctx, mac)
	for i := range biosDrives {
		fmt.Fprintf(&bios, "sanboot --no-describe --drive %#x ||\n", firstDrive+(skipped+i)%biosDrives)
	}
	return `#!ipxe
echo Beskar7: nothing to install, starting the local disk
iseq ${platform} efi && goto uefi ||
` + bios.String() + `exit
:uefi
isset ` + bootPartition + ` && sanboot --no-describe --drive 0 --uuid ` + bootPartition + ` ||
echo Beskar7: leaving the choice of disk to the firmware
exit 1
`
}

// skippedDrives reads the cache, since a server must start even while Kubernetes is down.
func (h *handler) skippedDrives(ctx context.Context, mac net.HardwareAddr) int {
	var hosts infrav1.PhysicalHostList
	if err := h.Cache.List(ctx, &hosts, client.MatchingFields{MACIndex: mac.String()}); err != nil {
		return 0
	}
	for _, host := range hosts.Items {
		if report := host.Status.InspectionReport; report != nil {
			return max(0, int(report.BIOSDrive))
		}
	}
	return 0
}
