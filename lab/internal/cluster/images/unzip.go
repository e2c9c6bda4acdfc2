package images

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
)

// Unzip copies a user's archive, without its gzip compression if it has any.
func Unzip(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	var plain io.Reader
	if plain, err = gzip.NewReader(source); errors.Is(err, gzip.ErrHeader) {
		plain = source
		_, err = source.Seek(0, io.SeekStart)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", from, err)
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	if _, err = io.Copy(target, plain); err != nil {
		err = fmt.Errorf("copying %s: %w", from, err)
	}
	return errors.Join(err, target.Close())
}
