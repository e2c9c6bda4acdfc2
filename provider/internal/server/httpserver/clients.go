package httpserver

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Networks is a set of IP addresses.
type Networks []netip.Prefix

// ParseNetworks reads entries that are each a CIDR or one IP address.
func ParseNetworks(entries []string) (Networks, error) {
	var networks Networks
	for _, entry := range entries {
		prefix, err := netip.ParsePrefix(entry)
		if addr, addrErr := netip.ParseAddr(entry); addrErr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is neither an IP address nor a CIDR such as 192.0.2.0/24", entry)
		}
		// Clients' addresses are compared as IPv4, so a mapped entry would match none.
		if addr := prefix.Masked().Addr(); addr.Is4In6() {
			prefix = netip.PrefixFrom(addr.Unmap(), prefix.Bits()-96)
		}
		networks = append(networks, prefix)
	}
	return networks, nil
}

// Contains reports whether addr is in one of the networks.
func (n Networks) Contains(addr netip.Addr) bool {
	return slices.ContainsFunc(n, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// ClientAddr returns the TCP peer or, if that is a trusted proxy, the last
// X-Forwarded-For entry that is not one. Whatever comes before that entry was
// written by the client, so one that does not parse ends the search.
func ClientAddr(r *http.Request, proxies Networks) netip.Addr {
	peer := parseAddr(r.RemoteAddr)
	if !proxies.Contains(peer) {
		return peer
	}
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	for _, hop := range slices.Backward(hops) {
		addr := parseAddr(strings.TrimSpace(hop))
		if !addr.IsValid() {
			break
		}
		if !proxies.Contains(addr) {
			return addr
		}
	}
	return peer
}

// parseAddr reads an address with or without a port.
func parseAddr(text string) netip.Addr {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}

const (
	requestsPerSecond = 1
	burst             = 5
	// maxClients bounds a Limiter's memory. Only clients that were active within
	// the last few seconds count towards it.
	maxClients = 1 << 16
)

// Limiter allows each client address one request a second, in bursts of five.
// The zero value is ready to use.
type Limiter struct {
	mu      sync.Mutex
	buckets map[netip.Addr]*rate.Limiter
	swept   time.Time
}

// Allow reports whether a client may make a request now, and counts it.
func (l *Limiter) Allow(client netip.Addr, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.swept) > burst*time.Second {
		// A full bucket is the same as none.
		maps.DeleteFunc(l.buckets, func(_ netip.Addr, b *rate.Limiter) bool { return b.TokensAt(now) >= burst })
		l.swept = now
	}
	bucket := l.buckets[client]
	if bucket == nil {
		if len(l.buckets) >= maxClients {
			return false
		}
		if l.buckets == nil {
			l.buckets = map[netip.Addr]*rate.Limiter{}
		}
		bucket = rate.NewLimiter(requestsPerSecond, burst)
		l.buckets[client] = bucket
	}
	return bucket.AllowN(now, 1)
}

// TooManyRequests answers a request that a Limiter did not allow.
func TooManyRequests(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, "too many requests", http.StatusTooManyRequests)
}
