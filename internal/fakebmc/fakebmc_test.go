package fakebmc

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func send(b *BMC, password, method, path, body string) int {
	req, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	req.SetBasicAuth("admin", password)
	b.ServeHTTP(w, req)
	return w.Code
}

func TestAOneTimeOverrideLastsOneBoot(t *testing.T) {
	var events []string
	b := New(Config{Username: "admin", Password: "pw", OnPower: func(source string) { events = append(events, source) }})
	assert.Equal(t, http.StatusNoContent,
		send(b, "pw", http.MethodPatch, SystemPath, `{"Boot":{"BootSourceOverrideEnabled":"Once","BootSourceOverrideTarget":"Pxe"}}`))
	for _, reset := range []string{"On", "On", "ForceRestart", "GracefulShutdown"} {
		assert.Equal(t, http.StatusNoContent, send(b, "pw", http.MethodPost, resetPath, `{"ResetType":"`+reset+`"}`))
	}
	assert.Equal(t, []string{BootNetwork, BootDisk}, b.Boots())
	assert.Equal(t, []string{BootNetwork, BootDisk, ""}, events)
	assert.False(t, b.PoweredOn())
}

func TestRefusedRequestsAreRecordedAndChangeNothing(t *testing.T) {
	b := New(Config{Username: "admin", Password: "pw"})
	assert.Equal(t, http.StatusOK, send(b, "wrong", http.MethodGet, rootPath, ""), "the service root is public")
	assert.Equal(t, http.StatusUnauthorized, send(b, "wrong", http.MethodPost, resetPath, `{"ResetType":"On"}`))
	assert.Equal(t, http.StatusBadRequest, send(b, "pw", http.MethodPost, resetPath, `{"ResetType":"Nmi"}`))
	assert.Equal(t, http.StatusBadRequest, send(b, "pw", http.MethodPatch, SystemPath, `{"Boot":{"BootSourceOverrideTarget":"Floppy"}}`))
	b.SetFault(Status(http.StatusBadGateway))
	assert.Equal(t, http.StatusBadGateway, send(b, "pw", http.MethodPost, resetPath, `{"ResetType":"On"}`))

	assert.Len(t, b.Requests(), 5)
	assert.Len(t, b.Writes(), 4)
	assert.Empty(t, b.Resets())
	assert.Equal(t, Override{Enabled: "Disabled", Target: "None"}, b.Override())
}

func TestPowerAndIdentityCanChangeWithoutARequest(t *testing.T) {
	b := New(Config{Username: "admin", Password: "pw", SerialNumber: "old", SKU: "7XK2", Manufacturer: "Dell Inc."})
	get := func(path string) string {
		req, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		req.SetBasicAuth("admin", "pw")
		b.ServeHTTP(w, req)
		return w.Body.String()
	}
	assert.NotContains(t, get(SystemPath), "UUID")
	b.SetIdentity("new", "4c4c4544-0001", []NIC{{MAC: "52:54:00:00:00:02"}})
	for _, property := range []string{`"SerialNumber":"new"`, `"UUID":"4c4c4544-0001"`, `"SKU":"7XK2"`, `"Manufacturer":"Dell Inc."`} {
		assert.Contains(t, get(SystemPath), property)
	}
	assert.Contains(t, get(nicsPath+"/0"), "52:54:00:00:00:02")

	b.PowerOn()
	b.PowerOn()
	assert.True(t, b.PoweredOn())
	assert.Equal(t, []string{BootDisk}, b.Boots())
	assert.Empty(t, b.Writes())
}
