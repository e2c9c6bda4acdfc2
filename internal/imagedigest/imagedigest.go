// Package imagedigest computes an image's digest in the form of targetImageDigest.
package imagedigest

import (
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"strings"
)

var form = regexp.MustCompile(`^(sha256:[0-9a-fA-F]{64}|sha512:[0-9a-fA-F]{128})$`)

// Hash prints as a digest.
type Hash struct {
	hash.Hash
	algorithm string
}

// Like returns a Hash with the algorithm of the given digest.
func Like(digest string) (Hash, error) {
	if !form.MatchString(digest) {
		return Hash{}, errors.New(`beskar7.target-digest must be "sha256:" and 64 hex digits, or "sha512:" and 128`)
	}
	if strings.HasPrefix(digest, "sha512:") {
		return Hash{sha512.New(), "sha512"}, nil
	}
	return Hash{sha256.New(), "sha256"}, nil
}

func (h Hash) String() string { return fmt.Sprintf("%s:%x", h.algorithm, h.Sum(nil)) }
