package invariant

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// minSecret is the length below which a value could turn up by chance.
	minSecret = 12
	// maxRecent texts are searched again for each new secret, since a log may show
	// one before the lab has seen its Secret.
	maxRecent = 1000
)

// Text is something that must not show a secret.
type Text struct {
	// Source says where it is, as in "the manager's log".
	Source, Host string
	Content      string
	// FromOS is set for an OS's own output, which may show its bootstrap data.
	FromOS bool
}

type secret struct {
	value, name string
	bootstrap   bool
}

func (s secret) forbiddenIn(text Text) bool { return !s.bootstrap || !text.FromOS }

// secrets are filed by their first minSecret bytes, so that a search costs the
// same however many there are. The longest comes first, so that all of it is redacted.
type secrets map[string][]secret

// find returns the first secret in a text, and its place or else -1.
func (all secrets) find(text Text) (secret, int) {
	for i := 0; i+minSecret <= len(text.Content); i++ {
		for _, s := range all[text.Content[i:i+minSecret]] {
			if strings.HasPrefix(text.Content[i:], s.value) && s.forbiddenIn(text) {
				return s, i
			}
		}
	}
	return secret{}, -1
}

func (all secrets) redact(text Text) string {
	var clean strings.Builder
	for {
		s, at := all.find(text)
		if at < 0 {
			return clean.String() + text.Content
		}
		clean.WriteString(text.Content[:at] + "[secret]")
		text.Content = text.Content[at+len(s.value):]
	}
}

// Redact returns a text's content without the secrets that it may not show.
func (c *Checker) Redact(text Text) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.secrets.redact(text)
}

// Secrets returns all that have been learned, in each spelling.
func (c *Checker) Secrets() (values []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, filed := range c.secrets {
		for _, s := range filed {
			values = append(values, s.value)
		}
	}
	return values
}

// Secret learns the passwords, tokens, nonces and bootstrap data in a Secret.
func (c *Checker) Secret(object *corev1.Secret) {
	c.mu.Lock()
	defer c.mu.Unlock()
	in := " in the Secret " + object.Name
	if password := strings.TrimSpace(string(object.Data["password"])); len(password) >= minSecret {
		c.learn(secret{value: password, name: "the password" + in})
		c.learn(secret{value: strings.TrimSpace(string(object.Data["username"])) + ":" + password, name: "the password" + in})
	}
	c.learn(secret{value: string(object.Data["plaintext-token"]), name: "the token" + in})
	c.learn(secret{value: string(object.Data["plaintext-boot-nonce"]), name: "the boot nonce" + in})

	// A console shows it line by line, so the longest line stands for it too.
	data := string(object.Data["value"])
	longest := slices.MaxFunc(strings.Split(data, "\n"), func(a, b string) int { return len(a) - len(b) })
	if longest = strings.TrimSpace(longest); longest != "#cloud-config" {
		for _, value := range []string{longest, data} {
			c.learn(secret{value: value, name: "the bootstrap data" + in, bootstrap: true})
		}
	}
}

// spellings returns a value as it is, and as a log, an object or a URL would show it.
func spellings(value string) []string {
	inJSON, _ := json.Marshal(value) // A string cannot fail.
	quoted := strconv.Quote(value)
	return []string{
		value, base64.StdEncoding.EncodeToString([]byte(value)),
		string(inJSON[1 : len(inJSON)-1]), quoted[1 : len(quoted)-1], url.QueryEscape(value), (&url.URL{Path: value}).EscapedPath(),
	}
}

// learn files a secret in each spelling.
func (c *Checker) learn(s secret) {
	if len(s.value) < minSecret {
		return
	}
	for _, s.value = range spellings(s.value) {
		key := s.value[:minSecret]
		if slices.ContainsFunc(c.secrets[key], func(known secret) bool { return known.value == s.value }) {
			continue
		}
		c.secrets[key] = append(c.secrets[key], s)
		slices.SortStableFunc(c.secrets[key], func(a, b secret) int { return len(b.value) - len(a.value) })
		for _, text := range c.recent {
			if s.forbiddenIn(text) && strings.Contains(text.Content, s.value) {
				c.violate(NoSecretShown, text.Host, "%s shows %s", text.Source, s.name)
			}
		}
	}
}

// Text takes a line of a log, or an object.
func (c *Checker) Text(text Text) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s, at := c.secrets.find(text); at >= 0 {
		c.violate(NoSecretShown, text.Host, "%s shows %s", text.Source, s.name)
		return
	}
	if len(c.recent) == 2*maxRecent {
		c.recent = slices.Delete(c.recent, 0, maxRecent)
	}
	c.recent = append(c.recent, text)
}

// Decoy takes a request that the decoy got, and all of it as text.
func (c *Checker) Decoy(request *http.Request, whole string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s, at := c.secrets.find(Text{Content: whole}); at >= 0 {
		c.violate(NothingForDecoy, "", "the decoy was sent %s", s.name)
		return
	}
	for _, header := range []string{"Authorization", "X-Auth-Token", "Cookie"} {
		if request.Header.Get(header) != "" {
			c.violate(NothingForDecoy, "", "the decoy was sent the header %s", header)
			return
		}
	}
}
