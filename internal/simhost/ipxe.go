package simhost

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// RetryPause is the time between two tries of a network boot.
const RetryPause = 2 * time.Second

const (
	fetchTimeout = 15 * time.Second
	maxScript    = 64 << 10
)

// chainLine matches the only iPXE command that is needed to start the inspector.
var chainLine = regexp.MustCompile(`(?m)^chain (\S+)(?: \|\| sleep (\d+))?$`)

var errNothingToInstall = errors.New("nothing to install, starting the local disk")

// netboot returns the inspector's kernel line.
func (h *Host) netboot(ctx context.Context) (wire.Params, error) {
	lease, err := h.config.Lease(ctx)
	if err != nil {
		return wire.Params{}, err
	}
	var params wire.Params
	retries := lease.Retries
	// If the power goes, err is that of the last attempt.
	_ = wait.DelayFunc(func() time.Duration { return RetryPause }).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		params, err = h.chain(ctx, lease)
		if err == nil || errors.Is(err, errNothingToInstall) || retries == 0 {
			return true, nil
		}
		retries--
		h.printf(ctx, "iPXE: %v; trying again", err)
		return false, nil
	})
	return params, err
}

// chain fetches the first stage's script, and the one that it leads to.
func (h *Host) chain(ctx context.Context, lease Lease) (wire.Params, error) {
	client := h.ipxeClient(lease.CA)
	first, err := fetch(ctx, client, "https://"+lease.Netboot+wire.NetbootPath+"?mac="+h.config.BMC.NICs[0].MAC)
	if err != nil {
		return wire.Params{}, err
	}
	err = errNothingToInstall
	for _, chain := range chainLine.FindAllStringSubmatch(first, -1) {
		var script string
		if script, err = fetch(ctx, client, chain[1]); err == nil {
			return wire.ParseKernelLine(script)
		}
		seconds, _ := strconv.Atoi(chain[2]) // The last attempt has no pause.
		sleep(ctx, time.Duration(seconds)*time.Second)
	}
	return wire.Params{}, err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// ipxeClient, like iPXE, speaks only TLS 1.2 and trusts only the pinned CA.
func (h *Host) ipxeClient(ca []byte) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &http.Client{Timeout: fetchTimeout, Transport: &http.Transport{
		DialContext:       h.config.Dial,
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, MaxVersion: tls.VersionTLS12},
	}}
}

// fetch keeps the address out of its errors, since it may hold the boot nonce.
func fetch(ctx context.Context, client *http.Client, address string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", errors.New("the script's address is no URL")
	}
	response, err := client.Do(request)
	if err != nil {
		return "", errors.Unwrap(err) // It is a *url.Error, which quotes the address.
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the manager answered %s", response.Status)
	}
	script, err := io.ReadAll(io.LimitReader(response.Body, maxScript))
	return string(script), err
}
