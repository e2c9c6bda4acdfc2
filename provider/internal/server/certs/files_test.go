package certs_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/provider/internal/server/certs"
)

// operatorFiles returns a leaf without its chain, its key and its CA, for 127.0.0.2.
func operatorFiles(t *testing.T) map[string][]byte {
	t.Helper()
	issuer := newTestEnv(t)
	pair, err := issuer.open().GetCertificate(&tls.ClientHelloInfo{})
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	require.NoError(t, err)
	return map[string][]byte{
		"tls.crt": certPEM(pair.Leaf.Raw),
		"tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"ca.crt":  issuer.ipxeCA(),
	}
}

func (s *testEnv) write(files map[string][]byte) {
	for name, content := range files {
		require.NoError(s.t, os.WriteFile(filepath.Join(s.Dir, name), content, 0o600))
	}
	s.now = s.now.Add(time.Second)
}

// mount fills Dir as the kubelet does, and returns the swap that puts the files in effect.
func (s *testEnv) mount(version string, files map[string][]byte) (swap func()) {
	in := func(names ...string) string { return filepath.Join(s.Dir, filepath.Join(names...)) }
	require.NoError(s.t, os.Mkdir(in(version), 0o700))
	for name, content := range files {
		require.NoError(s.t, os.WriteFile(in(version, name), content, 0o600))
		_ = os.Symlink(filepath.Join("..data", name), in(name)) // It is there after the first version.
	}
	return func() {
		assert.NoError(s.t, os.Symlink(version, in("..data_tmp")))
		assert.NoError(s.t, os.Rename(in("..data_tmp"), in("..data")))
	}
}

func TestFilesAreServedAndReloaded(t *testing.T) {
	t.Parallel()
	s, first, second := newTestEnv(t), operatorFiles(t), operatorFiles(t)
	s.Client = nil
	s.write(first)
	source := s.open()
	assert.Len(t, s.handshake(source, first["ca.crt"], tls.VersionTLS12), 2, "the CA is added for iPXE")

	s.write(map[string][]byte{"tls.crt": second["tls.crt"]})
	s.handshake(source, first["ca.crt"], tls.VersionTLS13)
	assert.Contains(t, s.log.String(), "the last good one stays")

	s.write(second)
	assert.Equal(t, second["ca.crt"], source.InspectorCA())
	s.handshake(source, second["ca.crt"], tls.VersionTLS13)

	t.Run("from a volume that is swapped while it is read", func(t *testing.T) {
		s := newTestEnv(t)
		s.mount("..1", first)()
		source := s.open()
		swap := s.mount("..2", second)

		// A pipe in the key's place holds the reader between tls.crt and ca.crt.
		key := filepath.Join(s.Dir, "..1", "tls.key")
		require.NoError(t, os.Remove(key))
		require.NoError(t, syscall.Mkfifo(key, 0o600))
		go func() {
			if pipe, err := os.OpenFile(key, os.O_WRONLY, 0); assert.NoError(t, err) {
				defer pipe.Close()
				swap()
				_, _ = pipe.Write(first["tls.key"])
			}
		}()
		s.now = s.now.Add(time.Second)
		assert.Equal(t, second["ca.crt"], source.InspectorCA())
		s.handshake(source, second["ca.crt"], tls.VersionTLS13) // A client of an IP address sends no SNI.
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	files := operatorFiles(t)

	t.Run("from Windows", func(t *testing.T) {
		s := newTestEnv(t)
		for name, content := range files {
			s.write(map[string][]byte{name: append([]byte("\ufeff"), bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))...)})
		}
		assert.Equal(t, files["ca.crt"], s.open().InspectorCA())
	})
	t.Run("with the key in tls.crt and no ca.crt", func(t *testing.T) {
		s := newTestEnv(t)
		s.write(map[string][]byte{"tls.crt": bytes.Join([][]byte{files["tls.crt"], files["tls.key"]}, nil), "tls.key": files["tls.key"]})
		assert.Equal(t, files["tls.crt"], s.open().InspectorCA())
	})
	t.Run("with the chain in tls.crt and no ca.crt", func(t *testing.T) {
		s := newTestEnv(t)
		s.write(map[string][]byte{"tls.crt": slices.Concat(files["tls.crt"], files["ca.crt"]), "tls.key": files["tls.key"]})
		source := s.open()
		assert.Len(t, s.handshake(source, files["ca.crt"], tls.VersionTLS12), 2)
		assert.Contains(t, string(source.InspectorCA()), string(files["ca.crt"]))
	})
	t.Run("for another host", func(t *testing.T) {
		s := newTestEnv(t)
		s.Host = "127.0.0.3"
		s.write(files)
		s.open()
		assert.Contains(t, s.log.String(), "Servers will refuse the certificate")
	})
	t.Run("with no key", func(t *testing.T) {
		s := newTestEnv(t)
		s.write(map[string][]byte{"tls.crt": files["tls.crt"]})
		_, err := certs.Open(t.Context(), s.Config)
		assert.ErrorContains(t, err, "tls.key: no such file")
	})
}
