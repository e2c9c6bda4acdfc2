package fakebmc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
)

const (
	rootPath    = "/redfish/v1/"
	systemsPath = rootPath + "Systems"
	nicsPath    = SystemPath + "/EthernetInterfaces"
	resetPath   = SystemPath + "/Actions/ComputerSystem.Reset"

	maxBodySize = 64 << 10
)

var (
	overrideModes = []string{"Disabled", "Once", "Continuous"}
	bootTargets   = []string{"None", BootNetwork, BootDisk}
)

type object = map[string]any

func link(path string) object { return object{"@odata.id": path} }

// ServeHTTP records the request and hands it to the fault, or else the service.
func (b *BMC) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodySize))
	if err != nil {
		writeError(w, http.StatusBadRequest, "UnrecognizedRequestBody")
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	b.mu.Lock()
	b.requests = append(b.requests, Request{
		Method: r.Method, Path: r.URL.Path, Body: string(body),
		HadCredentials: r.Header.Get("Authorization") != "",
	})
	fault := b.fault
	b.mu.Unlock()

	if fault != nil {
		fault(w, r, b.service)
		return
	}
	b.service.ServeHTTP(w, r)
}

func (b *BMC) newService() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+rootPath+"{$}", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, object{"@odata.id": rootPath, "RedfishVersion": "1.6.0", "Systems": link(systemsPath)})
	})
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET " + systemsPath:        b.getSystems,
		"GET " + SystemPath:         b.getSystem,
		"PATCH " + SystemPath:       b.patchSystem,
		"POST " + resetPath:         b.postReset,
		"GET " + nicsPath:           b.getNICs,
		"GET " + nicsPath + "/{id}": b.getNIC,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if username, password, _ := r.BasicAuth(); username != b.config.Username || password != b.config.Password {
				writeError(w, http.StatusUnauthorized, "NoValidSession")
				return
			}
			handler(w, r)
		})
	}
	return mux
}

func (b *BMC) getSystems(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, object{"Members": []object{link(SystemPath)}})
}

func (b *BMC) getSystem(w http.ResponseWriter, _ *http.Request) {
	power, override := "Off", b.Override()
	if b.PoweredOn() {
		power = "On"
	}
	writeJSON(w, http.StatusOK, object{
		"@odata.id":          SystemPath,
		"Manufacturer":       "Beskar7",
		"Model":              "Simulated server",
		"SerialNumber":       b.config.SerialNumber,
		"PowerState":         power,
		"Status":             object{"Health": "OK", "HealthRollup": "OK", "State": "Enabled"},
		"EthernetInterfaces": link(nicsPath),
		"Boot": object{
			"BootSourceOverrideEnabled":                        override.Enabled,
			"BootSourceOverrideTarget":                         override.Target,
			"BootSourceOverrideTarget@Redfish.AllowableValues": bootTargets,
			"BootSourceOverrideMode":                           "UEFI",
		},
		"Actions": object{"#ComputerSystem.Reset": object{"target": resetPath}},
	})
}

func (b *BMC) patchSystem(w http.ResponseWriter, r *http.Request) {
	var patch struct{ Boot Override }
	if err := json.NewDecoder(r.Body).Decode(&patch); err != nil {
		writeError(w, http.StatusBadRequest, "MalformedJSON")
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	next := Override{
		Enabled: cmp.Or(patch.Boot.Enabled, b.override.Enabled),
		Target:  cmp.Or(patch.Boot.Target, b.override.Target),
	}
	if !slices.Contains(overrideModes, next.Enabled) || !slices.Contains(bootTargets, next.Target) {
		writeError(w, http.StatusBadRequest, "PropertyValueNotInList")
		return
	}
	b.override = next
	w.WriteHeader(http.StatusNoContent)
}

func (b *BMC) postReset(w http.ResponseWriter, r *http.Request) {
	var action struct{ ResetType string }
	if err := json.NewDecoder(r.Body).Decode(&action); err != nil {
		writeError(w, http.StatusBadRequest, "MalformedJSON")
		return
	}
	booted, known := b.reset(action.ResetType)
	if !known {
		writeError(w, http.StatusBadRequest, "ActionParameterNotSupported")
		return
	}
	if booted != "" && b.config.OnBoot != nil {
		b.config.OnBoot(booted)
	}
	w.WriteHeader(http.StatusNoContent)
}

func (b *BMC) getNICs(w http.ResponseWriter, _ *http.Request) {
	members := make([]object, len(b.config.NICs))
	for i := range members {
		members[i] = link(nicsPath + "/" + strconv.Itoa(i))
	}
	writeJSON(w, http.StatusOK, object{"Members": members})
}

func (b *BMC) getNIC(w http.ResponseWriter, r *http.Request) {
	i, err := strconv.Atoi(r.PathValue("id"))
	if err != nil || i < 0 || i >= len(b.config.NICs) {
		writeError(w, http.StatusNotFound, "ResourceMissingAtURI")
		return
	}
	nic := object{"@odata.id": r.URL.Path, "MACAddress": b.config.NICs[i].MAC}
	if ip := b.config.NICs[i].IPv4; ip != "" {
		nic["IPv4Addresses"] = []object{{"Address": ip}}
	}
	writeJSON(w, http.StatusOK, nic)
}

func writeError(w http.ResponseWriter, code int, messageID string) {
	writeJSON(w, code, object{"error": object{"code": "Base.1.0." + messageID, "message": http.StatusText(code)}})
}

func writeJSON(w http.ResponseWriter, code int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the client has gone.
}
