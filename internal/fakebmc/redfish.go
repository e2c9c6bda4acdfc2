package fakebmc

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"
)

const (
	rootPath       = "/redfish/v1/"
	systemsPath    = rootPath + "Systems"
	gpuBoardPath   = systemsPath + "/GPU"
	settingsPath   = SystemPath + "/Settings"
	nicsPath       = SystemPath + "/EthernetInterfaces"
	badNICPath     = nicsPath + "/bad"
	resetPath      = SystemPath + "/Actions/ComputerSystem.Reset"
	actionInfoPath = SystemPath + "/ResetActionInfo"
	tasksPath      = rootPath + "TaskService/Tasks/"

	maxBodySize  = 64 << 10
	maxBadLogins = 5
)

// errorResponse is the answer to a write that changes nothing.
type errorResponse struct {
	code      int
	messageID string
}

// ServeHTTP records the request and hands it to the fault, or else the service.
func (b *BMC) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodySize))
	if err != nil {
		writeError(w, http.StatusBadRequest, "UnrecognizedRequestBody")
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	b.mu.Lock()
	if b.served++; !b.config.NoRequestLog {
		b.requests = append(b.requests, Request{
			Method: r.Method, Path: r.URL.Path, Body: string(body),
			HadCredentials: r.Header.Get("Authorization") != "",
		})
	}
	fault := b.fault
	b.mu.Unlock()

	if fault != nil {
		fault(w, r, b.service)
		return
	}
	b.service.ServeHTTP(w, r)
}

func (b *BMC) newService() http.Handler {
	routes := map[string]http.HandlerFunc{
		"GET " + systemsPath:        b.getter(b.systems),
		"GET " + SystemPath:         b.getter(b.system),
		"PATCH " + SystemPath:       b.writer(b.patchOverride),
		"POST " + resetPath:         b.writer(b.postReset),
		"GET " + actionInfoPath:     b.getter(b.actionInfo),
		"GET " + nicsPath:           b.getter(b.nics),
		"GET " + nicsPath + "/{id}": b.getter(b.nic),
		"GET " + badNICPath:         b.getBadNIC,
		"GET " + tasksPath + "{id}": b.getter(b.task),
	}
	if b.hasSettings() {
		routes["GET "+settingsPath], routes["PATCH "+settingsPath] = b.getter(b.settings), b.writer(b.patchOverride)
	}
	if b.has(GPUBoard) {
		routes["GET "+gpuBoardPath] = b.getter(b.gpuBoard)
	}

	b.addMediaRoutes(routes)

	mux := http.NewServeMux()
	b.addSessionRoutes(mux, routes)
	mux.HandleFunc("GET "+rootPath+"{$}", b.getter(b.root))
	for pattern, handler := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if !b.login(r) {
				writeError(w, http.StatusUnauthorized, "NoValidSession")
				return
			}
			handler(w, r)
		})
	}
	return mux
}

func (b *BMC) login(r *http.Request) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.config.Sessions != nil {
		return b.inSession(r)
	}
	username, password, _ := r.BasicAuth()
	return b.checkPassword(username, password)
}

func (b *BMC) checkPassword(username, password string) bool {
	locked := time.Now().Before(b.lockedUntil)
	if !locked && username == b.config.Username && password == b.config.Password {
		b.badLogins = 0
		return true
	}
	if b.badLogins++; b.has(Lockout) && b.badLogins >= maxBadLogins {
		b.lockedUntil = time.Now().Add(15 * b.config.Lag)
	}
	return false
}

// getter serves the resource that describe, called with the BMC locked, returns. Nil is a 404.
func (b *BMC) getter(describe func(*http.Request) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		resource, etag := describe(r), b.etag(r.URL.Path)
		b.mu.Unlock()
		switch {
		case resource == nil:
			writeError(w, http.StatusNotFound, "ResourceMissingAtURI")
			return
		case b.has(ETagInBody):
			resource["@odata.etag"] = etag
		case b.has(StrongETagOnly):
			w.Header().Set("ETag", "W/"+etag)
		case b.has(NeedsETag, WildcardETagOnly, RefusesETag, ResetNeedsETag, ResetRefusesETag):
			w.Header().Set("ETag", etag)
		}
		b.writeResource(w, resource)
	}
}

func (b *BMC) getBadNIC(w http.ResponseWriter, r *http.Request) {
	if b.has(HungNIC) {
		Hang(w, r, nil)
		return
	}
	writeError(w, http.StatusInternalServerError, "InternalError")
}

// writer serves a write. Both validate and the change that it returns are called
// with the BMC locked.
func (b *BMC) writer(validate func(*http.Request) (change func(), rejected *errorResponse)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		b.update(func() {
			change, rejected := validate(r)
			switch {
			case rejected != nil:
				writeError(w, rejected.code, rejected.messageID)
			case b.has(Tasks):
				w.Header().Set("Location", b.startTask(change))
				w.WriteHeader(http.StatusAccepted)
			default:
				change()
				b.version++
				w.WriteHeader(http.StatusNoContent)
			}
		})
	}
}

// startTask returns the URI of a task that makes the change later.
func (b *BMC) startTask(change func()) string {
	id := len(b.tasks)
	b.tasks = append(b.tasks, false)
	time.AfterFunc(b.config.Lag/4, func() {
		b.update(func() {
			change()
			b.version++
			b.tasks[id] = true
		})
	})
	return tasksPath + strconv.Itoa(id)
}

func writeError(w http.ResponseWriter, code int, messageID string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	body := object{"error": object{"code": "Base.1.0." + messageID, "message": http.StatusText(code)}}
	_ = json.NewEncoder(w).Encode(body) // It fails only when the client has gone.
}
