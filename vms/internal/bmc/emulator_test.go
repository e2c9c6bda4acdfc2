package bmc

import (
	"context"
	"crypto/tls"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
)

// started returns an emulator whose process only waits. A stand-in answers for
// it, and reads the password file for every request as sushy-emulator does.
func started(t *testing.T) *Emulator {
	config, server := fakeEmulator(t)
	require.NoError(t, os.WriteFile(config.Python, []byte("#!/bin/sh\nexec sleep 600\n"), 0o700))
	pair, err := config.Authority.Certificate(config.Address.Addr().String())
	require.NoError(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hash := strings.TrimPrefix(strings.TrimSpace(read(t, config, "htpasswd")), "admin:")
		if _, password, _ := r.BasicAuth(); bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) != nil {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	server.StartTLS()
	e, err := Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(e.Kill)
	return e
}

func TestKillAndRestartMayBeRepeated(t *testing.T) {
	e := started(t)
	first := e.process.Load()
	defer first.Kill()
	require.NoError(t, e.Restart(t.Context()))
	assert.Same(t, first, e.process.Load())

	e.Kill()
	e.Kill()
	assert.False(t, e.Running())
	require.ErrorContains(t, first.Err(), "killed")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, e.Restart(ended), context.Canceled)
	assert.False(t, e.Running())
	require.NoError(t, e.Restart(t.Context()))
	assert.True(t, e.Running())
}

func TestANewPasswordCountsAtOnceAndOutlastsAKill(t *testing.T) {
	e := started(t)
	old := e.Config()
	require.NoError(t, e.SetPassword("another"))
	require.ErrorContains(t, old.probe(t.Context()), "401")
	require.NoError(t, e.Config().probe(t.Context()))

	require.Error(t, e.SetPassword(strings.Repeat("x", 73)))
	e.Kill()
	require.NoError(t, e.Restart(t.Context()))
	assert.Equal(t, "another", e.Config().Password)
}
