package bmc

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
)

// requestTimeout bounds one request, to an emulator that may be starting.
const requestTimeout = time.Minute

// probe reads the system. The emulator redefines the domain on the first read,
// so this also keeps that from racing with a client's change of boot order.
func (c Config) probe(ctx context.Context) error { return c.request(ctx, http.MethodGet, "", "") }

// SetNetworkBoot makes the system's next power-on a network boot.
func (c Config) SetNetworkBoot(ctx context.Context) error {
	return c.request(ctx, http.MethodPatch, "", `{"Boot": {"BootSourceOverrideTarget": "Pxe", "BootSourceOverrideEnabled": "Once"}}`)
}

// PowerOn switches the system on.
func (c Config) PowerOn(ctx context.Context) error {
	return c.request(ctx, http.MethodPost, "/Actions/ComputerSystem.Reset", `{"ResetType": "On"}`)
}

// request calls a path below the system's, from the loopback address.
func (c Config) request(ctx context.Context, method, path, body string) error {
	request, err := http.NewRequestWithContext(ctx, method, c.URL()+"/redfish/v1/Systems/"+c.SystemID+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.SetBasicAuth(c.Username, c.Password)
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	from := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	if !c.Address.Addr().Unmap().Is4() {
		from.IP = net.IPv6loopback
	}
	client := http.Client{
		Timeout: requestTimeout,
		Transport: &http.Transport{
			DialContext:       (&net.Dialer{LocalAddr: from}).DialContext,
			TLSClientConfig:   c.Authority.ClientConfig(),
			DisableKeepAlives: true,
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %s", method, request.URL, response.Status)
	}
	return nil
}
