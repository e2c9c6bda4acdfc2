package sheet

import (
	"errors"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

// Address returns a BMC's URL for a URL, an IP address or a name. Without a scheme it means https.
// Its error follows the address in a sentence, and does not repeat it.
func Address(text string) (string, error) {
	if strings.Contains(text, "@") {
		return "", errors.New("has a login in it; remove that, since it belongs in the Secret")
	}
	if ip, err := netip.ParseAddr(text); err == nil && ip.Is6() {
		text = "[" + text + "]"
	}
	bare := !strings.Contains(text, "://")
	if bare {
		text = "https://" + text
	}
	malformed := errors.New("is no address; write it as 192.0.2.10, bmc-1.example.com or https://192.0.2.10:8443/redfish/v1/Systems/1")
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || strings.ContainsAny(text, "?# ") || !access.IsHost(u.Hostname()) {
		return "", malformed
	}
	host := strings.ToLower(u.Hostname())
	// A word such as TBD or DHCP would else be enrolled, and put on the allow-list.
	if bare && !strings.ContainsAny(strings.TrimSuffix(host, "."), ".:") {
		return "", errors.New("is neither an IP address nor a full name; write it as 192.0.2.10 or bmc-1.example.com")
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.Unmap().Is6() {
		host = "[" + ip.String() + "]"
	} else if err == nil {
		host = ip.Unmap().String()
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return "", malformed
		}
		host += ":" + strconv.FormatUint(port, 10)
	}
	path := strings.TrimRight(u.EscapedPath(), "/")
	if path != "" && strings.Trim(path, "/.0123456789") == "" {
		return "", errors.New("ends in a prefix length or a netmask; remove that")
	}
	return u.Scheme + "://" + host + path, nil
}
