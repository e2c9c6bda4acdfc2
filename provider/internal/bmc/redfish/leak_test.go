package redfish

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

const proxyOfTheEnvironment = "proxy.invalid:3128"

// net/http reads the proxy variables once, so they are set before any test.
func TestMain(m *testing.M) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
		value := map[bool]string{false: "http://" + proxyOfTheEnvironment}[name == "NO_PROXY"]
		if os.Setenv(name, value) != nil || os.Setenv(strings.ToLower(name), value) != nil {
			os.Exit(1)
		}
	}
	m.Run()
}

func TestAProxyFromTheEnvironmentIsIgnored(t *testing.T) {
	for address, direct := range map[string]string{"https://bmc1.lab": "bmc1.lab.:443", "http://bmc1.lab": "bmc1.lab.:80"} {
		u, err := url.Parse(address)
		require.NoError(t, err)
		proxy, err := http.ProxyFromEnvironment(&http.Request{URL: u})
		require.NoError(t, err)
		require.Equal(t, proxyOfTheEnvironment, proxy.Host, "any other client would use it")

		r := newFixture(t, fakebmc.Config{}, nil)
		dialed := r.recordDials()
		r.conn.Address = address
		_, _ = r.client().probe(t.Context())
		assert.Equal(t, []string{direct}, dialed())
	}
}

func TestAnUnlistedAddressIsNeverDialed(t *testing.T) {
	r := newFixture(t, fakebmc.Config{}, nil)
	dialed := r.recordDials()
	proxy := r.behindProxy("http")
	for _, r.proxy = range []Proxy{r.proxy, {}} {
		p := r.startPool(logr.Discard())
		p.conn.Address = "https://bmc2.lab"
		requireReason(t, p.awaitObservation().Err, infrav1.CredentialsNotAuthorizedReason)
		requireReason(t, p.awaitOutcome(command("on", (*Client).PowerOn)), infrav1.CredentialsNotAuthorizedReason)
	}
	assert.Empty(t, dialed())
	assert.Empty(t, proxy.requests())
}

func TestEachCommandReadsTheSecretAgain(t *testing.T) {
	simulatePool(t, quirky(), nil, func(t *testing.T, p *poolFixture) {
		require.Nil(t, p.after(0).Err)
		requests := len(p.Requests())
		p.login.Annotations[infrav1.BMCAddressesAnnotation] = "example.com"
		_, _ = p.pool.Do(p.key, command("on", (*Client).PowerOn))
		requireReason(t, p.after(0).Err, infrav1.CredentialsNotAuthorizedReason)
		assert.Len(t, p.Requests(), requests)
	})
}

// everything uses each link that a BMC can give.
func everything(ctx context.Context, c *Client) error {
	if _, err := c.probe(ctx); err != nil {
		return err
	}
	if err := c.SetNetworkBoot(ctx); err != nil {
		return err
	}
	return c.PowerOn(ctx)
}

// pointingTo returns each way in which a BMC can send a client to target.
func pointingTo(target string) map[string]fakebmc.Fault {
	quoted := fmt.Sprintf("%q", target)
	nics := fakebmc.SystemPath + "/EthernetInterfaces"
	faults := map[string]fakebmc.Fault{
		"systems":     serving(map[string]string{"/redfish/v1/": `{"Systems":{"@odata.id":` + quoted + `}}`}),
		"system":      serving(map[string]string{systemsPath: `{"Members":[{"@odata.id":` + quoted + `}]}`}),
		"next page":   serving(map[string]string{systemsPath: `{"Members@odata.nextLink":` + quoted + `}`}),
		"NICs":        editing(`"`+nics+`"`, quoted),
		"NIC":         serving(map[string]string{nics: `{"Members":[{"@odata.id":` + quoted + `}]}`}),
		"settings":    editing(`"Model"`, `"@Redfish.Settings":{"SettingsObject":{"@odata.id":`+quoted+`}},"Model"`),
		"reset":       editing(`"`+fakebmc.SystemPath+`/Actions/ComputerSystem.Reset"`, quoted),
		"action info": editing(`"ResetType@Redfish.AllowableValues"`, `"@Redfish.ActionInfo":`+quoted+`,"Other"`),
	}
	// As a Location, any other target is a path on the BMC.
	if strings.Contains(target, "//") {
		faults["302 after a read"] = located(target, fakebmc.Status(http.StatusFound))
		for _, status := range []int{301, 302, 303, 307, 308} {
			faults[fmt.Sprint(status, " after a write")] = located(target, always(status))
		}
	}
	return faults
}

func TestNothingIsSentOffTheOrigin(t *testing.T) {
	const address = "https://bmc.site.lab"
	r := newFixture(t, fakebmc.Config{}, nil)
	r.login.Annotations[infrav1.BMCAddressesAnnotation] = "*.site.lab"
	dialed := r.recordDials()
	r.conn.Address = address
	for i, target := range []string{
		address + ":8443/elsewhere", "https://other.site.lab/elsewhere", "https://a.bmc.site.lab/elsewhere",
		"http://bmc.site.lab/elsewhere", "http://bmc.site.lab:443/elsewhere", "//other.site.lab/elsewhere",
		address + "@other.site.lab/elsewhere", "@other.site.lab/elsewhere", ".evil.test/elsewhere", "https://bmc.sİte.lab/elsewhere",
	} {
		for kind, fault := range pointingTo(target) {
			// Every way is tried with one target, and every target as a link and as a redirect.
			if i > 0 && kind != "systems" && kind != "302 after a read" {
				continue
			}
			r.SetFault(fault)
			err := everything(t.Context(), r.client())
			require.Error(t, err, "%s to %s", kind, target)
			assert.Contains(t, requireReason(t, err, infrav1.RedfishConnectionFailedReason), "another scheme, host or port", "%s to %s", kind, target)
		}
	}
	r.SetFault(located("https://other.site.lab/elsewhere", always(http.StatusAccepted)))
	require.NoError(t, r.client().PowerOn(t.Context()), "a task need not be followed")

	assert.Equal(t, []string{"bmc.site.lab.:443"}, dialed())
	for _, request := range r.Requests() {
		assert.NotContains(t, request.Path, "elsewhere")
	}
}

func TestAProxyCarriesNothingOffTheOrigin(t *testing.T) {
	for _, kind := range []string{"system", "302 after a read"} {
		r := newFixture(t, fakebmc.Config{}, pointingTo("http://example.com/")[kind])
		proxy := r.behindProxy("http")
		r.conn.Address = "http://bmc1.lab"
		requireReason(t, everything(t.Context(), r.client()), infrav1.RedfishConnectionFailedReason)
		for _, req := range proxy.requests() {
			assert.Equal(t, "bmc1.lab", req.Host)
		}
	}
}

func TestABMCCannotEchoTheCredentials(t *testing.T) {
	header := base64.StdEncoding.EncodeToString([]byte("admin:" + password))
	for _, echo := range []string{password, "Basic-" + header} {
		for name, fault := range map[string]fakebmc.Fault{
			"details":     editing("Beskar7", echo, "Simulated", echo, "SN1", echo[:3]+`\u0001`+echo[3:], `"OK"`, `"`+echo+`"`, `:"Off"`, `:"`+echo+`"`),
			"link":        serving(map[string]string{systemsPath: `{"Members":["/` + echo + `"]}`}),
			"list":        serving(map[string]string{systemsPath: `{"Members":["/1","/` + echo + `"]}`}),
			"no system":   serving(map[string]string{systemsPath: `{"Members":["/` + echo + `"]}`, "/" + echo: "{}"}),
			"bad link":    serving(map[string]string{systemsPath: `{"Members":["/%` + echo + `"]}`}),
			"redirect":    raw("HTTP/1.1 302 Found\r\nLocation: //" + echo + "/\r\n\r\n"),
			"error":       raw("HTTP/1.1 400 " + echo + "\r\n\r\n{\"error\":{\"code\":\"" + echo + "\"}}"),
			"status line": raw(echo + "\r\n\r\n"),
			"header":      raw("HTTP/1.1 200 OK\r\nContent-Length: " + echo + "\r\n\r\n"),
			"trailer":     raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n" + echo + "\r\n\r\n"),
		} {
			simulateCase(t, name, quirky(), fault, func(t *testing.T, r *fixture) {
				var said strings.Builder
				p := r.startPool(funcr.New(func(_, line string) { said.WriteString(line) }, funcr.Options{}))
				p.observe()
				seen := p.after(0)
				require.NotNil(t, seen, name)
				require.NoError(t, json.NewEncoder(&said).Encode(seen))
				assert.NotContains(t, said.String(), password, name)
				assert.NotContains(t, said.String(), strings.TrimRight(header, "="), name)
			})
		}
	}
}

func TestAnAddressCannotBeUsedToGuessThePassword(t *testing.T) {
	r := newFixture(t, fakebmc.Config{}, fakebmc.Status(http.StatusNotAcceptable))
	for _, path := range []string{"/", systemsPath + "/"} {
		messages := map[string]bool{}
		for _, guess := range []string{password, "letmein"} {
			r.conn.Address = r.listener.URL + path + guess
			_, err := r.client().probe(t.Context())
			require.Error(t, err)
			messages[strings.ReplaceAll(err.Error(), guess, "")] = true
		}
		assert.Len(t, messages, 1)
	}
}

// FuzzReplies serves one body in place of one resource.
func FuzzReplies(f *testing.F) {
	paths := []string{
		serviceRoot + "/", systemsPath, fakebmc.SystemPath, fakebmc.SystemPath + "/Settings", fakebmc.SystemPath + "/ResetActionInfo",
		fakebmc.SystemPath + "/EthernetInterfaces", firstNIC, serviceRoot + "/TaskService/Tasks/0",
	}
	for i, body := range []string{
		`{"Systems":"//x"}`, `{"Members":[null,{"href":"/a b"}],"Members@odata.nextLink":"/redfish/v1/Systems"}`,
		`{"PowerState":"off","Model":"` + password + `","Boot":null,"Actions":{"#ComputerSystem.Reset":{"target":"/?%"}}}`,
		`{"Boot":{"BootSourceOverrideTarget":"Cd"},"@odata.etag":"W/"}`, `{"Parameters":[{"Name":"ResetType","AllowableValues":[""]}]}`,
		"null", `{"MACAddress":"a:b","IPv6Addresses":[{"Address":"fe80::1%x"}]}`, `{"TaskState":"Killed"}`,
	} {
		f.Add(uint8(i), body)
	}
	f.Fuzz(func(t *testing.T, resource uint8, body string) {
		simulate(t, quirky(fakebmc.SettingsOnly, fakebmc.ActionInfo, fakebmc.Tasks), func(t *testing.T, r *fixture) {
			r.SetFault(serving(map[string]string{paths[int(resource)%len(paths)]: body}))
			c := r.client()
			if system, err := c.probe(t.Context()); err == nil {
				assert.NotContains(t, fmt.Sprint(system), password)
				assert.LessOrEqual(t, len(system.Details.Model), maxTextSize)
			}
			if err := everything(t.Context(), c); err != nil {
				var failure *Error
				require.ErrorAs(t, err, &failure)
				assert.NotContains(t, failure.Message, password)
				assert.Less(t, len(failure.Message), 4<<10)
			}
		})
	})
}
