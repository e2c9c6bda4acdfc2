package deploy

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
)

const maxRedirects = 10

// redirectError is a redirect that must not be followed, however often it is tried.
type redirectError struct{ error }

// follow sends a request for address, and for wherever that leads.
func (s *source) follow(request *http.Request, address *url.URL) (*http.Response, error) {
	for range maxRedirects + 1 {
		hop := request.Clone(request.Context())
		hop.URL, hop.Host = address, ""
		// The password of targetImageURL is for its own server, and not for a mirror.
		user := address.User
		if own := s.request.URL; user == nil && address.Scheme == own.Scheme && address.Host == own.Host {
			user = own.User
		}
		if user != nil {
			password, _ := user.Password()
			hop.SetBasicAuth(user.Username(), password)
		}
		response, err := s.transport.RoundTrip(hop)
		if err != nil || !isRedirect(response.StatusCode) {
			return response, err
		}
		_ = response.Body.Close() // It is not needed.
		next, err := response.Location()
		switch {
		case err != nil || !isHTTP(next):
			err = errors.New("with no http or https URL to go to; check targetImageURL")
		case address.Scheme == "https" && next.Scheme == "http":
			err = fmt.Errorf("and leads from https to http at %s; name that mirror in targetImageURL if you trust the way there", next.Host)
		}
		if err != nil {
			return nil, redirectError{fmt.Errorf("%s %w", answer(response), err)}
		}
		address = next
	}
	return nil, redirectError{fmt.Errorf("%s redirects more than %d times; set targetImageURL to where it leads", s.request.URL.Host, maxRedirects)}
}

func isRedirect(status int) bool {
	return slices.Contains([]int{
		http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
	}, status)
}

func isHTTP(address *url.URL) bool {
	return address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}
