package fakebmc

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// SessionsPath is the URI of the collection that takes logins.
const SessionsPath = rootPath + "SessionService/Sessions"

// Sessions describes a BMC that takes only sessions. It counts Basic authentication as a bad login.
type Sessions struct {
	// Limit is how many can be open. Zero means 4.
	Limit int
	// IdleTimeout ends a session that is not used. Zero means 30 minutes.
	IdleTimeout time.Duration
	// NoLocation says where a new session is only in the body, and Unlisted nowhere.
	NoLocation, Unlisted bool
	// ShowsAddress gives each session's ClientOriginIPAddress.
	ShowsAddress bool
}

// Session is one that is open.
type Session struct {
	User, Type, Address, Token string
	usedAt                     time.Time
}

type sessionTable struct {
	open   map[string]*Session
	opened int
}

// OpenSessions returns the sessions that have been neither closed nor idle for too long.
func (b *BMC) OpenSessions() []Session {
	return read(b, func() (all []Session) {
		for _, id := range b.sessionIDs() {
			all = append(all, *b.sessions.open[id])
		}
		return all
	})
}

// AddSession opens somebody else's session.
func (b *BMC) AddSession(session Session) { b.update(func() { b.addSession(session) }) }

// EndSessions ends every session, as a restart of the BMC does.
func (b *BMC) EndSessions() { b.update(func() { clear(b.sessions.open) }) }

func (b *BMC) addSession(session Session) (id, token string) {
	if b.sessions.open == nil {
		b.sessions.open = map[string]*Session{}
	}
	b.sessions.opened++
	id, session.Token, session.usedAt = strconv.Itoa(b.sessions.opened), rand.Text(), time.Now()
	b.sessions.open[id] = &session
	return id, session.Token
}

func (b *BMC) sessionIDs() []string {
	maps.DeleteFunc(b.sessions.open, func(_ string, session *Session) bool {
		return time.Since(session.usedAt) >= cmp.Or(b.config.Sessions.IdleTimeout, 30*time.Minute)
	})
	return slices.Sorted(maps.Keys(b.sessions.open))
}

// inSession reports whether the request has the token of an open session.
func (b *BMC) inSession(r *http.Request) bool {
	if r.Header.Get("Authorization") != "" {
		return b.checkPassword("", "")
	}
	for _, id := range b.sessionIDs() {
		if session := b.sessions.open[id]; session.Token == r.Header.Get("X-Auth-Token") {
			session.usedAt = time.Now()
			return true
		}
	}
	return false
}

// addSessionRoutes puts the login on mux, and those that need one into routes.
func (b *BMC) addSessionRoutes(mux *http.ServeMux, routes map[string]http.HandlerFunc) {
	if b.config.Sessions == nil {
		return
	}
	mux.HandleFunc("POST "+SessionsPath, b.postSession)
	routes["GET "+SessionsPath] = b.getter(func(r *http.Request) object {
		var paths []string
		for _, id := range b.sessionIDs() {
			paths = append(paths, SessionsPath+"/"+id)
		}
		return b.collection(r, paths...)
	})
	routes["GET "+SessionsPath+"/{id}"] = b.getter(func(r *http.Request) object { return b.session(r.PathValue("id")) })
	routes["DELETE "+SessionsPath+"/{id}"] = func(w http.ResponseWriter, r *http.Request) {
		b.update(func() { delete(b.sessions.open, r.PathValue("id")) })
		w.WriteHeader(http.StatusNoContent)
	}
}

func (b *BMC) session(id string) object {
	session := b.sessions.open[id]
	if session == nil {
		return nil
	}
	resource := object{"UserName": session.User, "SessionType": session.Type}
	if !b.config.Sessions.Unlisted {
		resource["@odata.id"] = SessionsPath + "/" + id
	}
	if b.config.Sessions.ShowsAddress {
		resource["ClientOriginIPAddress"] = session.Address
	}
	return resource
}

func (b *BMC) postSession(w http.ResponseWriter, r *http.Request) {
	var login struct{ UserName, Password string }
	if err := json.NewDecoder(r.Body).Decode(&login); err != nil {
		writeError(w, http.StatusBadRequest, "MalformedJSON")
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch config := b.config.Sessions; {
	case len(b.sessionIDs()) >= cmp.Or(config.Limit, 4):
		writeError(w, http.StatusServiceUnavailable, "SessionLimitExceeded")
	case !b.checkPassword(login.UserName, login.Password):
		writeError(w, http.StatusUnauthorized, "ResourceAtUriUnauthorized")
	default:
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
		id, token := b.addSession(Session{User: login.UserName, Type: "Redfish", Address: cmp.Or(address, "::1")})
		w.Header().Set("X-Auth-Token", token)
		if !config.NoLocation && !config.Unlisted {
			w.Header().Set("Location", SessionsPath+"/"+id)
		}
		w.WriteHeader(http.StatusCreated)
		_ = json.NewEncoder(w).Encode(b.session(id)) // It fails only when the client has gone.
	}
}
