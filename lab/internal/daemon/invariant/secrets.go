package invariant

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/lab/internal/output/secrets"
)

const (
	// minSecret is the length below which a value could turn up by chance.
	minSecret = 12
	// maxRecent texts are searched again for each new secret, since a log may show
	// one before the lab has seen its Secret.
	maxRecent = 1000
)

// mediumKey matches enough of the key in a medium's URL that no random name has it by chance.
var mediumKey = regexp.MustCompile(wire.MediaKeyPrefix + `[0-9a-f]{16,}`)

// Text is something that must not show a secret.
type Text struct {
	// Source says where it is, as in "the manager's log".
	Source, Host string
	Content      string
	// FromOS is set for an OS's own output, which may show its bootstrap data.
	FromOS bool
}

func (t Text) mayShow(s secrets.Secret) bool { return s.Bootstrap && t.FromOS }

// shown returns the name of the first secret that text must not show, or "".
func (c *Checker) shown(text Text) string {
	for _, s := range c.secrets.Find(text.Content, secrets.Whole) {
		if !text.mayShow(s) {
			return s.Name
		}
	}
	if mediumKey.MatchString(text.Content) {
		return "the URL of a boot medium"
	}
	return ""
}

func (c *Checker) redact(text Text) string {
	var spans []secrets.Span
	for span, s := range c.secrets.Find(text.Content, secrets.Whole) {
		if !text.mayShow(s) {
			spans = append(spans, span)
		}
	}
	for _, at := range mediumKey.FindAllStringIndex(text.Content, -1) {
		spans = append(spans, secrets.Span{From: at[0], To: at[1]})
	}
	return secrets.Replace(text.Content, spans)
}

// Redact returns a text's content without the secrets that it may not show.
func (c *Checker) Redact(text Text) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.redact(text)
}

// Secrets returns every secret learned so far, in each spelling.
func (c *Checker) Secrets() (values []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, group := range c.secrets {
		for _, s := range group {
			values = append(values, s.Value)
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
		c.learn(secrets.Secret{Value: password, Name: "the password" + in})
		c.learn(secrets.Secret{Value: strings.TrimSpace(string(object.Data["username"])) + ":" + password, Name: "the password" + in})
	}
	c.learn(secrets.Secret{Value: string(object.Data["plaintext-token"]), Name: "the token" + in})
	c.learn(secrets.Secret{Value: string(object.Data["plaintext-boot-nonce"]), Name: "the boot nonce" + in})

	// A console prints it line by line, so its longest line is searched for too.
	data := string(object.Data["value"])
	longest := slices.MaxFunc(strings.Split(data, "\n"), func(a, b string) int { return len(a) - len(b) })
	if longest = strings.TrimSpace(longest); longest != "#cloud-config" {
		for _, value := range []string{longest, data} {
			c.learn(secrets.Secret{Value: value, Name: "the bootstrap data" + in, Bootstrap: true})
		}
	}
}

func (c *Checker) learn(s secrets.Secret) {
	if len(s.Value) < minSecret {
		return
	}
	for _, spelling := range c.secrets.Add(s) {
		for _, text := range c.recent {
			if !text.mayShow(s) && strings.Contains(text.Content, spelling.Value) {
				c.violate(NoSecretShown, text.Host, "%s shows %s", text.Source, s.Name)
			}
		}
	}
}

// Text checks a line of a log, or an object.
func (c *Checker) Text(text Text) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if name := c.shown(text); name != "" {
		c.violate(NoSecretShown, text.Host, "%s shows %s", text.Source, name)
		return
	}
	if len(c.recent) == 2*maxRecent {
		c.recent = slices.Delete(c.recent, 0, maxRecent)
	}
	c.recent = append(c.recent, text)
}

// Decoy checks a request that reached the decoy. whole is the same request as text.
func (c *Checker) Decoy(request *http.Request, whole string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if name := c.shown(Text{Content: whole}); name != "" {
		c.violate(NothingForDecoy, "", "the decoy was sent %s", name)
		return
	}
	for _, header := range []string{"Authorization", "X-Auth-Token", "Cookie"} {
		if request.Header.Get(header) != "" {
			c.violate(NothingForDecoy, "", "the decoy was sent the header %s", header)
			return
		}
	}
}
