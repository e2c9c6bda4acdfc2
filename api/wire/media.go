package wire

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// RouteMedia serves a run's ISO to a BMC, and is authenticated by the key in its path.
// The path is short and ends like a file's name, because BMCs insist on both.
const RouteMedia Route = "/media/{namespace}/{host}/{key}/{file}"

// MediaKeyPrefix comes before the hex digits of a key, so that one can be recognised in any text.
const MediaKeyPrefix = "b7m"

// MediaKeyPattern matches a key, or the beginning of one that was cut short.
var MediaKeyPattern = regexp.MustCompile(`(?i)` + MediaKeyPrefix + `[0-9a-f]{4,}`)

// MediaFile returns the file name of a host's medium. It is no secret. It tells that medium
// from any other, also on a BMC that shows no more than the name.
func MediaFile(namespace, host string) string {
	sum := sha256.Sum256([]byte(ProviderID(namespace, host)))
	return fmt.Sprintf("beskar7-%x.iso", sum[:5])
}

// MediaURL returns the address of a run's medium. It holds the key, so it must not be logged.
func MediaURL(base, namespace, host, key string) string {
	return strings.NewReplacer("{key}", key, "{file}", MediaFile(namespace, host)).Replace(RouteMedia.URL(base, namespace, host))
}
